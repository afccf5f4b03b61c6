"""For spark.Script, with PLAN TABLE [first]: runs the plan's filters and aggregates, and says what was wrong."""

import json

spark, (plan_path, table, *only_first) = globals()["spark"], globals()["args"]
with open(plan_path) as plan_file:
    plan = json.load(plan_file)
if only_first:
    plan |= {"statements": plan["statements"][:1], "aggregates": {}}
source, wrong = f"delta.`{table}`", []
files = len(spark.table(source).inputFiles())


def compare(how, number, got):
    if differing := set(got) ^ set(plan["statements"][number]["ids"]):
        columns = ", ".join(sorted({plan["columns"][str(row)] for row in differing}))
        wrong.append(f"{how} skipping: statement {number} is wrong in the columns {columns}")


# Conditions in the select list reach neither the log's statistics nor Parquet's.
cases = ", ".join(f"({statement['where']}) AS c{i}" for i, statement in enumerate(plan["statements"]))
everything = spark.sql(f"SELECT id, {cases} FROM {source}").collect()
for i, statement in enumerate(plan["statements"]):
    compare("without", i, [row.id for row in everything if row[f"c{i}"]])
    frame = spark.sql(f"SELECT id FROM {source} WHERE {statement['where']}")
    compare("with", i, [row.id for row in frame.collect()])
    if statement["prunes"] and files > 20 and len(frame.inputFiles()) > files * 2 // 3:
        wrong.append(f"statement {i} read {len(frame.inputFiles())} of {files} files")

for kind, aggregates in plan["aggregates"].items():
    frame = spark.sql(f"SELECT {', '.join(aggregates)} FROM {source}")
    for (name, want), got in zip(aggregates.items(), frame.collect()[0], strict=True):
        if str(got) != want:
            wrong.append(f"{name} is {got}, want {want}")
    if kind == "exact" and frame.inputFiles():
        wrong.append("the aggregates were not answered from the log alone")
result = wrong

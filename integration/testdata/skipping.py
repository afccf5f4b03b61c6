"""skipping.py TABLE...: prints, for each table, the filters that an engine answers wrongly.

Each engine runs each filter twice: so that it skips files and row groups, and so that it cannot,
in the select list or on a copy of the rows in memory.
"""

import json
import sys

import deltalake
import outside
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import skipping_cases as cases


def sql_engine(run, **type_names):
    conditions = {test: cases.sql(test, **type_names) for test in cases.FILTERS}
    columns = ", ".join(f"({where}) AS c{i}" for i, where in enumerate(conditions.values()))
    everything = run(f"SELECT id, {columns} FROM t")

    def ids(test, skipping):
        if skipping:
            return run(f"SELECT id FROM t WHERE {conditions[test]}")["id"]
        return everything.filter(everything[f"c{list(conditions).index(test)}"])["id"]

    return ids


def duckdb(table):
    scan = outside.scan_duckdb(table)
    return sql_engine(
        lambda sql: scan.query("t", sql).to_arrow_table(), timestamp="timestamptz", timestamp_ntz="timestamp"
    )


def delta_rs_sql(table):
    engine = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(table))
    names = {"long": "bigint", "timestamp": "timestamptz(6)", "timestamp_ntz": "timestamp(6)"}
    return sql_engine(lambda sql: pa.table(engine.execute(sql).read_all()), **names)


def delta_rs_arrow(table):
    files = deltalake.DeltaTable(table).to_pyarrow_dataset()
    memory = ds.dataset(files.to_table())

    def ids(test, skipping):
        column, word, *operand = test
        field = pc.field(*column.split("."))
        if operand:
            kind = files.schema.empty_table().flatten().flatten()[column].type
            where = cases.OPERATORS[word](field, pa.scalar(operand[0], kind))
        else:
            where = field.is_null() if word == "IS NULL" else field.is_valid()
        return (files if skipping else memory).to_table(["id"], where)["id"]

    return ids


def ieee_order(value):
    """To Arrow, no comparison with NaN but != is true."""
    return value


for table in sys.argv[1:]:
    wrong = []
    for engine, order in (duckdb, cases.sql_order), (delta_rs_sql, cases.sql_order), (delta_rs_arrow, ieee_order):
        ids = engine(table)
        for test in cases.FILTERS:
            want = cases.expected(test, order)
            for skipping in True, False:
                got = sorted(ids(test, skipping).to_pylist())
                if got != want:
                    how = "with" if skipping else "without"
                    wrong.append(f"{engine.__name__} {how} skipping: {cases.sql(test)[:80]}: {got}, want {want}")
    print(json.dumps(wrong))

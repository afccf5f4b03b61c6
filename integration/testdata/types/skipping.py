"""For Spark, with args TABLE FILTER...: the ids that each filter finds, and how many files it reads for them."""

table = spark.read.format("delta").load(args[0])  # noqa: F821
result = []
for condition in args[1:]:  # noqa: F821
    found = table.where(condition)
    result.append({"IDs": sorted(row.id for row in found.select("id").collect()), "Files": len(found.inputFiles())})

"""Overwrites the table in args[0] with one row, partitioned by the column new."""

# ruff: noqa: F821
frame = spark.sql("SELECT 6L n, 'c' new")
writer = frame.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
writer.partitionBy("new").save(args[0])
result = None

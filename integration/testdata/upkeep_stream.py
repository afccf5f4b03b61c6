"""Appends to result the ids that a Spark streaming reader finds since its last run."""

# ruff: noqa: F821
table, state = args
result = []
query = (
    spark.readStream.format("delta")
    .load(table)
    .writeStream.foreachBatch(lambda batch, _: result.extend(row.id for row in batch.select("id").collect()))
    .option("checkpointLocation", state)
    .trigger(availableNow=True)
    .start()
)
query.awaitTermination()
result.sort()

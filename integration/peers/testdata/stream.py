"""The Spark job: from a Kafka topic to a Delta table that has the columns of Lakeward's."""

# ruff: noqa: F821
import base64
import json

from pyspark.errors import IllegalArgumentException
from pyspark.sql import functions as f
from pyspark.sql.avro.functions import from_avro
from pyspark.sql.protobuf.functions import from_protobuf


def decode(job):
    # The schema is given, so the registry's header is only skipped. A bad record fails the job.
    schemas, strict = job["Schemas"], {"mode": "FAILFAST"}
    body = f.expr(f"substring(value, {job['HeaderBytes'] + 1})")
    if job["Format"] == "avro":
        return from_avro(body, schemas["Avro"], strict)
    if job["Format"] == "protobuf":
        descriptors = base64.b64decode(schemas["DescriptorSet"])
        return from_protobuf(body, schemas["Message"], options=strict, binaryDescriptorSet=descriptors)
    return f.from_json(f.col("value").cast("string"), schemas["SparkDDL"], strict)


def start(job):
    records = spark.readStream.format("kafka").options(**job["Source"]).load()
    # There is no time of ingestion: as a constant, it would make Spark compile each batch's code anew.
    meta = f.struct("offset", "timestamp", "partition", "key", "headers", f.col("value").isNull().alias("tombstone"))
    table = records.select(decode(job).alias("row"), meta.alias("_meta")).select("row.*", "_meta")
    writer = table.writeStream.format("delta").options(**job["Sink"]).trigger(processingTime=job["Trigger"])
    try:
        kept["query"] = writer.start(job["Table"])
    except IllegalArgumentException as refusal:
        return str(refusal)
    # The first batch makes the table, and takes the rows that are there already.
    while not kept["query"].lastProgress:
        kept["query"].awaitTermination(0.05)
    return ""


def stop():
    query = kept.pop("query")
    query.stop()
    if query.exception():
        raise query.exception()


if args[0] == "start":
    result = start(json.loads(args[1]))
elif args[0] == "stop":
    stop()
elif args[0] == "pid":
    result = spark._jvm.java.lang.ProcessHandle.current().pid()

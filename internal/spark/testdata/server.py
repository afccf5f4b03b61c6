"""Runs statements on one Spark until standard input ends.

Each connection to the Unix socket sends one JSON request and gets one JSON answer.
"""

import json
import os
import socketserver
import sys
import threading

import pyspark
from pyspark.sql import SparkSession
from pyspark.sql.functions import struct, to_json

socket_path, settings = sys.argv[1], json.loads(sys.argv[2])
# With its own jars first, Spark keeps its versions of the libraries that Delta's jars bring too.
CLASSPATH = "spark.driver.extraClassPath"
settings[CLASSPATH] = f"{os.path.dirname(pyspark.__file__)}/jars/*:{settings[CLASSPATH]}"
builder = SparkSession.builder.master("local[2]")
for name, value in {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.session.timeZone": "UTC",
    # Tables in tests are tiny, so planning and compiling are all of the cost.
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    # VACUUM would list a table in 10,000 tasks.
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    **settings,
}.items():
    builder = builder.config(name, value)
root = builder.getOrCreate()
kept = {}


def rows(frame):
    options = {"ignoreNullFields": "false", "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"}
    options["timestampNTZFormat"] = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
    return [row[0] for row in frame.select(to_json(struct("*"), options)).collect()] if frame.columns else []


def answer(request):
    spark = root.newSession()
    if "script" in request:
        scope = {"spark": spark, "args": request["args"] or [], "rows": rows, "kept": kept, "result": None}
        exec(compile(request["source"], request["script"], "exec"), scope)
        return [json.dumps(scope["result"])]
    for statement in request["statements"][:-1]:
        spark.sql(statement).collect()
    return rows(spark.sql(request["statements"][-1]))


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        try:
            reply = {"rows": answer(json.loads(self.rfile.readline()))}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"[:4000]}
        self.wfile.write(json.dumps(reply).encode())


server = socketserver.ThreadingUnixStreamServer(socket_path, Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
os._exit(0)  # The JVM follows when its own standard input ends.

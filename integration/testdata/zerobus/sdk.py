"""sdk.py GRPC_URL HTTP_URL USER PASSWORD: sends to three tables with Databricks's SDK until its input ends.

For each line of input, and at the end, it prints how many records of each table are acknowledged.
"""

import json
import select
import sys

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from zerobus.sdk.shared import NonRetriableException, StreamConfigurationOptions, TableProperties
from zerobus.sdk.sync import ZerobusSdk

FILE = """
name: "row.proto"
message_type {
  name: "Row"
  field { name: "n" number: 1 type: TYPE_INT64 label: LABEL_OPTIONAL }
  field { name: "day" number: 2 type: TYPE_INT32 label: LABEL_OPTIONAL }
  field { name: "seen" number: 3 type: TYPE_INT64 label: LABEL_OPTIONAL }
  field { name: "place" number: 4 type: TYPE_MESSAGE type_name: ".Row.Place" label: LABEL_OPTIONAL }
  nested_type {
    name: "Place"
    field { name: "city" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
  }
}
"""
AVRO = {
    "type": "record",
    "name": "Row",
    "fields": [
        {"name": "n", "type": "long"},
        {"name": "day", "type": "int"},
        {"name": "seen", "type": "long"},
        {"name": "place", "type": {"type": "record", "name": "Place", "fields": [{"name": "city", "type": "string"}]}},
    ],
}

grpc_url, http_url, user, password = sys.argv[1:]
pool = descriptor_pool.DescriptorPool()
pool.Add(text_format.Parse(FILE, descriptor_pb2.FileDescriptorProto()))
Row = message_factory.GetMessageClass(pool.FindMessageTypeByName("Row"))
sdk = ZerobusSdk(grpc_url, http_url)


def create(table, secret=password, **schema):
    # A busy machine may take longer over a restart than the SDK waits by default.
    options = StreamConfigurationOptions(recovery_retries=600, recovery_backoff_ms=200)
    return sdk.create_stream(user, secret, TableProperties(table, **schema), options)


def refused(cause, table, **settings):
    try:
        create(table, **settings)
    except NonRetriableException as error:
        assert cause in str(error), error
    else:
        raise AssertionError(f"a stream was created despite: {cause}")


def row(n):
    return {"n": n, "day": 20_000, "seen": 1_700_000_000_000_000 + n, "place": {"city": "Zürich"}}


refused("wrong user name or password", "ok.s.json", secret="wrong")
refused("no write right", "other.s.json")
refused("240", "ok.s." + "x" * 240)

streams = [
    (create("ok.s.json"), row),
    (create("ok.s.protobuf", descriptor_proto=Row.DESCRIPTOR), lambda n: Row(**row(n))),
    (create("ok.s.avro", avro_schema=json.dumps(AVRO)), row),
]
sent, more = 0, True
while more:
    for stream, make in streams:
        stream.ingest_record_offset(make(sent))
        stream.ingest_records_offset([make(sent + 1), make(sent + 2)])
    sent += 3
    if select.select([sys.stdin], [], [], 0.002)[0]:
        more = bool(sys.stdin.readline())
        for stream, _ in streams:
            stream.flush()
        print(sent, flush=True)
for stream, _ in streams:
    stream.close()

"""produce_changes.py KAFKA REGISTRY TOPIC: sends a row's life as Debezium does, through Confluent's Avro serializer."""

import json
import sys

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

kafka, url, topic = sys.argv[1:]


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


born = {"type": "int", "connect.name": "io.debezium.time.Date"}
row = record("Value", id="int", born=["null", born], pin=["null", "string"])
envelope = record(
    "Envelope", before=["null", row], after=["null", "Value"], source=record("Source", lsn="long"), op="string"
)
events = [
    {"before": None, "after": {"id": 1, "born": 19753, "pin": "1234"}, "source": {"lsn": 10}, "op": "c"},
    {"before": {"id": 1, "born": None, "pin": None}, "after": None, "source": {"lsn": 11}, "op": "d"},
    None,
]

registry = SchemaRegistryClient({"url": url})
producer = Producer({"bootstrap.servers": kafka})
for number, event in enumerate(events):
    # The second record names its schemas in headers.
    conf, headers = ({"schema.id.serializer": header_schema_id_serializer} if number == 1 else {}), []
    keys = AvroSerializer(registry, json.dumps(record("Key", id="int")), conf=conf)
    values = AvroSerializer(registry, json.dumps(envelope), conf=conf)
    key = keys({"id": 1}, SerializationContext(topic, MessageField.KEY, headers))
    value = values(event, SerializationContext(topic, MessageField.VALUE, headers))
    producer.produce(topic, value, key, headers=headers)
sys.exit(producer.flush(60))

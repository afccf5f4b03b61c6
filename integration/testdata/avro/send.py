"""send.py KAFKA REGISTRY: sends the records of cases.py with confluent-kafka's own AvroSerializer."""

import json
import sys

import cases
from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

producer = Producer({"bootstrap.servers": sys.argv[1]})
registry = SchemaRegistryClient({"url": sys.argv[2]})
errors = []


def serializer(schema, framing=prefix_schema_id_serializer, references=()):
    parsed = Schema(json.dumps(schema), "AVRO", list(references)) if references else json.dumps(schema)
    return AvroSerializer(registry, parsed, conf={"schema.id.serializer": framing})


def send(topic, values, value, keys=None, key=None):
    headers = []
    producer.produce(
        topic,
        key=keys and keys(key, SerializationContext(topic, MessageField.KEY, headers)),
        value=values(value, SerializationContext(topic, MessageField.VALUE, headers)),
        headers=headers,
        on_delivery=lambda error, _: error and errors.append(error),
    )


registry.register_schema("address", Schema(json.dumps(cases.ADDRESS), "AVRO"))
address = SchemaReference("shop.Address", "address", 1)

for topic, framing in ("prefix", prefix_schema_id_serializer), ("headers", header_schema_id_serializer):
    values, keys = serializer(cases.EVERYTHING, framing, [address]), serializer(cases.KEY, framing)
    send(topic, values, {name: sent for name, _, sent, _, _ in cases.FIELDS}, keys, {"id": 7})
    send(topic, values, None, keys, {"id": 7})

old, new, names = serializer(cases.OLD), serializer(cases.NEW), serializer("string")
for number in range(cases.PAIRS):
    send("versions", old, {"id": number, "name": "old"}, names, f"k{number}")
    send("versions", new, {"id": number, "title": "new", "score": 0.5}, names, f"k{number}")

send("blobs", serializer("bytes"), b"\x00raw")
send("damaged", old, {"id": 1, "name": "whole"})
send("damaged", lambda value, context: old(value, context)[:-1], {"id": 2, "name": "cut"})

if producer.flush(60) or errors:
    sys.exit(f"not all records were acknowledged: {errors}")

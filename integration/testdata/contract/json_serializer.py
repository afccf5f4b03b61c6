"""json_serializer.py KAFKA REGISTRY: sends orders with JSONSerializer, and prints what the registry refused."""

import json
import sys

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

producer = Producer({"bootstrap.servers": sys.argv[1], "enable.idempotence": True})
registry = SchemaRegistryClient({"url": sys.argv[2]})

address = {"type": "object", "properties": {"zip": {"type": "string"}}}
registry.register_schema("address", Schema(json.dumps(address), "JSON"))
first = {
    "id": {"type": "integer"},
    "price": {"type": "number"},
    "paid": {"type": ["boolean", "null"]},
    "at": {"type": "string", "format": "date-time"},
    "day": {"oneOf": [{"type": "null"}, {"type": "string", "format": "date"}]},
    "tags": {"type": "array", "items": {"type": "string"}},
    "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
    "address": {"$ref": "address.json"},
    "parent": {"$ref": "#"},
    "anything": {},
}


def send(properties, order, settings=None):
    text = json.dumps({"title": "Order", "type": "object", "properties": properties, "additionalProperties": False})
    schema = Schema(text, "JSON", [SchemaReference("address.json", "address", 1)])
    headers: list = []
    value = JSONSerializer(schema, registry, conf=settings)(
        order, SerializationContext("orders", MessageField.VALUE, headers)
    )
    producer.produce("orders", value, headers=headers)


send(
    first,
    {
        "id": 9007199254740993,
        "price": 10,
        "paid": True,
        "at": "2024-01-31T12:00:00.5+02:00",
        "day": "2024-01-31",
        "tags": [],
        "counts": {"a b": 1},
        "address": {"zip": "007", "floor": 3},
        "parent": {"id": 1},
        "anything": 1.5,
    },
)
send(first | {"note": {"type": "string"}}, {"id": 2, "price": 10.5, "paid": None, "note": "new"})
send(first, {"id": 3, "tags": ["old"]}, {"schema.id.serializer": header_schema_id_serializer})
try:
    send(first | {"id": {"type": "string"}, "note": {"type": "string"}}, {"id": "x"})
except SchemaRegistryError as error:
    print(error.http_status_code, error.error_message)
sys.exit(producer.flush(60))

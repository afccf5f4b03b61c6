"""registry_client.py URL KAFKA ADMIN WRITER: confluent-kafka against the built-in registry.

The logins are NAME:PASSWORD. Without ADMIN, nobody logs in.
"""

import base64
import json
import sys

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Metadata,
    MetadataProperties,
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    SchemaRegistryError,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

url, kafka, admin, writer = sys.argv[1:]


def client(login=admin):
    """Returns a new client, so that nothing is answered from its cache."""
    return SchemaRegistryClient({"url": url} | ({"basic.auth.user.info": login} if admin else {}))


def same(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def refused(call, *args):
    try:
        call(*args)
    except SchemaRegistryError as error:
        return error.http_status_code, error.error_code
    return None


def record(name, *fields, **more):
    fields = [{"name": field, "type": kind} for field, kind in fields]
    return Schema(json.dumps({"type": "record", "name": name, "fields": fields}), "AVRO", **more)


place = record("Place", ("city", "string"))
visit = record("Row", ("n", "long"), ("at", "Place"), references=[SchemaReference("Place", "geo/place 1%", 1)])
place_id = client(writer).register_schema("geo/place 1%", place)

settings = {"bootstrap.servers": kafka}
if admin:
    name, password = writer.split(":", 1)
    settings |= {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    settings |= {"sasl.username": name, "sasl.password": password}
producer = Producer(settings)
in_header = {"auto.register.schemas": False, "schema.id.serializer": header_schema_id_serializer}
for n, conf in enumerate([{}, in_header], 1):
    row, context = {"n": n, "at": {"city": "Oslo"}}, SerializationContext("ok", MessageField.VALUE, [])
    value = AvroSerializer(client(writer), visit, conf=conf)(row, context)
    same(len(context.headers), n - 1)
    same(AvroDeserializer(client(writer))(value, context), row)
    producer.produce("ok", value, headers=context.headers)
same(producer.flush(60), 0)

pool = descriptor_pool.DescriptorPool()
for file in [
    'name: "geo/spot.proto" message_type {name: "Spot" field {name: "city" number: 1 type: TYPE_STRING}}',
    'name: "trip.proto" dependency: "geo/spot.proto"'
    ' message_type {name: "Trip" field {name: "to" number: 1 type: TYPE_MESSAGE type_name: ".Spot"}}',
]:
    descriptor = text_format.Parse(file + ' syntax: "proto3"', descriptor_pb2.FileDescriptorProto())
    for field in descriptor.message_type[0].field:
        field.label = field.LABEL_OPTIONAL
    pool.AddSerializedFile(descriptor.SerializeToString())
Trip = message_factory.GetMessageClass(pool.FindMessageTypeByName("Trip"))
context, message = SerializationContext("ok2", MessageField.VALUE), Trip(to={"city": "Oslo"})
for conf in [{}, {"auto.register.schemas": False, "use.latest.version": True}]:
    value = ProtobufSerializer(Trip, client(writer), conf)(message, context)
    same(ProtobufDeserializer(Trip, {}, client(writer))(value, context), message)
latest = client().get_latest_version("ok2-value")
assert "message Trip {" in latest.schema.schema_str
same(client().lookup_schema("ok2-value", latest.schema).schema_id, latest.schema_id)
serialized = client().get_schema(latest.schema_id, fmt="serialized").schema_str
same(descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(serialized)).message_type[0].name, "Trip")

found = client().lookup_schema("ok-value", visit, normalize_schemas=True)
same(client().get_schema(found.schema_id).references, visit.references)
same(client().get_schema_by_guid(found.guid).schema_str, visit.schema_str)
same(client().get_version("ok-value", 1).schema_id, found.schema_id)
same(client().get_referenced_by("geo/place 1%"), [found.schema_id])
same(client().get_subjects_by_schema_id(place_id), ["geo/place 1%"])
same([(v.subject, v.version) for v in client().get_schema_versions(place_id)], [("geo/place 1%", 1)])
same(client().get_subjects(subject_prefix="ok"), ["ok-value", "ok2-value"])
same(sorted(client().get_schema_types()), ["AVRO", "JSON", "PROTOBUF"])
same(client().get_contexts(), ["."])

other = record("Row", ("n", "string"), metadata=Metadata(None, MetadataProperties({"major": "2"}), None))
same(client().test_compatibility("ok-value", visit), True)
same(client().test_compatibility_all_versions("ok-value", other, verbose=True), False)
same(refused(client().register_schema, "ok-value", other), (409, 409))
same(client().set_compatibility("ok-value", "none"), {"compatibility": "NONE"})
same((client().get_compatibility("ok-value"), client().get_config().compatibility_level), ("NONE", "BACKWARD"))
same(client().register_schema_full_response("ok-value", other).version, 2)
same(client().get_latest_with_metadata("ok-value", {"major": "2"}).version, 2)
same(client().delete_config("ok-value").compatibility_level, "NONE")
same((client().update_mode("ok-value", "READONLY"), client().get_mode("ok-value")), ("READONLY", "READONLY"))
same(refused(client().delete_subject, "ok-value"), (422, 42205))
same((client().delete_mode("ok-value"), client().get_global_mode()), ("READONLY", "READWRITE"))
same((client().delete_version("ok-value", 2), client().get_versions("ok-value", deleted=True)), (2, [1, 2]))
same((client().delete_subject("ok-value"), client().delete_subject("ok-value", permanent=True)), ([1], [1, 2]))
same(refused(client().get_versions, "ok-value"), (404, 40401))
if admin:
    same(refused(client(writer).delete_subject, "ok2-value"), (403, 40301))
    same(refused(client("root:wrong").get_subjects)[0], 401)

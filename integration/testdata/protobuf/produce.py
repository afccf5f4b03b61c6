"""produce.py KAFKA REGISTRY: sends Protobuf records with confluent-kafka's own serializer, and some without it."""

import shutil
import sys
import tempfile
from pathlib import Path

import grpc_tools
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from grpc_tools import protoc

FULL = r"""
id: 9007199254740993 small: -5 unsigned: 4294967295 huge: 18446744073709551615 ratio: 0.5 price: 0.1 gift: true
note: "é" blob: "\377" state: PAID packed: [1, -2] unpacked: [3, 4] stops { key: 7 value { city: "Oslo" } }
account { city: "Rome" } placed_at { seconds: 1706695200 nanos: 123456789 } took { seconds: -1 nanos: -500000001 }
maybe {} extra { fields { key: "a" value { list_value { values { number_value: 1 } values { string_value: "x" } } } } }
tree { n: 1 children { n: 2 children { n: 3 } } } rank: 0
"""


def compile_message(file, name, added=""):
    """Each version gets a pool of its own, as in two programs."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(Path(__file__).parent, directory, dirs_exist_ok=True)
        source, out = Path(directory, file), Path(directory, "set")
        source.write_text(source.read_text().replace("// The second version adds a field here.", added))
        known = Path(grpc_tools.__file__).parent / "_proto"
        if protoc.main(["protoc", f"-I{directory}", f"-I{known}", "--include_imports", f"-o{out}", file]):
            raise SystemExit("protoc failed")
        pool = descriptor_pool.DescriptorPool()
        for descriptor in descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file:
            pool.AddSerializedFile(descriptor.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def delivered(error, _):
    if error:
        raise SystemExit(str(error))


producer = Producer({"bootstrap.servers": sys.argv[1], "enable.idempotence": True})
registry = SchemaRegistryClient({"url": sys.argv[2]})


def send(topic, message, text, conf=None):
    context = SerializationContext(topic, MessageField.VALUE, [])
    value = ProtobufSerializer(message, registry, conf)(text_format.Parse(text, message()), context)
    producer.produce(topic, value, headers=context.headers, partition=0, on_delivery=delivered)


first = compile_message("order.proto", "shop.Shop.Order")
second = compile_message("order.proto", "shop.Shop.Order", "string coupon = 22;")
for topic, conf in ("prefix", None), ("header", {"schema.id.serializer": header_schema_id_serializer}):
    send(topic, first, FULL, conf)
    send(topic, second, 'coupon: "TEN"', conf)
    send(topic, first, "", conf)
for record in text_format.Parse(FULL, first()), second(coupon="TEN"), first():
    producer.produce("unframed", record.SerializeToString(), partition=0, on_delivery=delivered)
producer.produce("unframed", b"\x42\x05ab", partition=0, on_delivery=delivered)
send("old", compile_message("old.proto", "old.Old"), "id: 1 Part { serial: 2 }")
send("new", compile_message("new.proto", "new.New"), "inner {}")
if producer.flush(60):
    raise SystemExit("not all records were delivered")

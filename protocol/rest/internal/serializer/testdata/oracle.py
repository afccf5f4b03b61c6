"""Prints seeded cases of a schema, a value's JSON and its bytes, all three as outside libraries write them."""

import io
import json
import random
import struct

import avro.io
import avro.schema
import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

rng = random.Random(8)
PRIMITIVES = ["boolean", "int", "long", "float", "double", "bytes", "string"]


def name():
    return f"n{rng.getrandbits(40):x}"


def a_type(depth, kinds=("record", "array", "map", "union", "enum", "fixed")):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(PRIMITIVES)
    match rng.choice(kinds):
        case "array":
            return {"type": "array", "items": a_type(depth - 1)}
        case "map":
            return {"type": "map", "values": rng.choice(PRIMITIVES)}
        case "union":
            # Writers pick a branch by the value, so no two take the same one.
            branches = ["null", rng.choice(["long", "double"]), {"type": "array", "items": "string"}, a_record(0)]
            return rng.sample(branches, rng.randint(2, 4))
        case "enum":
            return {"type": "enum", "name": name(), "symbols": ["A", "B", "C"]}
        case "fixed":
            return {"type": "fixed", "name": name(), "size": 3}
    return a_record(0)


def a_record(depth):
    fields = [{"name": name(), "type": a_type(depth)} for _ in range(rng.randint(1, 6))]
    return {"type": "record", "name": f"space.{name()}", "fields": fields}


def text():
    return "".join(rng.choices('a"\\\n\0é日😀', k=rng.randint(0, 5)))


def integer(bits):
    return rng.choice([0, -1, 2 ** (bits - 1) - 1, -(2 ** (bits - 1)), rng.getrandbits(bits - 1)])


def a_value(t):
    if isinstance(t, list):
        return a_value(rng.choice(t))
    return {
        "null": lambda: None,
        "boolean": lambda: rng.random() < 0.5,
        "int": lambda: integer(32),
        "long": lambda: integer(64),
        "float": lambda: struct.unpack("f", struct.pack("f", rng.uniform(-9, 9)))[0],
        "double": lambda: rng.uniform(-9, 9) * 10.0 ** rng.randint(-300, 300),
        "bytes": lambda: rng.randbytes(rng.randint(0, 4)),
        "string": text,
        "fixed": lambda: rng.randbytes(3),
        "enum": lambda: rng.choice("ABC"),
        "array": lambda: [a_value(t["items"]) for _ in range(rng.randint(0, 3))],
        "map": lambda: {"k" + text(): a_value(t["values"]) for _ in range(rng.randint(0, 3))},
        "record": lambda: {f["name"]: a_value(f["type"]) for f in t["fields"]},
    }[t if isinstance(t, str) else t["type"]]()


def case(kind, schema, value, data):
    print(json.dumps({"Kind": kind, "Schema": schema, "Value": value, "Hex": data.hex()}))


for _ in range(300):
    schema = a_record(3)
    value, written, data = a_value(schema), io.StringIO(), io.BytesIO()
    fastavro.json_writer(written, schema, [value])
    avro.io.DatumWriter(avro.schema.parse(json.dumps(schema))).write(value, avro.io.BinaryEncoder(data))
    case("AVRO", json.dumps(schema), written.getvalue(), data.getvalue())

Field = descriptor_pb2.FieldDescriptorProto
file = descriptor_pb2.FileDescriptorProto(name="a.proto", syntax="proto3")
fields = file.message_type.add(name="Row").field
fields.add(name="big_id", number=1, type=Field.TYPE_SINT64)
fields.add(name="blob", number=2, type=Field.TYPE_BYTES)
fields.add(name="tags", number=3, type=Field.TYPE_STRING, label=Field.LABEL_REPEATED)
pool = descriptor_pool.DescriptorPool()
pool.Add(file)
Row = message_factory.GetMessageClass(pool.FindMessageTypeByName("Row"))
PROTO = 'syntax = "proto3"; message Row { sint64 big_id = 1; bytes blob = 2; repeated string tags = 3; }'
for i in range(20):
    row = Row(big_id=integer(64), blob=rng.randbytes(3), tags=[text(), text()])
    case(
        "PROTOBUF",
        PROTO,
        json_format.MessageToJson(row, preserving_proto_field_name=i % 2),
        b"\0" + row.SerializeToString(),
    )

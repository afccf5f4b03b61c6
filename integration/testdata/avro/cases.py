"""The schemas and values that send.py sends and check.py expects."""

import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID


def record(name, /, **fields):
    members = [{"name": key, "type": value} for key, value in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": members}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def connect(base, name):
    return {"type": base, "connect.name": name}


AT = datetime(2024, 1, 31, 10, 20, 30, 123000, UTC)
MICROS = 1706696430123000
ID = UUID("123e4567-e89b-12d3-a456-426614174000")
WIDE = "1234567890123456789012345678901234567890.12"
STAMP = "timestamp[us, tz=UTC]"

# The name and the Avro type, what is sent, and the Arrow type and the value that delta-rs reads.
FIELDS = [
    ("flag", "boolean", True, "bool", True),
    ("small", "int", -(2**31), "int32", -(2**31)),
    ("big", "long", 2**53 + 1, "int64", 2**53 + 1),
    ("single", "float", 0.1, "float", struct.unpack("f", struct.pack("f", 0.1))[0]),
    ("endless", "double", float("-inf"), "double", float("-inf")),
    ("text", "string", 'é "☃"\n', "string", 'é "☃"\n'),
    ("blob", "bytes", b"\xff\x00", "binary", b"\xff\x00"),
    ("hash", {"type": "fixed", "name": "Hash", "size": 2}, b"\x01\x02", "binary", b"\x01\x02"),
    ("status", {"type": "enum", "name": "Status", "symbols": ["NEW", "PAID"]}, "PAID", "string", "PAID"),
    ("null_first", ["null", "long"], 5, "int64", 5),
    ("null_last", ["string", "null"], None, "string", None),
    ("either", ["null", "long", "string"], "x", "struct<long: int64, string: string>", {"long": None, "string": "x"}),
    ("list", {"type": "array", "items": ["null", "int"]}, [1, None], "list<element: int32>", [1, None]),
    ("labels", {"type": "map", "values": "long"}, {"a": 1}, "map<string, int64>", [("a", 1)]),
    ("address", "shop.Address", {"city": "Oslo"}, "struct<city: string>", {"city": "Oslo"}),
    (
        "chain",
        record("Link", n="int", next=["null", "shop.Link"]),
        {"n": 1, "next": {"n": 2, "next": None}},
        "struct<n: int32, next: string>",
        {"n": 1, "next": '{"n":2,"next":null}'},
    ),
    ("price", logical("bytes", "decimal", precision=9, scale=2), Decimal("-1.50"), "decimal128(9, 2)", Decimal("-1.5")),
    (
        "total",
        logical("fixed", "decimal", size=16, precision=38, scale=4) | {"name": "Total"},
        Decimal("-123456789012345678901234.5678"),
        "decimal128(38, 4)",
        Decimal("-123456789012345678901234.5678"),
    ),
    ("wide", logical("bytes", "decimal", precision=50, scale=2), Decimal(WIDE), "string", WIDE),
    ("day", logical("int", "date"), date(1969, 12, 31), "date32[day]", date(1969, 12, 31)),
    ("time_ms", logical("int", "time-millis"), time(0, 0, 1), "int64", 1_000_000),
    ("time_us", logical("long", "time-micros"), time(0, 0, 1, 5), "int64", 1_000_005),
    ("at_ms", logical("long", "timestamp-millis"), AT, STAMP, AT),
    ("at_us", logical("long", "timestamp-micros"), AT, STAMP, AT),
    ("at_ns", logical("long", "timestamp-nanos"), MICROS * 1000 + 999, STAMP, AT),
    ("local_ms", logical("long", "local-timestamp-millis"), AT.replace(tzinfo=None), STAMP, AT),
    ("local_us", logical("long", "local-timestamp-micros"), AT.replace(tzinfo=None), STAMP, AT),
    ("local_ns", logical("long", "local-timestamp-nanos"), MICROS * 1000, STAMP, AT),
    ("uuid", logical("string", "uuid"), ID, "string", str(ID)),
    ("uuid_fixed", logical("fixed", "uuid", size=16) | {"name": "Id"}, ID.bytes, "string", str(ID)),
    (
        "span",
        logical("fixed", "duration", size=12) | {"name": "Span"},
        struct.pack("<3I", 1, 2, 3),
        "struct<months: int64, days: int64, milliseconds: int64>",
        {"months": 1, "days": 2, "milliseconds": 3},
    ),
    ("invalid", logical("string", "date"), "soon", "string", "soon"),
    ("micro_stamp", connect("long", "io.debezium.time.MicroTimestamp"), MICROS, STAMP, AT),
    ("micro_time", connect("long", "io.debezium.time.MicroTime"), 5, "int64", 5),
    ("zoned", connect("string", "io.debezium.time.ZonedTimestamp"), "2024-01-31T11:20:30.123+01:00", STAMP, AT),
    (
        "variable",
        record("Variable", scale="int", value="bytes") | {"connect.name": "io.debezium.data.VariableScaleDecimal"},
        {"scale": 3, "value": b"\x85"},
        "string",
        "-0.123",
    ),
]

ADDRESS = record("Address", city="string")
KEY = record("Key", id="long")
EVERYTHING = record("Everything", **{name: avro for name, avro, _, _, _ in FIELDS})
next(field for field in EVERYTHING["fields"] if field["name"] == "null_last")["default"] = "not this"

PAIRS = 50
OLD = record("User", id="long", name="string")
NEW = record("User", id="long", title="string", score=["null", "double"])
NEW["fields"][1]["aliases"] = ["name"]
NEW["fields"][2]["default"] = None

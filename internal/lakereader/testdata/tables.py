"""tables.py LAKE: writes the tests' tables with delta-rs and pyarrow."""

import datetime as dt
import json
import sys
import uuid
import zlib
from decimal import Decimal
from pathlib import Path
from struct import pack

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

lake = Path(sys.argv[1])
UTC = dt.timezone.utc


def with_delta_rs(name, columns, **options):
    write_deltalake(lake / name, pa.table(columns), **options)


def struct(**fields):
    return {
        "type": "struct",
        "fields": [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in fields.items()],
    }


def array(element):
    return {"type": "array", "elementType": element, "containsNull": True}


def by_hand(name, schema, files, add=None, metadata=None, features=None, **options):
    """Writes the log directly, so that the files can differ from what delta-rs would write."""
    (lake / name / "_delta_log").mkdir(parents=True)
    table = {"id": name, "format": {"provider": "parquet"}, "schemaString": json.dumps(schema), "partitionColumns": []}
    protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
    if features:
        protocol = {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        }
    actions = [{"protocol": protocol}, {"metaData": table | (metadata or {})}]
    for number, columns in enumerate(files):
        path = lake / name / f"{number}.parquet"
        pq.write_table(pa.table(columns), path, **options)
        actions.append({"add": {"path": path.name, "size": path.stat().st_size, "partitionValues": {}} | (add or {})})
    (lake / name / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))


with_delta_rs(
    "primitives",
    {
        "bool": [True, False, None],
        "byte": pa.array([-128, 127, None], pa.int8()),
        "long": [-(2**63), 2**53 + 1, None],
        "float": pa.array([0.1, float("-inf"), None], pa.float32()),
        "double": [5.0, 1e-300, float("nan")],
        "small": pa.array([Decimal("-0.05"), Decimal("12.30"), None], pa.decimal128(9, 2)),
        "large": pa.array([Decimal("-" + "9" * 38), Decimal(0), None], pa.decimal128(38, 0)),
        "text": ['é"\\\n\x1b', "", None],
        "bytes": [b"\xff\x00", b"", None],
        "date": [dt.date(1, 1, 1), dt.date(2024, 2, 29), None],
        "at": [dt.datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), dt.datetime(9999, 12, 31, tzinfo=UTC), None],
        "local": [dt.datetime(2024, 1, 31, 10, 0, 0, 120000), None, None],
    },
)
with_delta_rs(
    "nested",
    {
        "s": [{"a": 1, "l": [{"x": [1, None], "y": "p"}, None, {"x": [], "y": None}]}, {"a": None, "l": []}, None],
        "ll": [[[1], [], None, [2, 3]], None, [[]]],
        "m": pa.array([[("k", [1]), ("e", None)], [], None], pa.map_(pa.string(), pa.list_(pa.int64()))),
        "im": pa.array([[(7, True)], None, None], pa.map_(pa.int32(), pa.bool_())),
    },
)
with_delta_rs(
    "partitioned",
    {"id": [1], "s": ["a/b c%"], "n": [-5], "b": [True], "d": [dt.date(2024, 1, 31)], "none": pa.nulls(1, pa.string())}
    | {"f": [1.5], "dec": [Decimal("1.50")], "local": [dt.datetime(2024, 1, 31, 10)]},
    partition_by=["s", "n", "b", "d", "none", "f", "dec", "local"],
)
with_delta_rs("overwritten", {"id": [1]})
with_delta_rs("overwritten", {"id": [2]}, mode="overwrite")
by_hand(
    "evolved",
    struct(id="long", added="string", l=array(struct(new="long"))),
    [{"dropped": [0, 0], "ID": [1, 2], "l": [[{"old": [1, 2]}, None, {"old": []}], [{"old": [3]}]]}],
)
instants = {"at": [dt.datetime(1960, 1, 2, 3, 4, 5, 6000, UTC)]}
by_hand("int96", struct(at="timestamp"), [instants], use_deprecated_int96_timestamps=True)
by_hand("millis", struct(at="timestamp"), [instants], coerce_timestamps="ms")


def positioned(name, files, **options):
    """Row n arrived n-th. Its offset alone would sort it wrongly, as in a table that two logs wrote."""
    start = dt.datetime(2026, 1, 1, tzinfo=UTC)
    by_hand(
        name,
        struct(n="long", l=array("long"), _meta=struct(offset="long", ingested_at="timestamp")),
        [
            {
                "n": numbers,
                "l": [[n] * (n % 3) for n in numbers],
                "_meta": [{"offset": n % 10, "ingested_at": start + dt.timedelta(seconds=n // 10)} for n in numbers],
            }
            for numbers in map(list, files)
        ],
        row_group_size=300,
        data_page_size=64,
        write_batch_size=50,
        **options,
    )


positioned("compacted", [[*range(1500, 2000), *range(1, 1000, 2), *range(1000, 1500)], range(0, 1000, 2)])
positioned("many-files", [[n] for n in reversed(range(200))])
positioned("overlapping", [[n, 399 - n] for n in range(200)])
positioned("reversed", [reversed(range(10_001))])

one = [{"x": [1]}]
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def z85(data):
    words = (int.from_bytes(data[i : i + 4].ljust(4, b"\0"), "big") for i in range(0, len(data), 4))
    return "".join(Z85[word // 85**power % 85] for word in words for power in (4, 3, 2, 1, 0))


def with_vector(name, rows, storage="u", damage=0, **descriptor):
    """Rows 5 to 9, then 0 to 4: two runs, so that one is reached by a seek."""
    bitmap = pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    file_id = uuid.UUID(int=2**127 + 12345)
    path = lake / name / "ab" / f"deletion_vector_{file_id}.bin"
    where = {"i": z85(bitmap), "u": "ab" + z85(file_id.bytes), "p": path.as_uri()}[storage]
    vector = {"storageType": storage, "pathOrInlineDv": where, "sizeInBytes": len(bitmap), "cardinality": len(rows)}
    vector |= ({} if storage == "i" else {"offset": 4}) | descriptor
    add = {"deletionVector": vector, "stats": '{"numRecords":10}'}
    positioned(name, [[*range(5, 10), *range(5)]], add=add, features=["deletionVectors"])
    path.parent.mkdir()
    path.write_bytes(b"\1..." + pack(">I", len(bitmap)) + bitmap + pack(">I", zlib.crc32(bitmap) ^ damage))


for storage in "iup":
    with_vector(f"vector-{storage}", [0, 4, 6], storage)
with_vector("vector-checksum", [0], damage=1)
with_vector("vector-count", [0], cardinality=2)
with_vector("vector-beyond", [10])
with_vector("vector-cut", [0], offset=5)
with_vector("vector-missing", [0], pathOrInlineDv="0" * 20)


def mapped(name, mode, schema):
    """The names in the file lead to one column and its ids to the other. Its rows are out of order."""
    logical = struct(a="long", b="long", p="long", _meta=struct(offset="long", ingested_at="timestamp"))
    for number, field in enumerate([*logical["fields"], *logical["fields"][3]["type"]["fields"]], 1):
        field["metadata"] = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"c{number}"}
    metas = [{"c5": offset, "c6": instants["at"][0]} for offset in (1, 0)]
    by_hand(
        name,
        logical,
        [pa.table({"c1": [1, 2], "c2": [3, 4], "c4": metas}, schema)],
        add={"partitionValues": {"c3": "7"}},
        metadata={"configuration": {"delta.columnMapping.mode": mode}, "partitionColumns": ["p"]},
        features=["columnMapping"],
    )


def with_id(name, number, kind=None):
    return pa.field(name, kind or pa.int64(), metadata={"PARQUET:field_id": str(number)})


meta = pa.struct([with_id("c5", 5), with_id("c6", 6, pa.timestamp("us", "UTC"))])
crossed = pa.schema([with_id("c1", 2), with_id("c2", 1), with_id("c4", 4, meta)])
mapped("by-name", "name", crossed)
mapped("by-id", "id", crossed)
mapped("no-ids", "id", None)
by_hand("unbacked", struct(x="long"), one, metadata={"configuration": {"delta.columnMapping.mode": "name"}})
by_hand(
    "widened",
    struct(a="double", b="decimal(21,1)", c="decimal(9,3)", d="timestamp_ntz", e="double", nothing="void"),
    [
        {"a": pa.array([-7], pa.int32()), "b": [2**53 + 1], "c": [Decimal("-1.5")], "d": [dt.date(2024, 1, 31)]}
        | {"e": pa.array([0.1], pa.float32())}
    ],
)
by_hand("absolute", struct(x="long"), one, add={"path": f"file:{lake}/absolute/0.parquet"})
NO_NAMES = b"\1\0\0"
by_hand(
    "variant",
    struct(x="variant"),
    [{"x": [{"metadata": NO_NAMES, "value": b"\3\2\0\2\4\x0c\7\5a"}, None, {"metadata": NO_NAMES, "value": b"\0"}]}],
)
by_hand("shredded", struct(x="variant"), [{"x": [{"metadata": NO_NAMES, "value": b"\0", "typed_value": 1}]}])
for name, kind, column, bound in (
    ("float", "float", pa.array([0.7], pa.float32()), 0.6),
    ("decimal", "decimal(18,0)", pa.array([Decimal(10**17 + 1)], pa.decimal128(18, 0)), 1e17),
    ("local", "timestamp_ntz", [dt.datetime(2024, 1, 31, 10)], "2024-01-31T09:59:59.999"),
):
    by_hand(f"false-{name}", struct(x=kind), [{"x": column}], add={"stats": json.dumps({"maxValues": {"x": bound}})})
by_hand("outside", struct(x="long"), one, add={"path": "file:///elsewhere/0.parquet"})
by_hand("broken-variant", struct(x="variant"), [{"x": [{"value": b"", "metadata": b""}]}])
by_hand("late-mismatch", struct(x="long"), [*one, {"x": ["1"]}])
by_hand("unsigned", struct(x="long"), [{"x": pa.array([2**64 - 1], pa.uint64())}])
by_hand("not-utf8", struct(x="string"), [{"x": [b"\xff"]}])
legacy = {"org.apache.spark.legacyDateTime": ""}
by_hand("old-calendar", struct(x="date"), [pa.table({"x": [dt.date(1582, 10, 14)]}, metadata=legacy)])
by_hand("old-calendar-new-day", struct(x="date"), [pa.table({"x": [dt.date(1582, 10, 15)]}, metadata=legacy)])
early = pa.table({"x": [dt.datetime(1899, 12, 31, tzinfo=UTC)]}, metadata={"org.apache.spark.version": "3.0.3"})
by_hand("old-int96", struct(x="timestamp"), [early], use_deprecated_int96_timestamps=True)
by_hand(
    "zoneless",
    struct(x="long", t="timestamp"),
    one,
    add={"partitionValues": {"t": "2024-01-31 10:00:00"}},
    metadata={"partitionColumns": ["t"]},
)

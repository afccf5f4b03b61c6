"""tables.py LAKE: writes the tests' tables with delta-rs and pyarrow."""

import datetime as dt
import json
import sys
from decimal import Decimal
from pathlib import Path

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


def by_hand(name, schema, files, add=None, metadata=None, **options):
    """Writes the log directly, so that the files can differ from what delta-rs would write."""
    (lake / name / "_delta_log").mkdir(parents=True)
    table = {"id": name, "format": {"provider": "parquet"}, "schemaString": json.dumps(schema), "partitionColumns": []}
    actions = [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": table | (metadata or {})}]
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


def positioned(name, files):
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
    )


positioned("compacted", [[*range(1500, 2000), *range(1, 1000, 2), *range(1000, 1500)], range(0, 1000, 2)])
positioned("many-files", [[n] for n in reversed(range(200))])
positioned("overlapping", [[n, 399 - n] for n in range(200)])
positioned("reversed", [reversed(range(10_001))])

one = [{"x": [1]}]
vector = {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "sizeInBytes": 40, "cardinality": 1}
by_hand("deletion-vector", struct(x="long"), one, add={"deletionVector": vector, "stats": '{"numRecords":1}'})
by_hand("mapped", struct(x="long"), one, metadata={"configuration": {"delta.columnMapping.mode": "name"}})
by_hand("outside", struct(x="long"), one, add={"path": "file:///elsewhere/0.parquet"})
by_hand("variant", struct(x="variant"), [{"x": [{"value": b"", "metadata": b""}]}])
by_hand("late-mismatch", struct(x="long"), [*one, {"x": ["1"]}])
by_hand("unsigned", struct(x="long"), [{"x": pa.array([2**64 - 1], pa.uint64())}])
by_hand("not-utf8", struct(x="string"), [{"x": [b"\xff"]}])
by_hand("old-calendar", struct(x="long"), [pa.table(one[0], metadata={"org.apache.spark.legacyDateTime": ""})])
by_hand(
    "zoneless",
    struct(x="long", t="timestamp"),
    one,
    add={"partitionValues": {"t": "2024-01-31 10:00:00"}},
    metadata={"partitionColumns": ["t"]},
)

"""send_parquet.py write DIRECTORY: writes Parquet files with pyarrow.
send_parquet.py compare DIRECTORY LAKE: compares each with the table of its name, read by delta-rs."""

import datetime as dt
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

UTC = dt.timezone.utc
INSTANT = pa.timestamp("us", "UTC")
NAN, INF = float("nan"), float("inf")
FIRST, LAST = dt.datetime(1, 1, 1, tzinfo=UTC), dt.datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)
BEFORE_1970 = dt.datetime(1969, 12, 31, 23, 59, 59, 999000, UTC)
ITEM = pa.struct([("price", pa.decimal128(10, 2)), ("on", pa.date32()), ("raw", pa.binary())])
ID = uuid.UUID("123e4567-e89b-12d3-a456-426614174000")


def nested(levels):
    kind, value = pa.decimal128(3, 1), Decimal("1.5")
    for _ in range(levels):
        kind, value = pa.struct([("a", kind)]), {"a": value}
    return kind, [value]


# Each is the file's type and values, then the table's type and values where they differ.
COLUMNS = {
    "flag": (pa.bool_(), [True, False]),
    "i8": (pa.int8(), [-128, 127]),
    "i16": (pa.int16(), [-32768, 32767]),
    "i32": (pa.int32(), [-(2**31), 2**31 - 1]),
    "i64": (pa.int64(), [-(2**63), 2**63 - 1, 2**53 + 1]),
    "u8": (pa.uint8(), [0, 255], pa.int16()),
    "u16": (pa.uint16(), [0, 65535], pa.int32()),
    "u32": (pa.uint32(), [0, 2**32 - 1], pa.int64()),
    "u64": (pa.uint64(), [0, 2**64 - 1], pa.decimal128(20, 0)),
    "f16": (pa.float16(), [0.1, -65504.0, 6e-8, NAN, -INF], pa.float32()),
    "f32": (pa.float32(), [0.1, 3.4e38, 1e-45, NAN, INF, -0.0]),
    "f64": (pa.float64(), [0.1 + 0.2, 1.7e308, 5e-324, NAN, -INF, -0.0, 3.0]),
    "money": (pa.decimal128(9, 2), [Decimal("-0.05"), Decimal("1234567.10")]),
    "wide": (pa.decimal128(38, 18), [Decimal("-" + "9" * 20 + "." + "9" * 18), Decimal("1e-18")]),
    "wider": (pa.decimal256(50, 2), [Decimal("1" * 48 + ".10")], pa.string()),
    "text": (pa.string(), ["007", "", 'Zoë "笨"\n\x00👩', "2024-01-31T12:00:00+02:00"]),
    "stamps": (pa.string(), ["2024-01-31T12:00:00+02:00"]),
    "category": (pa.dictionary(pa.int8(), pa.string()), ["a", "b", "a"], pa.string()),
    "raw": (pa.binary(), [b"\xff\x00", b"", b"text"]),
    "fixed": (pa.binary(2), [b"\xff\x00"], pa.binary()),
    "id": (pa.uuid(), [ID.bytes], pa.string(), [str(ID)]),
    "day": (pa.date32(), [FIRST.date(), LAST.date(), BEFORE_1970.date()]),
    "millis": (pa.timestamp("ms", "Europe/Berlin"), [BEFORE_1970, FIRST], INSTANT),
    "micros": (INSTANT, [FIRST, LAST, BEFORE_1970]),
    "nanos": (pa.timestamp("ns", "UTC"), [-1, 1999], INSTANT, [-1, 1]),
    "local": (pa.timestamp("us"), [dt.datetime(2026, 3, 29, 2, 30)], INSTANT),
    "time": (pa.time64("ns"), [1, 86399 * 10**9], pa.string(), ["00:00:00.000000001", "23:59:59"]),
    "lap": (pa.duration("ms"), [1500], pa.int64()),
    "nothing": (pa.null(), [None], pa.string()),
    "grid": (pa.list_(pa.list_(pa.float64())), [[[NAN, None], [], None], []]),
    "item": (ITEM, [{"price": Decimal("1.50"), "on": LAST.date(), "raw": b"\xfe"}, {}]),
    "items": (pa.list_(ITEM), [[None, {"price": Decimal("2.00")}], []]),
    "deep": nested(30),
    "labels": (pa.map_(pa.string(), pa.list_(pa.int32())), [[("a", [1]), ("A", None), ("", [])], []]),
    "by_id": (pa.map_(pa.int32(), pa.string()), [[(7, "a")]], pa.map_(pa.string(), pa.string()), [[("7", "a")]]),
}
ROWS = 8

FILES = {
    "plain": {"compression": "none", "use_dictionary": False, "row_group_size": 3},
    "snappy": {"use_compliant_nested_type": False, "store_decimal_as_integer": True},
    "zstd": {"compression": "zstd", "data_page_version": "2.0", "write_page_checksum": True},
    # Such small pages leave an empty one at the end of a column.
    "gzip": {"compression": "gzip", "data_page_size": 1, "write_batch_size": 1},
    "brotli": {"compression": "brotli"},
    "lz4": {"compression": "lz4"},
    "int96": {"use_deprecated_int96_timestamps": True},
    "deltas": {
        "use_dictionary": False,
        "column_encoding": {"i64": "DELTA_BINARY_PACKED", "f64": "BYTE_STREAM_SPLIT", "text": "DELTA_BYTE_ARRAY"},
    },
}


def padded(kind, values):
    values = values + [None] * (ROWS - len(values))
    return pa.array(values, pa.float32()).cast(kind) if kind == pa.float16() else pa.array(values, kind)


def expected(kind, values, stored=None, stored_values=None):
    return padded(stored, stored_values) if stored_values else padded(kind, values).cast(stored or kind)


def write(directory):
    table = pa.table({name: padded(*column[:2]) for name, column in COLUMNS.items()})
    for name, options in FILES.items():
        pq.write_table(table, directory / f"{name}.parquet", **options)
    pq.write_table(table.slice(0, 0), directory / "empty")
    pq.write_table(pa.table({"s": pa.array([b"ok", b"\xff"]).view(pa.string())}), directory / "not_utf8")
    pq.write_table(pa.table({"d": padded(*nested(31))}), directory / "too_deep")
    pq.write_table(pa.table({"l": [[0] * 8_000_000]}), directory / "too_large")


def compare(directory, lake):
    for path in sorted(directory.glob("*.parquet")):
        table = DeltaTable(lake / path.stem).to_pyarrow_table()
        assert table.column_names == [*COLUMNS, "_rescued", "_meta"], table.column_names
        assert table["_rescued"].null_count == ROWS, table["_rescued"].to_pylist()
        for name, column in COLUMNS.items():
            want, got = expected(*column), table[name]
            assert got.type == want.type, (path.name, name, got.type)
            # Only their texts tell NaN and the zeros apart.
            assert repr(got.to_pylist()) == repr(want.to_pylist()), (path.name, name, got.to_pylist())
        print(path.stem)


{"write": write, "compare": compare}[sys.argv[1]](*map(Path, sys.argv[2:]))

"""partitions.py create|check LAKE: tables with awkward partition values, one for each type.

create makes them with delta-rs, and prints each one's records. check prints what any
engine reads wrongly, with or without a filter on the partition column.
"""

import base64
import datetime as dt
import json
import math
import sys
from decimal import Decimal

import deltalake
import outside
import polars as pl
import pyarrow as pa

MOMENTS = [dt.datetime(2024, 1, 31, 10, 0, 0, 123456), dt.datetime(1969, 12, 31, 23, 59, 59), dt.datetime(2024, 1, 31)]
TEXTS = [
    "A/A",
    "a b",
    "50%",
    "%41",
    "a+b",
    "ID$",
    "null",
    "NULL",
    "..",
    "_x",
    "a=b",
    "é😀",
    " ",
    "a\nb",
    "it's",
    "x" * 300,
]
CASES = {
    "string": (pa.string(), TEXTS),
    "byte": (pa.int8(), [-128, 0, 127]),
    "long": (pa.int64(), [-(2**63), 9007199254740993]),
    "boolean": (pa.bool_(), [True, False]),
    "float": (pa.float32(), [1.5, -2.0, 2.0**-30, math.inf]),
    "double": (pa.float64(), [0.1, 1e21, -math.inf, math.nan]),
    "decimal": (pa.decimal128(9, 2), [Decimal("1.50"), Decimal("0.00"), Decimal("-1.05"), Decimal("-0.05")]),
    "wide": (pa.decimal128(38, 10), [Decimal("-" + "9" * 28 + "." + "9" * 10), Decimal("0.0000000001")]),
    "date": (pa.date32(), [dt.date(2024, 2, 29), dt.date(1969, 12, 31), dt.date(1, 1, 1), dt.date(9999, 12, 31)]),
    "timestamp": (pa.timestamp("us", "UTC"), [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]),
    "ntz": (pa.timestamp("us"), MOMENTS),
    "binary": (pa.binary(), [b"plain", b"\x01\x02", "é".encode()]),
}


def as_json(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return format(value, "f") if isinstance(value, Decimal) else value.isoformat()


def create(lake):
    records = {}
    for name, (kind, values) in CASES.items():
        # The partition column is neither first nor last.
        schema = pa.schema([("id", pa.int64()), ("p", kind), ("text", pa.string())])
        deltalake.DeltaTable.create(f"{lake}/{name}", schema, partition_by=["p"])
        records[name] = [
            json.dumps({"id": i, "p": v, "text": "t"}, default=as_json) for i, v in enumerate([*values, None])
        ]
    print(json.dumps(records))


def literal(value, kind):
    """Returns SQL that DuckDB and DataFusion both take."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, bytes):
        value = value.decode()
    elif isinstance(value, dt.date):
        value = value.isoformat()
    text = "'" + (format(value, "f") if isinstance(value, Decimal) else str(value)).replace("'", "''") + "'"
    return f"CAST({text} AS DECIMAL({kind.precision},{kind.scale}))" if pa.types.is_decimal(kind) else text


def where(wanted, kind):
    if not wanted:
        return "true"
    return "p IS NULL" if wanted[0] is None else f"p = {literal(wanted[0], kind)}"


def with_pyarrow(table, kind, *wanted):
    import pyarrow.compute as pc

    test = None
    if wanted:
        test = pc.field("p").is_null() if wanted[0] is None else pc.field("p") == pa.scalar(wanted[0], kind)
    return deltalake.DeltaTable(table).to_pyarrow_dataset().to_table(filter=test).to_pylist()


def with_datafusion(table, kind, *wanted):
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(table))
    return pa.table(query.execute(f"SELECT * FROM t WHERE {where(wanted, kind)}").read_all()).to_pylist()


def with_duckdb(table, kind, *wanted):
    if wanted and isinstance(wanted[0], bytes):
        test = f"p = from_hex('{wanted[0].hex()}')"
    else:
        test = where(wanted, kind)
    return pa.table(outside.scan_duckdb(table).filter(test).arrow()).to_pylist()


def with_polars(table, kind, *wanted):
    data = pl.scan_delta(table)
    if wanted:
        data = data.filter(
            pl.col("p").is_null() if wanted[0] is None else pl.col("p") == pl.Series(pa.array(wanted, kind)).item()
        )
    return data.collect().to_arrow().to_pylist()


def same(a, b):
    return a == b or (a != a and b != b)  # noqa: PLR0124


def check(lake):
    for name, (kind, values) in CASES.items():
        rows = list(enumerate([*values, None]))
        for engine in with_pyarrow, with_datafusion, with_duckdb, with_polars:
            # Engines differ on whether NaN equals itself.
            for wanted in [[], *([v] for _, v in rows if v == v)]:  # noqa: PLR0124
                want = [(i, v) for i, v in rows if not wanted or v == wanted[0]]
                try:
                    got = sorted(
                        (row["id"], row["p"]) for row in engine(f"{lake}/{name}", kind, *wanted) if row["text"] == "t"
                    )
                except Exception as error:  # noqa: BLE001
                    print(f"{name} {engine.__name__} {wanted}: {error!s:.200}")
                    break
                if len(got) != len(want) or not all(
                    g[0] == w[0] and same(g[1], w[1]) for g, w in zip(got, want, strict=True)
                ):
                    print(f"{name} {engine.__name__} {wanted}: {got}, want {want}")
                    break


{"create": create, "check": check}[sys.argv[1]](sys.argv[2])

"""foreign_table.py TABLE [append-only]: writes a table whose files differ from Lakeward's in many ways."""

import datetime
import json
import sys
from decimal import Decimal
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq

table = Path(sys.argv[1])


def rows(first, grown):
    inner = [("x", pa.int32())] + ([("later", pa.list_(pa.string()))] if grown else [])
    schema = pa.schema(
        [
            pa.field("id", pa.int64(), nullable=False),
            ("n", pa.int64()),
            ("tiny", pa.int8()),
            ("ratio", pa.float32()),
            ("flag", pa.bool_()),
            ("text", pa.string()),
            ("raw", pa.binary()),
            ("day", pa.date32()),
            ("moment", pa.timestamp("us", tz="UTC")),
            ("price", pa.decimal128(5, 2)),
            ("wide", pa.decimal128(24, 4)),
            ("items", pa.list_(pa.struct(inner))),
            ("counts", pa.map_(pa.string(), pa.int64())),
        ]
        + ([("added", pa.struct([("a", pa.float64())]))] if grown else [])
    )
    full = {
        "n": 300,
        "tiny": -128,
        "ratio": 0.5,
        "flag": True,
        "text": "é",
        "raw": b"\x00\xff",
        "day": datetime.date(1969, 12, 31),
        "moment": datetime.datetime(1969, 12, 31, 23, 59, 59, 999999, tzinfo=datetime.UTC),
        "price": Decimal("-1.25"),
        "wide": Decimal("-12345678901234567890.1234"),
        "items": [{"x": 1, "later": ["a", None]}, None, {"x": None, "later": []}],
        "counts": [("k", 1), ("none", None)],
        "added": {"a": 1.5},
    }
    shapes = [full, {}, {"text": "", "raw": b"", "items": [], "counts": [], "added": {}}]
    return pa.Table.from_pylist([shapes[i % 3] | {"id": first + i} for i in range(300)], schema)


properties = {"delta.appendOnly": "true"} if sys.argv[2:] else None
deltalake.write_deltalake(table, rows(0, False), configuration=properties)
deltalake.write_deltalake(table, rows(1000, True), mode="append", schema_mode="merge")

# As Spark writes them, but in small pages and row groups, and with the columns in another order.
data = rows(2000, False)
path = table / "spark like.parquet"
pq.write_table(
    data.select(data.column_names[::-1]),
    path,
    use_deprecated_int96_timestamps=True,
    store_decimal_as_integer=True,
    store_schema=False,
    data_page_version="2.0",
    data_page_size=64,
    write_batch_size=10,
    row_group_size=70,
)
add = {"path": "spark%20like.parquet", "partitionValues": {}, "size": path.stat().st_size}
add |= {"modificationTime": 0, "dataChange": True}
(table / "_delta_log" / f"{2:020}.json").write_text(json.dumps({"add": add}) + "\n")

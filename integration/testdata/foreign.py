"""foreign.py create|append TABLE...: writes a row with delta-rs, as another program beside Lakeward would."""

import datetime
import decimal
import sys

import deltalake
import pyarrow as pa

schema = pa.schema([pa.field("id", pa.int32(), nullable=False), ("price", pa.decimal128(10, 2)), ("day", pa.date32())])
creating = sys.argv[1] == "create"
row = {"id": 1 if creating else 3, "price": decimal.Decimal("0.10"), "day": datetime.date(2024, 1, 31)}
for table in sys.argv[2:]:
    data = pa.Table.from_pylist([row], schema)
    deltalake.write_deltalake(table, data, mode="error" if creating else "append")

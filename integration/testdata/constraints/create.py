"""Has delta-rs create a table with rules, which it stores in its own spelling."""

import sys

import pyarrow as pa
from deltalake import DeltaTable

schema = pa.schema(
    [
        pa.field("id", pa.int64()),
        pa.field("Name", pa.string()),
        pa.field("price", pa.decimal128(10, 2)),
        pa.field("at", pa.timestamp("us", "UTC")),
        pa.field("s", pa.struct([("x", pa.int32())])),
        pa.field("day", pa.date32(), metadata={"delta.generationExpression": "CAST(at AS DATE)"}),
        pa.field("year", pa.int32(), metadata={"delta.generationExpression": "date_part('year', at)"}),
    ]
)
DeltaTable.create(sys.argv[1], schema).alter.add_constraint(
    {
        "listed": "id IN (1, 2, 3, 4, 5) AND NOT id <=> 4",
        "named": "`Name` <> 'it''s'",
        "priced": "price >= 1.50",
        "recent": "at > '2020-01-01T00:00:00Z' AND day < '2030-01-01'",
        "nested": "s.x IS NULL OR s.x > -1",
    }
)

"""Check that outside readers find in a Parquet file the rows in a JSON file."""

import datetime
import decimal
import json
import math
import struct
import sys
from pathlib import Path
from typing import Any

import duckdb
import polars
import pyarrow
import pyarrow.parquet

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


def canonical(value: Any, kind: Any) -> Any:
    """Return a value as the Go test writes it."""
    if value is None:
        return None
    if pyarrow.types.is_struct(kind):
        return [canonical(value[field.name], field.type) for field in kind]
    if pyarrow.types.is_map(kind):
        pairs = value.items() if isinstance(value, dict) else value
        return [
            item for key, entry in pairs for item in (canonical(key, kind.key_type), canonical(entry, kind.item_type))
        ]
    if pyarrow.types.is_list(kind):
        return [canonical(item, kind.value_type) for item in value]
    if isinstance(value, float):
        return "nan" if math.isnan(value) else struct.pack(">d", value).hex()
    if isinstance(value, str):
        return value.encode().hex()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, decimal.Decimal):
        return int(value.scaleb(kind.scale, decimal.Context(prec=38)))
    if isinstance(value, datetime.datetime):
        return (value - EPOCH) // datetime.timedelta(microseconds=1)
    if isinstance(value, datetime.date):
        return (value - EPOCH.date()).days
    return int(value)


def main(parquet: str, expected: str) -> None:
    want = json.loads(Path(expected).read_text())
    table = pyarrow.parquet.read_table(parquet, page_checksum_verification=True)
    table.validate(full=True)
    tables = {
        "pyarrow": table,
        "duckdb": duckdb.execute("SET TimeZone='UTC'").execute("FROM read_parquet(?)", [parquet]).to_arrow_table(),
        "polars": polars.read_parquet(parquet).to_arrow(),
    }
    for reader, got in tables.items():
        for index, field in enumerate(table.schema):
            values = got[field.name].to_pylist()
            for row, (value, cells) in enumerate(zip(values, want, strict=True)):
                if canonical(value, field.type) != cells[index]:
                    sys.exit(f"{reader}: {field} row {row}: {value!r} != {cells[index]!r}")
    for field in table.schema:
        print(field.type)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""read.py TABLE: prints the kinds of a table's columns and then its rows, as delta-rs reads them, without _meta."""

import base64
import json
import sys

import deltalake


def plain(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


table = deltalake.DeltaTable(sys.argv[1])
types = {field["name"]: field["type"] for field in json.loads(table.schema().to_json())["fields"]}
kinds = {name: kind["type"] if isinstance(kind, dict) else kind for name, kind in types.items()}
for line in kinds, *sorted(table.to_pyarrow_table().to_pylist(), key=lambda row: row["_meta"]["offset"]):
    del line["_meta"]
    print(json.dumps(line, default=plain), flush=True)

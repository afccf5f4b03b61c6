"""read.py COLUMNS TABLE...: prints each table's rows as one JSON array. COLUMNS is a,_meta.b or empty for all."""

import base64
import json
import sys

import outside


def plain(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


for table in sys.argv[2:]:
    _, rows = outside.read(table, sys.argv[1].split(",") if sys.argv[1] else None)
    print(json.dumps(rows, default=plain))

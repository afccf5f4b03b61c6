"""delta_rs_rows.py TABLE...: prints each table's rows as one JSON array, with bytes in hex and a map as its pairs."""

import json
import sys

import outside

for table in sys.argv[1:]:
    rows = outside.read_delta_rs(table, None)
    print(json.dumps(rows, default=lambda value: value.hex() if isinstance(value, bytes) else str(value)))

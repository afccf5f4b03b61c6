"""columns.py TABLE: prints, as delta-rs reads them, each column's name, type and values, a line each."""

import sys

from deltalake import DeltaTable

table = DeltaTable(sys.argv[1]).to_pyarrow_table()
rows = sorted(table.to_pylist(), key=lambda row: row["_meta"]["offset"])
for field in table.schema:
    if field.name != "_meta":
        print(field.name, field.type, *(row[field.name] for row in rows), sep=" | ")

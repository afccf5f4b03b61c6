"""fixture_rows.py LAKE...: prints for each lake a JSON object with the rows that delta-rs finds in each table."""

import json
import pathlib
import sys

from deltalake import DeltaTable


def shown(row):
    if "name" in row:
        return f"{row['id']} {row['name']}"
    return row["_text"] if "_text" in row else row["value"].decode()


def rows(table):
    return sorted(shown(row) for row in DeltaTable(table).to_pyarrow_table().to_pylist())


for lake in sys.argv[1:]:
    print(json.dumps({log.parent.name: rows(log.parent) for log in pathlib.Path(lake).glob("*/_delta_log")}))

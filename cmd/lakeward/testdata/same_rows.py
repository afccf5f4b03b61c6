"""Fails unless each table has the rows of the JSON Lines file that follows it."""

import json
import sys
from datetime import datetime

from deltalake import DeltaTable


def comparable(value):
    """Formats differ in how they say that a value is missing, and in nothing else."""
    if isinstance(value, dict):
        return {k: comparable(v) for k, v in value.items() if v is not None and v != []}
    return type(value), value


for table, path in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    stored = sorted(DeltaTable(table).to_pyarrow_table().to_pylist(), key=lambda row: row["_meta"]["offset"])
    with open(path, encoding="utf-8") as lines:
        for got, line in zip(stored, lines, strict=True):
            del got["_meta"]
            want = json.loads(line)
            if "time" in want:
                want["time"] = datetime.fromisoformat(want["time"])
            assert comparable(got) == comparable(want), f"{table} has {got} for {line}"

"""query.py (ENGINE TABLE SQL)...: prints the rows of each query on the table t, as one JSON array of arrays."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import outside


def delta_rs(table, sql):
    import deltalake
    import pyarrow as pa

    rows = pa.table(deltalake.QueryBuilder().register("t", deltalake.DeltaTable(table)).execute(sql).read_all())
    return [list(row.values()) for row in rows.to_pylist()]


def duckdb(table, sql):
    return outside.scan_duckdb(table).query("t", sql).fetchall()


for at in range(1, len(sys.argv), 3):
    engine, table, sql = sys.argv[at : at + 3]
    print(json.dumps({"delta-rs": delta_rs, "duckdb": duckdb}[engine](table, sql), default=str, separators=(",", ":")))

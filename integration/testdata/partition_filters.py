"""partition_filters.py TABLE: prints the ids that each engine finds in one hour and region, and without an hour."""

import datetime as dt
import sys

import deltalake
import outside
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

table, hour = sys.argv[1], dt.datetime(2024, 1, 31, 23, tzinfo=dt.UTC)
for sql, expression in [
    (
        "sent_at_hour = '2024-01-31T23:00:00Z' AND region = 'eu/west'",
        lambda of: (of("sent_at_hour") == hour) & (of("region") == "eu/west"),
    ),
    ("sent_at_hour IS NULL", lambda of: of("sent_at_hour").is_null()),
]:
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(table))
    for found in [
        deltalake.DeltaTable(table).to_pyarrow_dataset().to_table(filter=expression(pc.field)),
        pa.table(query.execute(f"SELECT id FROM t WHERE {sql}").read_all()),
        pa.table(outside.scan_duckdb(table).filter(sql).arrow()),
        pl.scan_delta(table).filter(expression(pl.col)).collect().to_arrow(),
    ]:
        print(sorted(found["id"].to_pylist()))

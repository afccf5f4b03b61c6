"""filter_meta.py TABLE: prints the n of the rows from offset 1 on, as each engine's own filter finds them."""

import sys

import deltalake
import outside
import polars as pl
import pyarrow.compute as pc

table = sys.argv[1]
for found in (
    deltalake.DeltaTable(table).to_pyarrow_dataset().to_table(filter=pc.field("_meta", "offset") >= 1)["n"].to_pylist(),
    [n for (n,) in outside.scan_duckdb(table).filter("_meta.offset >= 1").select("n").fetchall()],
    pl.scan_delta(table).filter(pl.col("_meta").struct.field("offset") >= 1).collect()["n"].to_list(),
):
    print(sorted(found))

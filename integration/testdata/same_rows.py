"""same_rows.py TABLE TWIN: fails unless each engine reads the same rows in both, and prints how many."""

import sys

import outside

for engine in outside.read_delta_rs, outside.read_duckdb, outside.read_polars:
    rows, twins = (engine(table, None) for table in sys.argv[1:])
    for row, twin in zip(rows, twins, strict=True):
        if row != twin:
            raise SystemExit(f"{engine.__name__} reads {row} and {twin}")
    print(len(rows))

"""count.py TABLE...: prints how many rows and how many different offsets delta-rs reads in each table."""

import json
import sys

import pyarrow
from deltalake import DeltaTable, QueryBuilder

QUERY = "select count(*) as rows, count(distinct _meta['offset']) as offsets from"

engine = QueryBuilder()
for i, table in enumerate(sys.argv[1:]):
    counts = engine.register(f"t{i}", DeltaTable(table)).execute(f"{QUERY} t{i}").read_all()
    print(json.dumps(pyarrow.table(counts).to_pylist()[0]))

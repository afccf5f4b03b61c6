"""read.py TABLE: has delta-rs print each producer's record numbers and lanes, in the order that is promised."""

import json
import sys

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

# The last key puts rows that the promised order leaves tied the wrong way round.
QUERY = """
    select producer, n, _meta['lane'] as lane from t
    order by _meta['ingested_at'], _meta['offset'], n desc
"""

if not DeltaTable.is_deltatable(sys.argv[1]):
    print("{}")
    sys.exit()
rows = pa.table(QueryBuilder().register("t", DeltaTable(sys.argv[1])).execute(QUERY).read_all())
found = {}
for producer, n, lane in zip(*(column.to_pylist() for column in rows.columns), strict=True):
    own = found.setdefault(producer, {"n": [], "lane": []})
    own["n"].append(n)
    own["lane"].append(lane)
print(json.dumps(found))

"""Prints each table's number with its rows' offsets and keys, as delta-rs reads them."""

import sys

from deltalake import DeltaTable

for number, path in enumerate(sys.argv[1:]):
    metas = [row["_meta"] for row in DeltaTable(path).to_pyarrow_table().to_pylist()]
    for meta in sorted(metas, key=lambda meta: meta["offset"]):
        print(number, meta["offset"], meta["key"].decode())

"""Prints a table's count of ids, or -1 if one is doubled, and the best of five times to open it, in ms."""

import sys
import time

from deltalake import DeltaTable

times = []
for _ in range(5):
    start = time.perf_counter()
    table = DeltaTable(sys.argv[1])
    table.file_uris()
    times.append(time.perf_counter() - start)
ids = table.to_pyarrow_table(columns=["id"])["id"]
print(len(ids) if len(ids.unique()) == len(ids) else -1, 1000 * min(times))

"""names.py TABLE...: prints the names that delta-rs finds in each table, a line for each."""

import sys

from deltalake import DeltaTable

for table in sys.argv[1:]:
    print(*sorted(DeltaTable(table).to_pyarrow_table(columns=["name"], engine="datafusion")["name"].to_pylist()))

"""Prints how many different ids delta-rs finds in each version of a table, or "gone"."""

import sys

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

for version in sys.argv[2:]:
    try:
        ids = DeltaTable(sys.argv[1], version=int(version)).to_pyarrow_table(columns=["id"])["id"]
        print(len(ids) if len(ids.unique()) == len(ids) else "doubled")
    except (DeltaError, FileNotFoundError):
        print("gone")

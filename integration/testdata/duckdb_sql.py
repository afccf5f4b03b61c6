"""duckdb_sql.py SQL: runs the statements in an empty database."""

import sys

import duckdb

duckdb.connect(config={"autoinstall_known_extensions": False}).execute(sys.argv[1])

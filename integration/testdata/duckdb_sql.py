"""Runs a file of SQL in DuckDB, and prints the last statement's rows as JSON, with times in RFC 3339."""

import json
import sys
from pathlib import Path

import duckdb
import duckdb_extension_delta

duck = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
(extension,) = Path(duckdb_extension_delta.__file__).parent.rglob("*.duckdb_extension")
duck.load_extension(str(extension))
for row in duck.execute(Path(sys.argv[1]).read_text()).to_arrow_table().to_pylist():
    print(json.dumps(row, default=lambda time: time.isoformat()))

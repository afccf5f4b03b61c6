"""Does the benchmark's work with delta-rs, pyarrow and DuckDB. Each line in is a call, and each line out its answer."""

import json
import sys
import time
from pathlib import Path

import duckdb
import pyarrow.parquet
from deltalake import DeltaTable

database = duckdb.connect()


def weigh(files):
    """Count the rows, those with a rescued value, and the bytes outside the column chunks of _meta."""
    rows = rescued = size = 0
    for file in files:
        footer = pyarrow.parquet.read_metadata(file)
        rows += footer.num_rows
        size += Path(file).stat().st_size
        paths = [footer.schema.column(i).path for i in range(footer.num_columns)]
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for i, path in enumerate(paths):
                if path.startswith("_meta."):
                    size -= group.column(i).total_compressed_size
                elif path == "_rescued":
                    rescued += group.num_rows - group.column(i).statistics.null_count
    return {"Rows": rows, "Rescued": rescued, "Bytes": size}


def weigh_table(table):
    return weigh(DeltaTable(table).file_uris())


def set_property(table, name, value):
    DeltaTable(table).alter.set_table_properties({name: value})


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def convert(rows, parquet, settings):
    """Time DuckDB's conversion alone."""
    for name, value in settings.items():
        database.execute(f"SET {name} = {quoted(value)}")
    source = f"{quoted(rows)}, format = 'newline_delimited'"
    # Like Spark, DuckDB is told the columns, so that it does not pay for finding them.
    described = database.execute(f"DESCRIBE FROM read_json({source})").fetchall()
    columns = ", ".join(f"{quoted(name)}: {quoted(kind)}" for name, kind, *_ in described)
    query = f"FROM read_json({source}, columns = {{{columns}}})"
    start, cpu = time.perf_counter(), time.process_time()
    database.execute(f"COPY ({query}) TO {quoted(parquet)} (FORMAT parquet, COMPRESSION snappy)")
    took = {"Seconds": time.perf_counter() - start, "CPUSeconds": time.process_time() - cpu}
    return took | weigh([parquet])


CALLS = {call.__name__: call for call in (weigh_table, set_property, convert)}

for line in sys.stdin:
    name, *args = json.loads(line)
    try:
        answer = CALLS[name](*args) or {}
    except Exception as error:
        answer = {"Error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)

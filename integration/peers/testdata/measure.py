"""Convert JSON Lines with DuckDB, and weigh its file against a Lakeward table of the same rows."""

import json
import sys
import time
from pathlib import Path

import duckdb
import pyarrow.parquet
from deltalake import DeltaTable


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def convert(rows: str, parquet: str) -> float:
    """Return the CPU seconds that the conversion alone took."""
    with duckdb.connect() as connection:
        connection.execute("SET threads=1")
        before = time.process_time()
        connection.execute(f"COPY (FROM read_json({quoted(rows)})) TO {quoted(parquet)} (FORMAT parquet)")
        return time.process_time() - before


def weigh(files: list[str]) -> tuple[int, int]:
    """Return the rows, and the bytes outside the column chunks of _meta."""
    rows = size = 0
    for file in files:
        footer = pyarrow.parquet.read_metadata(file)
        rows += footer.num_rows
        size += Path(file).stat().st_size
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.path_in_schema.startswith("_meta."):
                    size -= chunk.total_compressed_size
    return rows, size


def main(rows: str, parquet: str, table: str) -> None:
    seconds = convert(rows, parquet)
    duckdb_rows, duckdb_bytes = weigh([parquet])
    table_rows, table_bytes = weigh(DeltaTable(table).file_uris())
    result = {
        "DuckDBCPUSeconds": seconds,
        "DuckDBRows": duckdb_rows,
        "DuckDBBytes": duckdb_bytes,
        "TableRows": table_rows,
        "TableBytes": table_bytes,
    }
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])

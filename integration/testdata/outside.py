"""Reads a table with three outside engines, each sorting in its own way: by _meta, or else by id."""

import json
from pathlib import Path


def read_delta_rs(table, columns):
    import deltalake
    import pyarrow as pa
    import pyarrow.compute as pc

    data = deltalake.DeltaTable(table).to_pyarrow_table()
    if "_meta" in data.column_names:
        keys = pa.table({name: pc.struct_field(data["_meta"], name) for name in ("ingested_at", "offset")})
        data = data.take(pc.sort_indices(keys, [("ingested_at", "ascending"), ("offset", "ascending")]))
    else:
        data = data.sort_by("id")
    if columns:
        data = data.flatten().select(columns).rename_columns([name.split(".")[-1] for name in columns])
    return data.to_pylist()


def scan_duckdb(table):
    import duckdb
    import duckdb_extension_delta

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    (extension,) = Path(duckdb_extension_delta.__file__).parent.rglob("*.duckdb_extension")
    connection.load_extension(str(extension))
    connection.execute("SET TimeZone = 'UTC'")
    return connection.table_function("delta_scan", [table])


def read_duckdb(table, columns):
    data = scan_duckdb(table)
    data = data.order("_meta.ingested_at, _meta.offset" if "_meta" in data.columns else "id")
    if columns:
        data = data.select(", ".join(columns))
    names = data.columns
    return [dict(zip(names, row, strict=True)) for row in data.fetchall()]


def read_polars(table, columns):
    import polars as pl

    data = pl.scan_delta(table)
    if "_meta" in data.collect_schema():
        data = data.sort(*(pl.col("_meta").struct.field(name) for name in ("ingested_at", "offset")), nulls_last=True)
    else:
        data = data.sort("id")
    if columns:
        data = data.unnest("_meta").select(name.split(".")[-1] for name in columns)
    return data.collect().to_dicts()


def read(table, columns=None):
    """Returns the table's schema and its rows, on which all three engines must agree."""
    import deltalake

    rows = read_delta_rs(table, columns)
    for engine in read_duckdb, read_polars:
        other = engine(table, columns)
        if len(other) != len(rows):
            raise SystemExit(f"{table}: delta-rs reads {len(rows)} rows, {engine.__name__} {len(other)}")
        for number, (ours, theirs) in enumerate(zip(rows, other, strict=True)):
            if ours != theirs:
                raise SystemExit(f"{table}: row {number}: delta-rs reads {ours}, {engine.__name__} {theirs}")
    return json.loads(deltalake.DeltaTable(table).schema().to_json()), rows

"""Runs requests against Delta tables with outside engines; prints the answers as JSON.

The argument is a JSON list of requests, each a function's name and its arguments.
"""

import functools
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import (
    CommitProperties,
    DeltaTable,
    QueryBuilder,
    Transaction,
    write_deltalake,
)


def query(path, sql):
    """Returns the first column of a query of the table t, by delta-rs."""
    result = QueryBuilder().register("t", DeltaTable(path)).execute(sql).read_all()
    return pa.table(result).column(0).to_pylist()


def count(path):
    return len(query(path, "select * from t"))


@functools.cache
def duck_connection():
    import duckdb
    from duckdb_extensions import import_extension

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    import_extension("delta", con=connection)
    return connection.execute("load delta")


def duck(path, sql):
    result = duck_connection().execute(f"with t as (from delta_scan('{path}')) {sql}")
    return [row[0] for row in result.fetchall()]


def polars(path, sql):
    import polars as pl

    return pl.SQLContext(t=pl.scan_delta(path)).execute(sql).collect()[:, 0].to_list()


def txn(path, app):
    return DeltaTable(path).transaction_version(app)


def note(path):
    return next(iter(DeltaTable(path).history(1)))["lakewardNotes"]


def append(path, ids, configuration=None):
    write_deltalake(
        path,
        pa.table({"id": pa.array(ids, pa.int64())}),
        mode="append",
        configuration=configuration,
        commit_properties=CommitProperties(app_transactions=[Transaction("delta-rs", ids[-1])]),
    )


def delete(path, predicate):
    DeltaTable(path).delete(predicate)


def checkpoint(path):
    DeltaTable(path).create_checkpoint()


def rows(path):
    """Returns the rows of a checkpoint as pyarrow reads them, less their null fields."""

    def plain(value):
        if pa.types.is_struct(value.type):
            return {name: plain(v) for name, v in value.items() if v.is_valid}
        return value.as_py(maps_as_pydicts="strict")

    return [plain(row) for row in pq.read_table(path).to_struct_array()]


if __name__ == "__main__":
    answers = [globals()[name](*rest) for name, *rest in json.loads(sys.argv[1])]
    print(json.dumps(answers))

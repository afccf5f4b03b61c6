"""stores.py TABLE STEP...: has delta-rs work on a table in an object store, found by the environment.

A step that starts with "late " loads the table, prints "loaded", and waits for another writer's commit before it acts.
"""

import json
import sys
import time

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import CommitFailedError

url = sys.argv[1]


def ids(table, _):
    rows = QueryBuilder().register("t", table).execute("select id from t order by id").read_all()
    print(json.dumps(pa.table(rows)["id"].to_pylist()))


def append(table, numbers):
    rows = [{"id": int(number)} for number in numbers.split(",")]
    write_deltalake(table, pa.Table.from_pylist(rows, schema=pa.schema(table.schema().to_arrow())), mode="append")


def optimize(table, _):
    if table.optimize.compact()["numFilesRemoved"]:
        print("compacted")


def delete(table, numbers):
    print("deleted", table.delete(f"id in ({numbers})")["num_deleted_rows"], "rows")


def vacuum(table, _):
    # This kind deletes only files that the log has removed, so it needs no retention to spare those being written.
    if table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=False):
        print("vacuumed")


STEPS = {step.__name__: step for step in (ids, append, optimize, delete, vacuum)}

for step in sys.argv[2:]:
    name, _, argument = step.removeprefix("late ").partition(":")
    table = DeltaTable(url)
    if step.startswith("late "):
        print("loaded", flush=True)
        while DeltaTable(url).version() == table.version():
            time.sleep(0.05)
    for attempts_left in reversed(range(10)):
        try:
            STEPS[name](table, argument)
            break
        except CommitFailedError as error:
            if not attempts_left:
                raise
            print(name, "lost:", error, file=sys.stderr)
            table = DeltaTable(url)

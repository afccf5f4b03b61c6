"""check.py LAKE: reads what send.py sent with delta-rs, and prints each difference from cases.py."""

import sys
from pathlib import Path

import cases
import deltalake


def read(name):
    data = deltalake.DeltaTable(Path(sys.argv[1]) / name).to_pyarrow_table()
    rows = sorted(data.to_pylist(), key=lambda row: (row["_meta"]["ingested_at"], row["_meta"]["offset"]))
    return data.schema, rows


def expect(what, got, want):
    if got != want:
        print(f"{what}: {got!r}, want {want!r}")


def columns(name, *names):
    return [tuple(row[column] for column in names) for row in read(name)[1]]


for topic in "prefix", "headers":
    schema, (row, tombstone) = read(topic)
    for name, _, _, arrow, value in cases.FIELDS:
        expect(f"{topic}: the type of {name}", str(schema.field(name).type), arrow)
        expect(f"{topic}: {name}", (row[name], tombstone[name]), (value, None))
    expect(f"{topic}: keys", columns(topic, "_key", "_rescued"), [({"id": 7}, None)] * 2)
    expect(f"{topic}: tombstones", (row["_meta"]["tombstone"], tombstone["_meta"]["tombstone"]), (False, True))
    expect(f"{topic}: headers", len(row["_meta"]["headers"] or []), 2 if topic == "headers" else 0)

pairs = [(n, *rest, f"k{n}", None) for n in range(cases.PAIRS) for rest in (("old", None), ("new", 0.5))]
expect("versions: columns", sorted(read("versions")[0].names), ["_key", "_meta", "_rescued", "id", "name", "score"])
expect("versions", columns("versions", "id", "name", "score", "_key", "_rescued"), pairs)
expect("blobs", columns("blobs", "value"), [(b"\x00raw",)])
expect("damaged", columns("damaged", "name"), [("whole",)])
((reason,),) = columns("damaged~rejected", "reason")
expect(reason, 'it ends inside a value, at byte 1 of its data, in "/name"' in reason, True)
print("checked")

"""soak_rows.py LAKE TABLE...: prints each table's name, and "producer,n,state" for each record that delta-rs reads.

Rows come in the order of _meta, and then the rejected records. The state is whole, rescued, rejected or wrong.
"""

import re
import sys
from pathlib import Path

import pyarrow
from deltalake import DeltaTable, QueryBuilder
from pyarrow import csv

ROWS = """
select producer, n, state from (select _meta['ingested_at'] as ingested_at, _meta['offset'] as place, producer, n, case
    when text is null or not starts_with(text, concat('<', producer, ':', n, '> '))
        or not ends_with(text, '.') then 'wrong'
    when price = 1.25 and _rescued is null then 'whole'
    when price is null and _rescued = '{"/price":"1.005"}' then 'rescued'
    else 'wrong' end as state
from t) order by ingested_at, place
"""
NAME = re.compile(rb"<([a-z0-9-]+):(\d+)> ")


def query(table, sql):
    return pyarrow.table(QueryBuilder().register("t", DeltaTable(table)).execute(sql).read_all())


out = sys.stdout.buffer
for name in sys.argv[2:]:
    out.write(f"{name}\n".encode())
    rows = query(Path(sys.argv[1], name), ROWS)
    rows = rows.cast(pyarrow.schema([("producer", "string"), ("n", "int64"), ("state", "string")]))
    csv.write_csv(rows, out, csv.WriteOptions(include_header=False, quoting_style="none"))
    rejected = Path(sys.argv[1], name + "~rejected")
    if DeltaTable.is_deltatable(str(rejected)):
        for value in query(rejected, "select value from t")["value"].to_pylist():
            found = NAME.search(value or b"")
            out.write(b"%s,%s,rejected\n" % (found.groups() if found else (b"unnamed", b"0")))

"""Check a table of one merged file against outside readers, and print the rows of its row groups."""

import json
import sys
from pathlib import Path

import deltalake
import duckdb
import duckdb_extension_delta
import pyarrow
import pyarrow.parquet


def main(path: str) -> None:
    table = deltalake.DeltaTable(path)
    (file,) = table.file_uris()
    rows = pyarrow.parquet.read_table(file, page_checksum_verification=True)
    ids = rows["id"].to_pylist()
    assert ids == list(range(len(ids)))
    assert rows["tags"].to_pylist() == [[["a", None], [], None][i % 3] for i in ids]

    commits = sorted(Path(path, "_delta_log").glob("*.json"))
    actions = [json.loads(line) for commit in commits for line in commit.read_text().splitlines()]
    *parts, merged = [json.loads(action["add"]["stats"]) for action in actions if "add" in action]
    assert merged["numRecords"] == len(ids)
    for kind, merge in (("minValues", min), ("maxValues", max), ("nullCount", sum)):
        assert merged[kind] == {name: merge(part[kind][name] for part in parts) for name in parts[-1][kind]}, kind
    assert merged["maxValues"]["name"] == rows["name"][-1].as_py()
    assert merged["nullCount"]["tags"] == rows["tags"].null_count

    duck = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    (extension,) = Path(duckdb_extension_delta.__file__).parent.rglob("*.duckdb_extension")
    duck.load_extension(str(extension))

    # Each of these skips all row groups but one.
    engine = deltalake.QueryBuilder().register("t", table)
    for i in (0, 7, 1006, 1010, 1018, 2017, 2018, ids[-1]):
        want = [rows["noise"][i].as_py()]
        where = f"id = {i} AND share = -{i}.5"
        found = pyarrow.table(engine.execute(f"SELECT noise FROM t WHERE {where}").read_all())
        assert found["noise"].to_pylist() == want
        scanned = duck.table_function("delta_scan", [path]).filter(where).select("noise")
        assert [row[0] for row in scanned.fetchall()] == want
        assert table.to_pyarrow_table(filters=[("id", "=", i)])["noise"].to_pylist() == want

    footer = pyarrow.parquet.read_metadata(file)
    print([footer.row_group(i).num_rows for i in range(footer.num_row_groups)])


if __name__ == "__main__":
    main(sys.argv[1])

"""verify.py TABLE INPUT [TABLE INPUT]...: looks for every value of a JSON Lines file in a table.

Line n must be row n, and the row must hold nothing else. For each pair it prints how many values it
found in columns and in _rescued, or what it could not find.
"""

import json
import re
import sys
from datetime import datetime
from decimal import Decimal

import outside


class MismatchError(Exception):
    pass


def parse(text):
    return json.loads(text, parse_float=Decimal)


def identical(a, b):
    """Python's == would take true for 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(identical(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(identical, a, b))
    return type(a) is type(b) and a == b


def instant(text):
    whole, fraction, zone = re.fullmatch(r"(.{19})(?:\.(\d+))?(Z|[+-]\d\d:\d\d)", text).groups()
    return datetime.fromisoformat(f"{whole}.{(fraction or '').ljust(6, '0')[:6]}{zone.replace('Z', '+00:00')}")


def holds(kind, stored, sent):
    if stored is None:
        return False
    if kind == "string":
        return stored == sent if isinstance(sent, str) else identical(parse(stored), sent)
    if kind == "boolean":
        return stored is sent
    if kind == "timestamp":
        return isinstance(sent, str) and stored == instant(sent)
    if isinstance(sent, bool) or not isinstance(sent, int | Decimal):
        return False
    # Only a fraction may be rounded; Python compares an int with a float exactly.
    return stored == (float(sent) if kind == "double" and isinstance(sent, Decimal) else sent)


class Checker:
    def __init__(self):
        self.in_columns = self.in_rescued = 0
        self.rescued = {}

    def row(self, schema, row, sent):
        self.rescued = parse(row["_rescued"] or "{}")
        fields = [field for field in schema["fields"] if field["name"] not in ("_meta", "_rescued")]
        self.struct(fields, row, sent, "")
        if self.rescued:
            raise MismatchError(f"_rescued holds what was not sent: {self.rescued}")

    def struct(self, fields, stored, sent, pointer):
        unused = {field["metadata"].get("lakeward.name", field["name"]).lower(): field for field in fields}
        for key, value in sent.items():
            below = pointer + "/" + key.replace("~", "~0").replace("/", "~1")
            field = None if below in self.rescued else unused.pop(key.lower(), None)
            self.value(field and field["type"], field and stored[field["name"]], value, below)
        for field in unused.values():
            if stored[field["name"]] is not None:
                raise MismatchError(f"{pointer}/{field['name']} holds {stored[field['name']]!r}, which was not sent")

    def value(self, kind, stored, sent, pointer):
        shape = kind["type"] if isinstance(kind, dict) else None
        if pointer in self.rescued:
            if stored is not None or not identical(self.rescued.pop(pointer), sent):
                raise MismatchError(f"{pointer}: {sent!r} is not what was rescued")
            self.in_rescued += 1
        elif sent is None and stored is None:
            pass
        elif shape == "struct" and isinstance(sent, dict) and stored is not None:
            self.struct(kind["fields"], stored, sent, pointer)
        elif shape == "array" and isinstance(sent, list) and stored is not None and len(stored) == len(sent):
            for index, element in enumerate(sent):
                self.value(kind["elementType"], stored[index], element, f"{pointer}/{index}")
        elif shape is None and sent is not None and holds(kind, stored, sent):
            self.in_columns += 1
        else:
            raise MismatchError(f"{pointer}: sent {sent!r:.200}, found {stored!r:.200}")


def verify(table, path):
    schema, rows = outside.read(table)
    with open(path, "rb") as lines:
        records = [parse(line) for line in lines]
    if len(rows) != len(records):
        return {"Failure": f"{len(records)} records, but {len(rows)} rows"}
    checker = Checker()
    for number, (row, record) in enumerate(zip(rows, records, strict=True)):
        try:
            checker.row(schema, row, record)
        except MismatchError as mismatch:
            return {"Failure": f"row {number}: {mismatch}"}
    types = {field["name"]: field["type"] for field in schema["fields"]}
    return {
        "InColumns": checker.in_columns,
        "Rescued": checker.in_rescued,
        "Types": {name: kind["type"] if isinstance(kind, dict) else kind for name, kind in types.items()},
    }


for pair in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    print(json.dumps(verify(*pair)))

"""Awkward values, filters on them, and the filters' answers, which Python works out from the values alone.

As a program it creates the empty table TABLE and prints, as JSON, what the test sends and what Spark is asked.

Each column has files of its own, in which all others are null. So filters on different columns can share
one statement, joined by OR, and each still has to find its files by its own bounds.
"""

import datetime as dt
import json
import math
import operator
import struct
import sys
from decimal import Decimal

NAN, INF = math.nan, math.inf
TOP = "\U0010ffff"
A32 = "a" * 32


def local(text):
    return dt.datetime.fromisoformat(text)


def at(text):
    return local(text).replace(tzinfo=dt.timezone.utc)


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


LARGE = Decimal("9999999999999999999999999999.9999999999")
BELOW_LARGE = Decimal("9999999999999999999999999999.9999999998")
# B1: https://github.com/delta-io/delta/issues/7444. B2: https://github.com/delta-io/delta-rs/issues/4659.
B1, B2, BEFORE_1970 = "2024-01-31 10:00:53.080758", "2025-01-31 10:00:00.298677", "1969-12-31 23:59:59.999999"
FIRST, LAST = "0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"

# A column's type, its values file by file, and its filters.
COLUMNS = {
    # B3: https://github.com/delta-io/delta/pull/7101, https://github.com/delta-io/delta-rs/issues/1411.
    "d": (
        "double",
        [[1.0, NAN], [NAN], [1.0, INF], [-INF, 1.0], [-0.0], [0.0, 0.1], [5e-324, 1.7976931348623157e308]],
        [(">", 5.0), ("=", NAN), ("!=", 1.0), ("<", -5.0), (">=", INF), ("=", 0.0), ("<=", -0.0), ("=", 5e-324)],
    ),
    "f": (
        "float",
        [[single(0.1)], [single(0.7), 16777216.0], [NAN, 1.0]],
        [("=", single(0.1)), (">", 2.0), ("<=", single(0.7)), (">=", 16777216.0), ("!=", 1.0)],
    ),
    "finite": ("double", [[0.1, 1 / 3], [-1e300, 2.0**53 + 2]], [("=", 1 / 3), (">=", 2.0**53 + 2)]),
    "s": (
        "string",
        [
            ["a" * 40],
            [A32 + "éé"],
            [A32 + TOP + "z", A32 + "\x7fz"],
            [TOP * 70],
            ["é" * 600 + "z"],
            # UTF-16 sorts these two the other way round.
            ["\uff5e", "\U0001f600" * 33],
            ["", 'q"\n'],
        ],
        [
            ("=", "a" * 40),
            ("=", A32 + "éé"),
            ("=", A32 + TOP + "z"),
            (">", TOP * 69),
            ("=", "é" * 600 + "z"),
            (">=", "\U0001f600" * 33),
            ("<=", ""),
            ("=", "\uff5e"),
        ],
    ),
    "ts": (
        "timestamp",
        [[at(B1)], [at(B2)], [at(BEFORE_1970)], [at(FIRST), at("1500-02-28 12:00:00.000500")], [at(LAST)]],
        [
            ("=", at(B1)),
            ("<=", at(B2)),
            ("=", at(BEFORE_1970)),
            (">", at("2025-01-31 10:00:00.298676")),
            ("<", at("1970-01-01 00:00:00")),
            ("=", at("1500-02-28 12:00:00.000500")),
            (">=", at(LAST)),
            ("<=", at(FIRST)),
        ],
    ),
    "wall": (
        "timestamp_ntz",
        [[local(B1)], [local(BEFORE_1970)]],
        [("=", local(B1)), ("=", local(BEFORE_1970)), (">", local("2024-01-31 10:00:53.080757"))],
    ),
    "day": (
        "date",
        [[dt.date(1, 1, 1), dt.date(1582, 10, 4)], [dt.date(1969, 12, 31), dt.date(9999, 12, 31)]],
        [("=", dt.date(1582, 10, 4)), (">=", dt.date(9999, 12, 31)), ("<=", dt.date(1, 1, 1))],
    ),
    # B4: https://github.com/delta-io/delta-rs/pull/4757.
    "whole": (
        "decimal(18,0)",
        [[Decimal(10**18 - 1)], [Decimal(1 - 10**18)]],
        [("=", Decimal(10**18 - 1)), ("=", Decimal(1 - 10**18)), ("<", Decimal(10**18 - 1))],
    ),
    "large": (
        "decimal(38,10)",
        [[LARGE], [BELOW_LARGE], [LARGE.copy_negate(), Decimal("-0.0000000001")]],
        [("=", LARGE), ("=", BELOW_LARGE), (">", BELOW_LARGE), ("<=", LARGE.copy_negate()), ("<", Decimal(0))],
    ),
    # B5: https://github.com/delta-io/delta-rs/issues/2221.
    "tiny": ("decimal(32,16)", [[Decimal("0E-16")], [Decimal("1E-16")]], [("=", Decimal(0)), (">", Decimal(0))]),
    # B6: https://github.com/trinodb/trino/pull/13404.
    "n": (
        "long",
        [[2**53 + 1], [2**63 - 1], [-(2**63), -(2**53) - 1], [None, 5], [None, None]],
        [("=", 2**53 + 1), (">", 2**53), ("=", 5), (">=", 2**63 - 1), ("<", 0), ("=", -(2**53) - 1), ("IS NOT NULL",)],
    ),
    "nest.deep.x": ("long", [[7, None], [2**53 + 1]], [("=", 7), (">", 2**53), ("IS NOT NULL",)]),
    "nest.y": ("double", [[1.0, NAN]], [(">", 5.0)]),
    **{f"pad{i}": ("long", [], []) for i in range(20)},
    "late": ("long", [[1, 2]], []),
}
# A filter that keeps every file would hide the faults of others in its statement.
ALONE = [("late", "=", 2), ("late", "IS NOT NULL"), ("n", "IS NULL"), ("nest.deep.x", "IS NULL")]
FILTERS = [(column, *test) for column, (_, _, tests) in COLUMNS.items() for test in tests] + ALONE
# Spark answers these from the statistics alone, and must not do so for a column that has a NaN.
EXACT, INEXACT = ["n", "day", "finite"], ["d", "f"]

FILES: list[list[tuple[int, str, object]]] = []
for column, (_, files, _) in COLUMNS.items():
    for values in files:
        FILES.append([(10 * len(FILES) + i, column, value) for i, value in enumerate(values)])
ROWS = [row for rows in FILES for row in rows]

OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
OPERATORS |= {">": operator.gt, ">=": operator.ge}


def sql_order(value):
    """In SQL, NaN equals itself and is above all else."""
    return (1, 0) if value != value else (0, value)


def expected(test, order=sql_order):
    column, word, *operand = test

    def passes(value):
        if not operand:
            return (value is None) == (word == "IS NULL")
        return value is not None and OPERATORS[word](order(value), order(operand[0]))

    return [number for number, name, value in ROWS if passes(value if name == column else None)]


def text(value):
    if isinstance(value, float):
        return json.dumps(value)
    if isinstance(value, dt.datetime):
        return value.isoformat(timespec="microseconds")
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def sql(test, **type_names):
    column, word, *operand = test
    if not operand:
        return f"{column} {word}"
    kind = COLUMNS[column][0]
    return f"{column} {word} CAST('{text(operand[0])}' AS {type_names.get(kind, kind)})"


def record(number, column, value):
    body = "null" if value is None else text(value) if isinstance(value, int | float) else json.dumps(text(value))
    for name in reversed(column.split(".")):
        body = f'{{"{name}":{body}}}'
    return f'{{"id":{number},{body[1:]}'


def statements():
    for turn in range(max(len(tests) for _, _, tests in COLUMNS.values())):
        tests = [(column, *tests[turn]) for column, (_, _, tests) in COLUMNS.items() if turn < len(tests)]
        ids = sorted({number for test in tests for number in expected(test)})
        yield {"where": " OR ".join(map(sql, tests)), "ids": ids, "prunes": True}
    for test in ALONE:
        yield {"where": sql(test), "ids": expected(test), "prunes": False}


def extremes(columns):
    found = {"count(*)": str(len(ROWS))}
    for column in columns:
        values = [value for _, name, value in ROWS if name == column and value is not None]
        found |= {f"{pick.__name__}({column})": str(pick(values, key=sql_order)) for pick in (min, max)}
    return found


def schema():
    def struct_of(**kinds):
        fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in kinds.items()]
        return {"type": "struct", "fields": fields}

    nest = struct_of(deep=struct_of(x="long"), y="double")
    return struct_of(id="long", **{c.split(".")[0]: nest if "." in c else kind for c, (kind, _, _) in COLUMNS.items()})


if __name__ == "__main__":
    import deltalake

    # Version 0 creates the table, so the checkpoint falls on the commit of the last file.
    properties = {"delta.checkpointInterval": str(len(FILES))}
    deltalake.DeltaTable.create(sys.argv[1], deltalake.Schema.from_json(json.dumps(schema())), configuration=properties)
    plan = {
        "files": [[record(*row) for row in rows] for rows in FILES],
        "columns": {number: column for number, column, _ in ROWS},
        "statements": list(statements()),
        "aggregates": {"exact": extremes(EXACT), "inexact": extremes(INEXACT)},
    }
    print(json.dumps(plan))

"""Compares a result with an oracle's rows, which hold exact fractions where it has floats."""

import math
from itertools import groupby


def assert_same_rows(result, expected):
    """The same rows in the same order, in the columns that the oracle has."""
    _compare(result.to_pylist(), expected)


def assert_same_patterns(result, expected):
    """The same, but for the order among ties, which in large results only has to be fixed."""
    rows = result.to_pylist()
    assert list(map(_standing, rows)) == list(map(_standing, expected))
    groups = (sorted(group, key=_items) for _, group in groupby(rows, _standing))
    _compare([row for group in groups for row in group], expected)


def _standing(row):
    if "items" in row:
        return row["count"], len(row["items"])
    return round(float(row["lift"]), 9), row["count"], len(row["antecedent"] + row["consequent"])


def _items(row):
    return row.get("items") or (sorted(row["antecedent"] + row["consequent"]), row["consequent"])


def _compare(rows, expected):
    for number, (row, wanted) in enumerate(zip(rows, expected, strict=False), 1):
        agrees = all(_same(row[name], value) for name, value in wanted.items())
        assert agrees, f"row {number} is {row}, not {wanted}"
    assert len(rows) >= len(expected), f"missing: {expected[len(rows) :][:5]}"
    assert len(rows) <= len(expected), f"surplus: {rows[len(expected) :][:5]}"


def _same(value, wanted):
    if isinstance(value, float) and wanted is not None:
        return math.isclose(value, wanted, rel_tol=1e-9, abs_tol=1e-12)
    return value == wanted

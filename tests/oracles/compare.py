"""Compares a result with an oracle's rows, which hold exact fractions where it has floats."""

import math


def assert_same_rows(result, expected):
    """The same rows in the same order, in the columns that the oracle has."""
    rows = result.to_pylist()
    for number, (row, wanted) in enumerate(zip(rows, expected, strict=False), 1):
        agrees = all(_same(row[name], value) for name, value in wanted.items())
        assert agrees, f"row {number} is {row}, not {wanted}"
    assert len(rows) >= len(expected), f"missing: {expected[len(rows) :][:5]}"
    assert len(rows) <= len(expected), f"surplus: {rows[len(expected) :][:5]}"


def _same(value, wanted):
    if isinstance(value, float) and wanted is not None:
        return math.isclose(value, wanted, rel_tol=1e-9, abs_tol=1e-12)
    return value == wanted

"""Codes must stand for exactly the values of a column, however its rows lie."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from dmql.planner.encoding import encode

_VALUES = {
    "wide": pa.array([n * 2**40 for n in range(-250, 250)]),
    "narrow": pa.array([n * 2**20 for n in range(500)], pa.int32()),
    "real": pa.array([float("nan"), *(n / 3 for n in range(499))]),
    "decimal": pa.array([Decimal(n) / 100 for n in range(500)]),
    "text": pa.array(["", *("x" * (n % 90) + str(n) for n in range(499))]),
}


@pytest.mark.parametrize("values", _VALUES.values(), ids=_VALUES)
@pytest.mark.parametrize("longest_run", [1, 40])
def test_rows_in_runs_get_the_codes_of_their_values(values, longest_run):
    chance = np.random.default_rng(0)
    places = np.repeat(chance.integers(0, 500, 9_000), chance.integers(1, longest_run + 1, 9_000))
    column = values.take(places)
    codes, distinct = encode(pa.chunked_array([column[:2_001], column[2_001:]]))
    assert len(distinct) == len(set(places))
    assert repr(distinct.take(codes).to_pylist()) == repr(column.to_pylist())

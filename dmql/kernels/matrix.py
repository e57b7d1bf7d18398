"""Lays features out as the rows of a matrix."""

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import parallel_map, slices

NUMBER, MISSING = -2, -1
TERM = np.dtype(
    [
        ("feature", np.int64),
        ("code", np.int64),  # NUMBER, MISSING or the category that the term indicates
        ("fill", np.float64),
        ("origin", np.float64),
        ("stretch", np.float64),  # zero for a number that is not compressed
        ("centre", np.float64),
        ("spread", np.float64),
    ]
)

_CELLS_A_CALL = 1 << 21
_ROWS_IN_CACHE = 256


def lay_out(values: Array, terms: Array, *, by_row: bool) -> Array:
    """`values` is by feature and row. The result is by row and term, or else by term and row."""
    count, width = values.shape[1], len(terms)
    out, steps = memory.empty(count * width, np.float64), (width, 1) if by_row else (1, count)
    pieces = slices(count, max(_CELLS_A_CALL // max(width, 1), 1))
    parallel_map(lambda own: _lay_out(values, terms, own.start, own.stop, steps, out), pieces)
    return out.reshape((count, width) if by_row else (width, count))


@kernel
def extent(values: Array) -> tuple[int, float, float]:
    """How many are not NaN, and the least and the greatest of those."""
    count, low, high = 0, np.inf, -np.inf
    for row in range(len(values)):
        value = values[row]
        count += value == value
        low = value if value < low else low
        high = value if value > high else high
    return count, low, high


@kernel
def power_sums(values: Array, origin: float, factor: float) -> tuple[float, float, float]:
    """The sums of the first three powers of `(value - origin) * factor`, without NaN."""
    first = second = third = 0.0
    for row in range(len(values)):
        share = (values[row] - origin) * factor
        if share == share:
            first += share
            second += share * share
            third += share * share * share
    return first, second, third


@kernel
def _lay_out(
    values: Array, terms: Array, start: int, stop: int, steps: tuple[int, int], out: Array
) -> None:
    for first in range(start, stop, _ROWS_IN_CACHE):
        last = min(first + _ROWS_IN_CACHE, stop)
        for column in range(len(terms)):
            term = terms[column]
            feature, code, fill = term["feature"], term["code"], term["fill"]
            origin, stretch = term["origin"], term["stretch"]
            centre, spread = term["centre"], term["spread"]
            for row in range(first, last):
                value = values[feature, row]
                if code == MISSING:
                    value = 1.0 if np.isnan(value) else 0.0
                elif code != NUMBER:
                    value = 1.0 if value == code else 0.0
                elif np.isnan(value):
                    value = fill
                if stretch:
                    value = np.sign(value - origin) * np.log(1 + abs(value - origin) / stretch)
                out[row * steps[0] + column * steps[1]] = (value - centre) / spread

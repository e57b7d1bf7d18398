"""How far rows are from their nearest rows, attribute by attribute.

Positions are an (attributes, rows) array, and a gap between two counts as 1 at most.
"""

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel

_TIE = 1e-9


def contrast_gaps(positions: Array, rows: slice, own: slice, k: int) -> Array:
    """Over some rows of the class `own`: the mean gaps to the k nearest outside it, less inside."""
    size, own_size = positions.shape[1], own.stop - own.start
    distances = memory.empty((rows.stop - rows.start, size), np.float64)
    _measure(positions, rows.start, distances)
    inside = distances[:, own].copy()
    distances[:, own] = np.inf
    totals = np.zeros((2, len(positions)))
    sides = (distances, 0, min(k, size - own_size)), (inside, own.start, min(k, own_size - 1))
    for total, (side, first, count) in zip(totals, sides, strict=True):
        limits = np.partition(side, count - 1)[:, count - 1].copy()
        _add_gaps(positions, rows.start, side, first, limits, count, total)
    return totals[0] - totals[1]


@kernel
def _measure(positions: Array, first_row: int, distances: Array) -> None:
    for at in range(len(distances)):
        line = distances[at]
        for other in range(len(line)):
            line[other] = 0
        for column in range(len(positions)):
            values, value = positions[column], positions[column, first_row + at]
            for other in range(len(line)):
                gap = abs(values[other] - value)
                line[other] += gap if gap < 1 else 1.0
        line[first_row + at] = np.inf


@kernel
def _add_gaps(
    positions: Array,
    first_row: int,
    distances: Array,
    first_other: int,
    limits: Array,
    k: int,
    total: Array,
) -> None:
    """`limits` are the rows' kth least distances. Those that tie for the last places share them."""
    for at in range(len(distances)):
        line, low, high = distances[at], limits[at] - _TIE, limits[at] + _TIE
        nearer = within = 0
        for other in range(len(line)):
            nearer += line[other] < low
            within += line[other] <= high
        for other in range(len(line)):
            if line[other] <= high:
                share = 1.0 if line[other] < low else (k - nearer) / (within - nearer)
                for column in range(len(positions)):
                    values = positions[column]
                    gap = abs(values[first_other + other] - values[first_row + at])
                    total[column] += (gap if gap < 1 else 1.0) * share / k

"""Lowers the count until a search gives enough rows: for LIMIT, and when no support is given."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from dmql.planner.arrays import Array

AUTOMATIC_ROWS = 1000

Probe: TypeAlias = Callable[[int], Array | None]
"""The counts of the rows found at a count, or None as soon as they are far more than wanted."""


def descend(probe: Probe, wanted: int, floor: int, start: int, ceiling: int) -> tuple[int, Array]:
    """A count that gives the wanted rows, or else the lowest that does not overflow; and its rows.

    No pattern has a count above `ceiling`.
    """
    overflowing, enough_at = floor - 1, max(ceiling + 1, floor)
    best = np.zeros(0, np.int64)
    count = min(max(start, floor), ceiling)
    while enough_at - overflowing > 1 and len(best) < wanted:
        counts = probe(count)
        if counts is None:
            overflowing = count
        else:
            enough_at, best = count, counts
        if overflowing >= floor:
            count = (overflowing + enough_at) // 2
        else:
            count = max(floor, enough_at // (2 if 20 * len(best) > wanted else 3))
    return enough_at, best


def lowest_needed(
    probe: Callable[[int], Probe], wanted: int, floor: int, ceiling: int, most_ever: int
) -> int:
    """A count that gives the wanted rows, if any does. `probe` takes the most rows to allow."""
    count, most = ceiling // 2, 4 * wanted + 20_000
    while most < most_ever:
        count, counts = descend(probe(most), wanted, floor, count, ceiling)
        if len(counts) >= wanted or count == floor:
            return count
        most *= 16
    return floor


def automatic_count(probe: Probe, floor: int, ceiling: int, *, is_nested: bool) -> int:
    """A count that gives about a thousand rows.

    `is_nested` says that raising the count only removes rows, which is not so for maximal ones.
    """
    wanted = AUTOMATIC_ROWS if is_nested else AUTOMATIC_ROWS // 2
    count, counts = descend(probe, wanted, floor, ceiling // 2, ceiling)
    if not len(counts):
        return max(floor, count - 1)
    if len(counts) < wanted or not is_nested:
        return count
    cut = max(count, int(np.partition(counts, -wanted)[-wanted]))
    over, under = np.count_nonzero(counts >= cut), np.count_nonzero(counts > cut)
    return cut + 1 if over * under > wanted * wanted else cut

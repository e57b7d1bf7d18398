"""Tries given rules on each period's baskets."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels.layout import Pairs
from dmql.kernels.matching import Demand, count_misses
from dmql.kernels.patterns import Patterns
from dmql.kernels.rules import ANTECEDENT, ITEMSET, as_small_ratio
from dmql.kernels.timeline import arrange
from dmql.planner.arrays import Array
from dmql.planner.baskets import Baskets
from dmql.planner.elements import owners
from dmql.tasks.patterns.search import Found

_BASKETS_PER_WORD = 64


class Bar(NamedTuple):
    """What a rule must reach to hold in a period."""

    support: Fraction
    least_count: int
    confidence: Fraction

    def counts(self, sizes: Array) -> Array:
        """For periods with so many baskets."""
        above, below = self.support.as_integer_ratio()
        shares = -(-sizes.astype(object) * above // below)
        return np.maximum(shares.astype(np.int64), min(self.least_count, 2**31))


def sides_of(found: Found, rules: Array) -> Patterns:
    """Each rule's antecedent and then all its items, in the codes that every search shares."""
    sides = found.patterns.take(rules[:, [ANTECEDENT, ITEMSET]].ravel())
    return sides._replace(items=found.codes[sides.items].astype(np.uint32))


def identities(sides: Patterns) -> pa.Array:
    """Bytes that are equal for equal rules: the items ascend but for where the two rows meet."""
    offsets = sides.offsets[::2] * sides.items.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(sides.items)]
    return pa.Array.from_buffers(pa.large_binary(), sides.size // 2, buffers)


class PeriodBaskets(NamedTuple):
    """Baskets in the order of their periods."""

    pairs: Pairs
    periods: Array
    sizes: Array  # By period.

    def misses(self, sides: Patterns, bar: Bar, allowed: int | None = None) -> Array:
        """In how many periods each rule falls short, counted no further than is allowed."""
        if not sides.size:
            return np.zeros(0, np.int64)
        holders, items, _ = self.pairs
        codes, places = np.unique(sides.items, return_inverse=True)
        numbers = np.full(max(codes[-1], items.max(initial=0)) + 1, len(codes), np.uint32)
        numbers[codes] = np.arange(len(codes))
        # Each period starts a word of the bitsets.
        words = -(-self.sizes // _BASKETS_PER_WORD)
        spare = _BASKETS_PER_WORD * words - self.sizes
        shifts = np.repeat(np.cumsum(spare) - spare, self.sizes).astype(np.uint32)
        demand = Demand(
            np.cumsum(words) - 1,
            bar.counts(self.sizes),
            as_small_ratio(bar.confidence, int(self.sizes.max())),
            len(self.sizes) if allowed is None else allowed,
        )
        return count_misses(
            sides._replace(items=places.astype(np.uint32)),
            np.arange(sides.size, dtype=np.uint32).reshape(-1, 2),
            Pairs(holders + shifts[holders], numbers[items], _BASKETS_PER_WORD * words.sum()),
            len(codes),
            demand,
        )


class Schedule:
    """A partition's baskets, and the period of each."""

    def __init__(self, part: Baskets, periods: Array) -> None:
        self.part, self._periods = part, periods
        self.baskets = np.argsort(periods, kind="stable")
        """In the order of their periods."""
        self.periods = periods[self.baskets]
        self._contents = arrange(part.pairs, np.zeros(len(part.pairs.items), np.int64), [])

    def take(self, baskets: Array) -> PeriodBaskets:
        """They must be in the order of their periods."""
        own = self._contents.take(baskets)
        pairs = Pairs(owners(own.firsts[own.starts]).astype(np.uint32), own.items, own.size)
        return PeriodBaskets(pairs, *np.unique(self._periods[baskets], return_counts=True))

"""Tries given rules on each period's baskets."""

from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels.codes import numbers_of
from dmql.kernels.itemsets.matching import Demand, Trials, count_misses
from dmql.kernels.itemsets.rules import ANTECEDENT, ITEMSET, as_small_ratio
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Patterns
from dmql.kernels.timeline import arrange
from dmql.planner.arrays import Array
from dmql.planner.baskets import Baskets
from dmql.planner.elements import owners
from dmql.tasks.shared.patterns.search import Found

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


class CalendarBaskets(NamedTuple):
    """The baskets of some calendars, one calendar after another and in the order of periods."""

    pairs: Pairs
    starts: Array
    """Each calendar's first period, and then the number of all."""
    periods: Array
    sizes: Array  # By period.

    def totals(self) -> Array:
        """Each calendar's baskets."""
        return np.diff(np.append(0, np.cumsum(self.sizes))[self.starts])

    def misses(
        self, sides: Patterns, calendars: Array, bar: Bar, allowed: Array | None = None
    ) -> Array:
        """In how many of its calendar's periods each rule falls short.

        The rules are in the order of their calendars. Counting stops past what is `allowed` there.
        """
        if not sides.size:
            return np.zeros(0, np.int64)
        holders, items, _ = self.pairs
        is_used = np.zeros(max(sides.items.max(), items.max(initial=0)) + 1, np.bool_)
        is_used[sides.items] = True
        codes = np.flatnonzero(is_used)
        numbers = numbers_of(codes, len(is_used))
        # Each period starts a word of the bitsets.
        words = -(-self.sizes // _BASKETS_PER_WORD)
        spare, ends = _BASKETS_PER_WORD * words - self.sizes, np.cumsum(words)
        shifts = np.repeat(np.cumsum(spare) - spare, self.sizes).astype(np.uint32)
        limits = np.append(0, ends)[self.starts]
        trials = Trials(
            np.arange(sides.size, dtype=np.uint32).reshape(-1, 2),
            limits[calendars],
            limits[calendars + 1],
            (np.diff(self.starts) if allowed is None else allowed)[calendars],
        )
        confidence = as_small_ratio(bar.confidence, int(self.sizes.max()))
        return count_misses(
            sides._replace(items=numbers[sides.items]),
            trials,
            Pairs(holders + shifts[holders], numbers[items], _BASKETS_PER_WORD * words.sum()),
            len(codes),
            Demand(ends - 1, bar.counts(self.sizes), confidence),
        )


class Lasting(NamedTuple):
    """The rules that hold, or may hold, in some calendars, in the order of those."""

    baskets: CalendarBaskets
    first_place: int
    found: Found
    rules: Array
    calendars: Array
    """By rule, counted from `first_place`."""
    misses: Array

    def only(self, kept: Array) -> "Lasting":
        return self._replace(
            rules=self.rules[kept], calendars=self.calendars[kept], misses=self.misses[kept]
        )

    def sides(self) -> Patterns:
        """Each rule's antecedent and then all its items, in the codes that every search shares."""
        sides = self.found.patterns.take(self.rules[:, [ANTECEDENT, ITEMSET]].ravel())
        return sides._replace(items=self.found.codes[sides.items].astype(np.uint32))

    def identities(self) -> list[pa.Array]:
        """By calendar, bytes that are equal for equal rules: the items ascend within each side."""
        sides = self.sides()
        offsets = sides.offsets[::2] * sides.items.itemsize
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(sides.items)]
        rules = pa.Array.from_buffers(pa.large_binary(), len(self.rules), buffers)
        limits = self.calendars.searchsorted(np.arange(len(self.baskets.starts))).tolist()
        return [rules.slice(start, end - start) for start, end in pairwise(limits)]


class Schedule:
    """A partition's baskets, and the period of each."""

    def __init__(self, part: Baskets, periods: Array) -> None:
        self.part, self._periods = part, periods
        self.baskets = np.argsort(periods, kind="stable")
        """In the order of their periods."""
        self.periods, self.sizes = np.unique(periods, return_counts=True)
        self._ends = np.cumsum(self.sizes)
        self._contents = arrange(part.pairs, np.zeros(len(part.pairs.items), np.int64), [])

    def during(self, periods: Array) -> Array:
        """The baskets of the periods at these places, which ascend."""
        sizes = self.sizes[periods]
        shifts = np.repeat(self._ends[periods] - np.cumsum(sizes), sizes)
        return np.asarray(self.baskets[np.arange(len(shifts)) + shifts])

    def take(self, calendars: list[Array]) -> CalendarBaskets:
        """Each one's baskets must be in the order of their periods."""
        baskets, starts = np.concatenate(calendars), np.cumsum([0, *map(len, calendars)])
        own, periods = self._contents.take(baskets), self._periods[baskets]
        is_first = np.ones(len(baskets) + 1, np.bool_)
        is_first[1:-1] = periods[1:] != periods[:-1]
        is_first[starts] = True
        firsts = np.flatnonzero(is_first)
        pairs = Pairs(owners(own.firsts[own.starts]).astype(np.uint32), own.items, own.size)
        return CalendarBaskets(
            pairs, firsts.searchsorted(starts), periods[firsts[:-1]], np.diff(firsts)
        )

    def whole_periods(self, baskets: CalendarBaskets) -> CalendarBaskets | None:
        """All the baskets of these calendars' periods, if FOR has taken only part of any."""
        places = self.periods.searchsorted(baskets.periods)
        if np.array_equal(self.sizes[places], baskets.sizes):
            return None
        return self.take(list(map(self.during, np.split(places, baskets.starts[1:-1]))))

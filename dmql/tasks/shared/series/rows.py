"""Puts points in the order of series and time, with little work for those that come so."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmql.kernels.bags import Bags
from dmql.kernels.series.ranks import ranks_among
from dmql.kernels.sorting import sort_keys
from dmql.kernels.timeline import take
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode, sort_codes


@dataclass(frozen=True)
class Rows:
    codes: Array
    """Of the series."""
    ranks: Array
    """Of the time, among the distinct ones."""
    times: Array
    values: Array

    def take(self, rows: Array) -> "Rows":
        columns = self.times, self.values, self.codes, self.ranks
        times, values, codes, ranks = parallel_map(lambda own: take(own, rows), columns)
        return Rows(codes, ranks, times, values)

    def keeping(self, flags: Array) -> "Rows":
        return self if flags.all() else self.take(np.flatnonzero(flags))

    @cached_property
    def starts(self) -> Array:
        """Each series' first row, and then the number of rows."""
        return _starts(self.codes)

    @cached_property
    def leaps(self) -> Array:
        """The rows that follow one of their series, but not at the next of the distinct times."""
        rows = np.flatnonzero(self.ranks[1:] != self.ranks[:-1] + 1) + 1
        return rows[self.codes[rows] == self.codes[rows - 1]]

    @property
    def is_in_order(self) -> bool:
        """Whether the series ascend, and the times within each."""
        if (self.codes[1:] < self.codes[:-1]).any():
            return False
        return bool((self.ranks[self.leaps] > self.ranks[self.leaps - 1]).all())

    def in_order(self) -> "Rows":
        if self.is_in_order:
            return self
        if (self.ranks[1:] >= self.ranks[:-1]).all():  # As readings come in.
            numbers = np.arange(len(self.codes), dtype=np.uint32)
            return self.take(Bags.of(self.codes, numbers, int(self.codes.max()) + 1).members)
        places = np.multiply(self.codes, int(self.ranks.max()) + 1, dtype=np.uint64)
        places += self.ranks
        return self.take(sort_keys(places))

    def first_repeat(self) -> int | None:
        """A row, of those in order, that has the series and the time of the one before."""
        repeats = self.leaps[self.ranks[self.leaps] == self.ranks[self.leaps - 1]]
        return int(repeats[0]) if len(repeats) else None

    def neighbours(self, distinct: Array) -> tuple[Array, Array]:
        """Pairs of times that follow one another in a series, or else among all.

        Most are neighbours among all times too, and those are listed only once.
        """
        leaps, longest = self.leaps, np.diff(self.starts).max(initial=0)
        if not len(leaps) and (longest == len(distinct) or longest < 2):
            return distinct[:-1], distinct[1:]
        edges = np.sort(np.append(self.starts, leaps))
        opened, closed = (
            np.bincount(self.ranks[rows], minlength=len(distinct))
            for rows in (edges[:-1], edges[1:] - 1)
        )
        is_followed = np.cumsum(opened - closed)[:-1] > 0
        return (
            np.append(distinct[:-1][is_followed], self.times[leaps - 1]),
            np.append(distinct[1:][is_followed], self.times[leaps]),
        )


def ranked(codes: Array, times: Array) -> tuple[Array, Array]:
    """Each time's place among the distinct ones, and those. Often one series has them all."""
    if not len(times):
        return codes, times
    if np.count_nonzero(codes[1:] != codes[:-1]) < len(codes) // 2:
        starts = _starts(codes)
        longest = np.diff(starts).argmax()
        distinct = times[starts[longest] : starts[longest + 1]]
        if _ascends(distinct) and (ranks := ranks_among(distinct, times)) is not None:
            return ranks, distinct
    ranks, values = encode(pa.chunked_array([arrays.to_arrow(times)]))
    [values] = sort_codes(ranks, [values])
    return ranks, arrays.view(values, times.dtype)


def _starts(codes: Array) -> Array:
    changes = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    return np.concatenate([[0], changes, [len(codes)]]) if len(codes) else np.zeros(1, np.int64)


def _ascends(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).all())

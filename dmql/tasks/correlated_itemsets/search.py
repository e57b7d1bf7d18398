"""The level-wise search for minimal correlated sets (Brin, Motwani and Silverstein, 1997).

Items are ranked by how evenly they divide the baskets. The least expected count in a set's table
then falls with its last item's rank and with its length, which bounds the search.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.contrasts.incidence import is_sparse
from dmql.kernels.itemsets.pair_counts import Contents, count_pairs
from dmql.kernels.workers import parallel_map, slices
from dmql.planner.arrays import Array
from dmql.tasks.shared.dependence.counting import Counter
from dmql.tasks.shared.dependence.tests import Bar, likelihood_ratio

MOST_TESTED = 20_000_000
"""Sets of one length."""
LONGEST = 16

_CELLS_A_PIECE = 1 << 18
_ROUNDING = 1 + 1e-12


class Level(NamedTuple):
    """Sets of one length, in the order of their ranks."""

    ranks: Array
    """By set, ascending."""
    counts: Array
    subsets: Array
    """By set and place: the row, a level below, of the set without that place's item."""

    def where(self, flags: Array) -> "Level":
        return Level(*(own[flags] for own in self))


class Tested(NamedTuple):
    sets: Array
    """Their items, ascending."""
    counts: Array
    expected: Array
    chi_squared: Array


def freedom(length: int) -> int:
    """The degrees of freedom of a set's table: its cells, less the total and the items' shares."""
    return (1 << length) - length - 1


class Search:
    def __init__(self, counter: Counter, least_count: int, least_expected: float) -> None:
        self._counter, self._size = counter, counter.pairs.basket_count
        self._contents = Contents.of(counter.pairs, len(counter.codes))
        counts = self._contents.counts
        rarer = np.minimum(counts, self._size - counts)
        order = np.argsort(-rarer, kind="stable")
        self._items = order[((counts >= least_count) & (rarer > 0))[order]]
        self._shares, self._rarer = (own[self._items] / self._size for own in (counts, rarer))
        self._least_share = least_expected / max(self._size, 1) / _ROUNDING
        ranks = np.arange(len(self._items))[:, None]
        nothing = np.zeros((1, 0), np.int64)
        self._levels = [
            Level(nothing, np.array([self._size]), nothing),
            Level(ranks, counts[self._items], np.zeros_like(ranks)),
        ]
        self.tested = 0

    def run(self, longest: int, bar: Callable[[int, int, int], Bar]) -> Iterator[Tested]:
        """`bar` is by length, the number of sets to test, and their degrees of freedom."""
        for length in range(2, longest + 1):
            level = self._candidates(self._levels[-1])
            if not len(level.ranks):
                return
            if length > LONGEST:
                message = f"There are sets of over {LONGEST} items to test."
                raise Error(message, hint="Set max_length, or raise expected.")
            level = level._replace(counts=self._count(level.ranks))
            statistics, ratios = self._statistics(level)
            self.tested += len(statistics)
            least = bar(length, len(statistics), freedom(length))
            is_correlated = (statistics >= least.chi_squared) & (ratios >= least.likelihood_ratio)
            found = level.where(is_correlated)
            expected = self._size * self._shares[found.ranks].prod(axis=1)
            yield Tested(self._sets(found.ranks), found.counts, expected, statistics[is_correlated])
            if length < longest:
                self._levels.append(level.where(~is_correlated))

    def _sets(self, ranks: Array) -> Array:
        return np.sort(self._items[ranks], axis=1)

    def _count(self, ranks: Array) -> Array:
        """Nearly all the sets that sparse baskets have to test are pairs."""
        if ranks.shape[1] > 2 or not is_sparse(
            len(self._items), len(self._counter.pairs.items), self._size
        ):
            return self._counter.count(self._sets(ranks))
        by_item = np.full(len(self._counter.codes) + 1, len(self._items))
        by_item[self._items] = np.arange(len(self._items))
        return count_pairs(self._contents, by_item, ranks)

    def _candidates(self, level: Level) -> Level:
        """Joins the sets that differ in their last item, if no subset was found correlated."""
        width, (size, length) = len(self._items), level.ranks.shape
        keys = level.subsets[:, -1] * width + level.ranks[:, -1]
        needed = self._least_share / self._rarer[level.ranks].prod(axis=1)
        stops = keys.searchsorted(
            level.subsets[:, -1] * width + np.searchsorted(-self._rarer, -needed, "right")
        )
        sizes = (stops - np.arange(size) - 1).clip(0)
        if sizes.sum() > MOST_TESTED:
            message = f"There are more than {MOST_TESTED:,} sets of {length + 1} items to test."
            raise Error(message, hint="Raise support or expected, or set max_length.")
        firsts = np.repeat(np.arange(size), sizes)
        seconds = np.arange(len(firsts)) - np.repeat(sizes.cumsum() - sizes, sizes) + firsts + 1
        subsets = [seconds, firsts]
        if length == 1:
            is_free = ~self._counter.are_bound(self._items[firsts], self._items[seconds])
            subsets = [own[is_free] for own in subsets]
        for place in reversed(range(length - 1)):
            wanted = level.subsets[subsets[-1], place] * width + level.ranks[subsets[-2], -1]
            rows = keys.searchsorted(wanted).clip(max=size - 1)
            is_open = keys[rows] == wanted
            subsets = [own[is_open] for own in (rows, *subsets)]
        ranks = np.column_stack([level.ranks[subsets[-1]], level.ranks[subsets[-2], -1]])
        return Level(ranks, np.zeros(len(ranks), np.int64), np.column_stack(subsets))

    def _statistics(self, level: Level) -> Array:
        """Pearson's, and the likelihood ratio."""

        def of(piece: slice) -> Array:
            own = Level(*(column[piece] for column in level))
            observed, expected = self._cells(own), np.full((1, len(own.ranks)), float(self._size))
            for shares in self._shares[own.ranks].T:
                expected = np.vstack([expected * (1 - shares), expected * shares])
            pearson = ((observed - expected) ** 2 / expected).sum(axis=0)
            return np.array([pearson, likelihood_ratio(observed, expected)])

        size, length = level.ranks.shape
        return np.hstack(parallel_map(of, slices(size, max(_CELLS_A_PIECE >> length, 1))))

    def _cells(self, level: Level) -> Array:
        """By a bit for each place, and then set: the baskets that hold just those of its items."""
        size, length = level.ranks.shape
        levels, everything = [*self._levels, level], (1 << length) - 1
        rows, cells = np.empty((2, everything + 1, size), np.int64)
        rows[everything], cells[everything] = np.arange(size), level.counts
        for mask in reversed(range(everything)):
            place = (~mask & mask + 1).bit_length() - 1  # The first that it lacks.
            rows[mask] = levels[mask.bit_count() + 1].subsets[rows[mask | 1 << place], place]
            cells[mask] = levels[mask.bit_count()].counts[rows[mask]]
        for place in range(length):
            halves = cells.reshape(-1, 2, size << place)
            halves[:, 0] -= halves[:, 1]
        return cells

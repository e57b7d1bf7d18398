"""Finds rules with one absent item, from the baskets that hold each itemset and lack each item."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.itemsets.rules import ANTECEDENT_COUNT, CONSEQUENT_COUNT, COUNT, no_rules
from dmql.kernels.patterns import Patterns
from dmql.kernels.workers import check_stop, slices
from dmql.planner.arrays import Array
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.shared.dependence.counting import Counter
from dmql.tasks.shared.dependence.tests import Bar, likelihood_ratio

MOST_CELLS = 100_000_000
"""Itemsets times items."""

_CELLS_A_PIECE = 1 << 21


class Level(NamedTuple):
    """The itemsets of one length, in ascending order."""

    sets: Array
    counts: Array
    subsets: Array
    """By set and place: the row, a level below, of the set without that place's item."""
    lacking: Array
    """By set and item: the baskets that hold the one and not the other."""


class Rules(NamedTuple):
    """Of one shape. An absent item is its number plus the number of items."""

    antecedents: Array
    consequents: Array
    counts: Array
    """As the measures of associations read them."""

    @staticmethod
    def of(antecedents: Array, consequents: Array, a: Array, b: Array, ab: Array) -> "Rules":
        counts = np.zeros((len(ab), no_rules().shape[1]), no_rules().dtype)
        counts[:, [ANTECEDENT_COUNT, CONSEQUENT_COUNT, COUNT]] = np.column_stack([a, b, ab])
        return Rules(antecedents, consequents, counts)


class Search:
    def __init__(self, counter: Counter, itemsets: Patterns, least: int, may_lack: Array) -> None:
        """Every subset of an itemset is one too. A rule needs `least` baskets, and an absent item
        among those that `may_lack` flags."""
        self._may_lack = may_lack
        self._counter, self._least, self._width = counter, least, len(counter.codes)
        if itemsets.size * self._width > MOST_CELLS:
            message = f"There are more than {MOST_CELLS:,} pairs of an itemset and an absent item."
            raise Error(message, hint="Raise the support, or set max_length.")
        size, lengths = np.array([counter.pairs.basket_count]), np.diff(itemsets.offsets)
        nothing = np.zeros((1, 0), np.int64)
        self._levels = [Level(nothing, size, nothing, self._lacking(nothing, size))]
        for length in range(1, itemsets.longest() + 1):
            own = itemsets.take(np.flatnonzero(lengths == length).astype(np.uint32))
            self._levels.append(self._level(own.items.reshape(-1, length), own.counts))

    def _level(self, sets: Array, counts: Array) -> Level:
        order = np.lexsort(sets.T[::-1])
        sets, counts, below = sets[order].astype(np.int64), counts[order], self._levels[-1].sets
        size, length = sets.shape
        others = np.nonzero(~np.eye(length, dtype=np.bool_))[1]
        subsets = _keys(below).searchsorted(
            _keys(sets[:, others].reshape(size * length, length - 1))
        )
        return Level(sets, counts, subsets.reshape(size, length), self._lacking(sets, counts))

    def _lacking(self, sets: Array, counts: Array) -> Array:
        items, lacking = np.arange(self._width), np.empty((len(sets), self._width), np.uint32)
        for piece in self._pieces(len(sets)):
            own = sets[piece]
            joined = np.column_stack([own.repeat(self._width, axis=0), np.tile(items, len(own))])
            lacking[piece] = counts[piece, None] - self._counter.count(joined).reshape(len(own), -1)
        return lacking

    def _pieces(self, size: int, copies: int = 1) -> list[slice]:
        cells = max(self._width * copies, 1)
        return slices(size if self._width else 0, max(_CELLS_A_PIECE // cells, 1))

    def run(self, bar: Callable[[int, int], Bar]) -> Iterator[Rules]:
        """`bar` is by the items of a rule, and the number of such rules."""
        for length, level in enumerate(self._levels[1:], 1):
            own = bar(length + 1, level.lacking.size * (length + 1))
            for piece in self._pieces(len(level.sets), length):
                check_stop()
                yield from self._rules(length, Level(*(column[piece] for column in level)), own)

    def _rules(self, length: int, level: Level, bar: Bar) -> Iterator[Rules]:
        """Every condition must make the consequent likelier, beside the rule's other conditions."""
        below, singles, width = self._levels[length - 1], self._levels[1], self._width
        is_free = ~self._counter.are_bound(level.sets.T[:, :, None], np.arange(width)).any(axis=0)
        rows, absent = np.nonzero(is_free & self._may_lack & (level.lacking >= self._least))
        both, subsets = level.lacking[rows, absent], level.subsets[rows]
        lacking, counts = below.lacking[subsets.T, absent], below.counts[subsets.T]
        repels = _attract(level.counts[rows], lacking, both, counts, bar)
        if not repels.any():
            return
        sets, kept = level.sets[rows], np.flatnonzero(repels.all(axis=0))
        lacking = self._levels[0].lacking[0, absent[kept]]
        yield Rules.of(
            sets[kept], absent[kept] + width, level.counts[rows[kept]], lacking, both[kept]
        )

        for place, kept in enumerate(map(np.flatnonzero, repels)):
            for other in range(length - 1):
                if not len(kept):
                    break
                left, lacked = subsets[kept, place], absent[kept]
                wider = self._levels[length - 2].lacking[below.subsets[left, other], lacked]
                right = below.lacking[subsets[kept, other + (other >= place)], lacked]
                kept = kept[_attract(below.lacking[left, lacked], right, both[kept], wider, bar)]
            if not len(kept):
                continue
            antecedents = np.column_stack([np.delete(sets[kept], place, 1), absent[kept] + width])
            left, consequents = below.lacking[subsets[kept, place], absent[kept]], sets[kept, place]
            yield Rules.of(antecedents, consequents, left, singles.counts[consequents], both[kept])


def _keys(sets: Array) -> Array:
    """A string for each set, in the sets' own order."""
    padded = np.ones((len(sets), sets.shape[1] + 1), ">u4")
    padded[:, :-1] = sets
    return padded.view(f"S{4 * padded.shape[1]}").reshape(-1)


def _attract(a: Array, b: Array, ab: Array, n: Array, bar: Bar) -> Array:
    """Whether A and B occur together significantly often, among n baskets."""
    counts = Counts(*(own.astype(np.float64) for own in (a, b, ab, n)))
    passes = MEASURES["leverage"].values(counts) > 0
    passes &= MEASURES["chi_squared"].values(counts) >= bar.chi_squared
    if not passes.any():
        return passes
    a, b, ab, n = (own[passes] for own in np.broadcast_arrays(*counts))
    observed = np.array([ab, a - ab, b - ab, n - a - b + ab])
    expected = np.array([a * b, a * (n - b), (n - a) * b, (n - a) * (n - b)]) / n
    passes[passes] = likelihood_ratio(observed, expected) >= bar.likelihood_ratio
    return passes

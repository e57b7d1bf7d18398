"""Contrasts that are sets of items."""

from fractions import Fraction
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.codes import histogram, numbers_of
from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.contrasts.incidence import Incidence, is_sparse
from dmql.kernels.contrasts.search import Shape
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Allowance, Patterns, TooMuchMemoryError
from dmql.planner.arrays import Array, to_arrow, to_numpy
from dmql.planner.options import UNLIMITED
from dmql.planner.vocabulary import Speller, ancestor_lists
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.contrasts.search import Goal, Search
from dmql.tasks.contrasts.significance import log_sets
from dmql.tasks.shared.patterns.search import Constraints

WIDE = 200


class BasketFinder:
    keeps_best = True

    def __init__(
        self,
        pairs: Pairs,
        labels: Array,
        items: pa.Array,
        constraints: Constraints,
        choices: tuple[list[int], int],
    ) -> None:
        """`choices` are those of `log_sets`."""
        self._pairs, self._labels, self._items = pairs, labels, items
        self._constraints, self._choices = constraints, choices
        self._counts = np.zeros(len(items), np.int64)
        if len(pairs.items):
            self._counts += histogram(pairs.items, len(items) + 1)[:-1] * constraints.allowed
        self.longest = min(constraints.max_length, len(items))
        self._is_thin = self._is_sparse(np.flatnonzero(self._counts))
        self.is_wide = len(pairs.items) > WIDE * len(labels)
        self.descent = Fraction(self._is_thin, 8)
        self._codes = np.zeros(0, np.int64)
        self._is_prepared = False

    def log_candidates(self) -> Array:
        return log_sets(*self._choices, self.longest + 1)

    def _is_sparse(self, items: Array) -> bool:
        return is_sparse(len(items), int(self._counts[items].sum()), len(self._labels))

    def find(
        self, classes: dict[int, Criteria], allowance: Allowance, limit: int | None
    ) -> Contrasts:
        frequent = self._frequent({label: own.least_count for label, own in classes.items()})
        if not (self._is_prepared and np.isin(frequent, self._codes).all()):
            is_minimal = any(own.is_minimal for own in classes.values())
            self._prepare(frequent, allowance, is_minimal=is_minimal)
        goals = [
            Goal.of(label, own, self._shape, self._incidence) for label, own in classes.items()
        ]
        return Search(allowance, limit, is_sparse=self._is_thin).run(goals)

    def _frequent(self, floors: dict[int, int]) -> Array:
        """The items that may reach some class's floor. Among sparse ones, it pays to be exact."""
        is_frequent = self._counts >= min(floors.values())
        if self._is_thin:
            items, labels, counts = self._by_class
            least = np.full(self._labels.max() + 1, UNLIMITED)
            least[list(floors)] = list(floors.values())
            reaching = np.bincount(items[counts >= least[labels]], None, len(is_frequent))
            is_frequent &= (reaching > 0) | ~self._is_rare
        return np.flatnonzero(is_frequent)

    @cached_property
    def _is_rare(self) -> Array:
        """By item, whether most words of its bitset would be zero."""
        return self._counts * 64 < len(self._labels)

    @cached_property
    def _by_class(self) -> tuple[Array, Array, Array]:
        """Rare items, classes, and how often each such item occurs in its class."""
        width, (baskets, items, _) = int(self._labels.max()) + 1, self._pairs
        rare = np.flatnonzero(np.append(self._is_rare, False).take(items))
        keys = items[rare].astype(np.int64) * width + self._labels[baskets[rare]]
        keys, counts = np.unique(keys, return_counts=True)
        return keys // width, keys % width, counts

    def _prepare(self, frequent: Array, allowance: Allowance, *, is_minimal: bool) -> None:
        """Items are numbered in ascending order, as results list them."""
        self._codes = frequent[to_numpy(pc.sort_indices(self._items.take(to_arrow(frequent))))]
        is_listed = self._is_sparse(frequent)
        widest = len(self._labels) if is_minimal or not is_listed else int(self._counts.max())
        if len(frequent) * widest / 8 > allowance.memory:
            raise TooMuchMemoryError
        numbers = np.full(len(self._items) + 1, len(frequent), np.int64)
        numbers[self._codes] = np.arange(len(frequent))
        self._incidence = Incidence(
            self._pairs,
            numbers,
            len(frequent),
            self._labels,
            is_listed=is_listed,
            needs_whole=is_minimal,
        )
        self._shape = shape_of(self._constraints, self.longest, self._codes)
        self._is_prepared = True

    def spell(self, patterns: Patterns) -> pa.ChunkedArray:
        speller = Speller(self._items.take(to_arrow(self._codes)))
        return speller.chunked(patterns.offsets, patterns.items)


def shape_of(wanted: Constraints, longest: int, codes: Array) -> Shape:
    """For patterns whose items are places in `codes`."""
    numbers = numbers_of(codes, len(wanted.allowed)).astype(np.int64)
    return Shape(
        min(wanted.min_length, UNLIMITED),
        min(longest, len(codes)),
        np.all([wanted.allowed, *wanted.required], axis=0)[codes],
        *ancestor_lists(wanted.ancestry, numbers, len(codes)),
    )

"""Contrasts that are sets of items."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.codes import histogram
from dmql.kernels.contrasts import Shape
from dmql.kernels.criteria import Criteria
from dmql.kernels.incidence import Incidence, is_sparse
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import Allowance, Patterns, TooMuchMemoryError
from dmql.planner.arrays import Array, to_arrow, to_numpy
from dmql.planner.options import UNLIMITED
from dmql.planner.vocabulary import Speller, ancestor_lists
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.contrasts.search import Goal, Search
from dmql.tasks.contrasts.significance import log_sets
from dmql.tasks.patterns.search import Constraints


class BasketFinder:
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
        self.wants_support = self._is_sparse(np.flatnonzero(self._counts))
        self._prepared_for = UNLIMITED + 1
        self._codes = np.zeros(0, np.int64)

    def log_candidates(self) -> Array:
        return log_sets(*self._choices, self.longest + 1)

    def _is_sparse(self, items: Array) -> bool:
        return is_sparse(len(items), int(self._counts[items].sum()), len(self._labels))

    def find(
        self, classes: dict[int, Criteria], allowance: Allowance, limit: int | None
    ) -> Contrasts:
        floor = min(criteria.least_count for criteria in classes.values())
        if floor < self._prepared_for:
            self._prepare(floor, allowance, is_minimal=any(c.is_minimal for c in classes.values()))
        goals = [
            Goal.of(label, own, self._shape, self._incidence) for label, own in classes.items()
        ]
        return Search(allowance, limit).run(goals)

    def _prepare(self, floor: int, allowance: Allowance, *, is_minimal: bool) -> None:
        """Items are numbered in ascending order, as results list them."""
        frequent, wanted = np.flatnonzero(self._counts >= floor), self._constraints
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
        self._shape = Shape(
            min(wanted.min_length, UNLIMITED),
            min(self.longest, len(frequent)),
            np.all([wanted.allowed, *wanted.required], axis=0)[self._codes],
            *ancestor_lists(wanted.ancestry, numbers, len(frequent)),
        )
        self._prepared_for = int(self._counts.max(where=self._counts < floor, initial=0)) + 1

    def spell(self, patterns: Patterns) -> pa.ChunkedArray:
        speller = Speller(self._items.take(to_arrow(self._codes)))
        return speller.chunked(patterns.offsets, patterns.items)

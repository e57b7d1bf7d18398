"""Contrasts as a search finds them, and what the miner asks of a search."""

from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.patterns import Allowance, Patterns, no_patterns
from dmql.kernels.sequences.searches import compare
from dmql.kernels.sorting import order_by
from dmql.planner.arrays import Array


class Contrasts(NamedTuple):
    patterns: Patterns
    """Their counts are within their classes."""
    others: Array
    classes: Array
    differences: Array

    @staticmethod
    def of(patterns: Patterns, others: Array, label: int, criteria: Criteria) -> "Contrasts":
        scores = patterns.counts * criteria.other - others * criteria.own
        classes = np.full(patterns.size, label)
        return Contrasts(patterns, others, classes, scores / (criteria.own * criteria.other))

    @staticmethod
    def joined(parts: list["Contrasts"]) -> "Contrasts":
        if not parts:
            return Contrasts(
                no_patterns(), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
            )
        lengths = np.concatenate([[0], *(np.diff(part.patterns.offsets) for part in parts)])
        cells = (np.concatenate([part.patterns[field] for part in parts]) for field in (1, 2))
        columns = (np.concatenate([part[field] for part in parts]) for field in (1, 2, 3))
        return Contrasts(Patterns(np.cumsum(lengths), *cells), *columns)

    def best(self, limit: int | None) -> "Contrasts":
        """By falling difference, rising length, class, and then items."""
        offsets, items, _ = self.patterns
        lengths = np.diff(offsets)
        places = range(self.patterns.longest())
        padded = (items[offsets[:-1] + np.minimum(place, lengths - 1)] for place in places)
        falling = np.unique(-self.differences, return_inverse=True)[1]
        order = order_by([falling, lengths, self.classes, *padded])[:limit]
        return self.take(order)

    def take(self, rows: Array) -> "Contrasts":
        return Contrasts(self.patterns.take(rows), *(column[rows] for column in self[1:]))

    def where(self, flags: Array) -> "Contrasts":
        return self.take(np.flatnonzero(flags).astype(np.uint32))

    def minimal(self, *, is_contiguous: bool = False) -> "Contrasts":
        """Those that contain no other of their class."""
        parts = [self.where(self.classes == label) for label in np.unique(self.classes)]
        return Contrasts.joined([own.where(own._are_minimal(is_contiguous)) for own in parts])

    def _are_minimal(self, is_contiguous: bool) -> Array:
        flags = np.ones(self.patterns.size, np.bool_)
        compare(
            self.patterns,
            self.patterns,
            lambda _, wholes: flags.put(wholes, False),
            is_contiguous=is_contiguous,
        )
        return flags


class Finder(Protocol):
    """Searches one partition."""

    longest: int
    descent: Fraction
    """The factor by which to lower the support until the best are found; 0 to need none."""
    is_wide: bool
    """Whether a basket has too many items to explore patterns of every length."""
    keeps_best: bool
    """Whether it drops all but the best as it goes."""

    def log_candidates(self) -> Array:
        """By length, up to one past the longest."""

    def find(
        self, classes: dict[int, Criteria], allowance: Allowance, limit: int | None
    ) -> Contrasts:
        """In any order. With a `limit`, any others may come with the best."""

    def spell(self, patterns: Patterns) -> pa.ChunkedArray: ...

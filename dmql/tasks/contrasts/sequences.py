"""Contrasts that are sequences: distinguishing subsequences (Ji, Bailey and Dong, 2005)."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa

from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.patterns import Allowance, Patterns
from dmql.kernels.timeline import Timeline
from dmql.planner.arrays import Array
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.sequences.options import Timing
from dmql.tasks.sequences.search import SequenceSearch, loosened
from dmql.tasks.shared.patterns.search import Constraints


class SequenceFinder:
    descent, is_wide, keeps_best = Fraction(2, 3), False, False

    def __init__(
        self, timeline: Timeline, labels: Array, timing: Timing, constraints: Constraints
    ) -> None:
        self._labels, self._wanted = labels, constraints
        self._whole = SequenceSearch(timeline, timing, constraints, 1)
        self.longest = min(constraints.max_length, self._whole.course.longest())
        self._latest: dict[int, SequenceSearch] = {}

    def log_candidates(self) -> Array:
        return log_sequences(self._whole, self.longest)

    def find(
        self, classes: dict[int, Criteria], allowance: Allowance, limit: int | None
    ) -> Contrasts:
        return Contrasts.joined(
            [self._find(label, own, allowance) for label, own in classes.items()]
        )

    def _search(self, label: int) -> SequenceSearch:
        """With the class's sequences first. Only the last two are kept, since each is a copy."""
        if label not in self._latest:
            whole, order = self._whole, np.argsort(self._labels != label, kind="stable")
            self._latest = dict(list(self._latest.items())[-1:])
            self._latest[label] = SequenceSearch(
                whole.timeline.take(order), whole.timing, self._wanted, 1
            )
        return self._latest[label]

    def _find(self, label: int, criteria: Criteria, allowance: Allowance) -> Contrasts:
        search = self._search(label)
        wanted = loosened(self._wanted, self.longest) if criteria.is_minimal else self._wanted
        trie = search.run_timed(criteria.least_count, allowance, wanted, criteria)
        rows = trie.wanted()
        others = trie.nodes["other"][rows].astype(np.int64)
        found = Contrasts.of(trie.patterns(rows), others, label, criteria)
        # The search has stopped at each contrast, so no prefix qualifies.
        return only_minimal(found, search) if criteria.is_minimal else found

    def spell(self, patterns: Patterns) -> pa.ChunkedArray:
        return self._whole.speller.chunked(patterns.offsets, patterns.items)


def only_minimal(found: Contrasts, search: SequenceSearch) -> Contrasts:
    found = found.minimal(is_contiguous=search.timing.is_contiguous)
    return found.where(search.fits(found.patterns, search.constraints))


def log_sequences(whole: SequenceSearch, longest: int) -> Array:
    """A step is any item, in either of two ways if elements can have several."""
    can_join = not whole.is_simple() or "window" in whole.timing.durations
    lengths = np.arange(longest + 2)
    return (
        lengths * math.log(max(len(whole.codes), 1))
        + (lengths - 1).clip(0) * math.log(2) * can_join
    )

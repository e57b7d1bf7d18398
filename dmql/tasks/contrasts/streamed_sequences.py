"""Contrasts among sequences that lie in chunks: a class's frequent ones, counted in the rest."""

from contextlib import closing
from fractions import Fraction

import numpy as np
import pyarrow as pa

from dmql.kernels.contrasts.criteria import Criteria, flag_qualifying
from dmql.kernels.patterns import Allowance, Patterns
from dmql.kernels.sequences.course import JOINS
from dmql.planner.arrays import Array
from dmql.planner.classed import Classed
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.contrasts.sequences import log_sequences, only_minimal
from dmql.tasks.sequences.options import Timing
from dmql.tasks.sequences.search import loosened
from dmql.tasks.sequences.streamed import StreamedSearch
from dmql.tasks.shared.patterns.search import Constraints


class StreamedSequenceFinder:
    descent, is_wide, keeps_best = Fraction(2, 3), False, False

    def __init__(self, part: Classed, timing: Timing, constraints: Constraints) -> None:
        self._part, self._timing, self._wanted = part, timing, constraints
        self._whole = StreamedSearch(part.whole, timing, constraints, 1, will_mine=False)
        self.longest = min(constraints.max_length, self._whole.longest())

    def log_candidates(self) -> Array:
        return log_sequences(self._whole, self.longest)

    def find(
        self, classes: dict[int, Criteria], allowance: Allowance, limit: int | None
    ) -> Contrasts:
        return Contrasts.joined([self._find(*own, allowance) for own in classes.items()])

    def _find(self, label: int, criteria: Criteria, allowance: Allowance) -> Contrasts:
        patterns = self._frequent(label, criteria, allowance.bytes_per_item)
        others = self._whole.count_holders(patterns) - patterns.counts
        flags = np.zeros(patterns.size, np.bool_)
        flag_qualifying(criteria, patterns.counts, others, np.diff(patterns.offsets), flags)
        found = Contrasts.of(patterns, others, label, criteria).where(flags)
        found = only_minimal(found, self._whole) if criteria.is_minimal else found
        allowance.spend(found.patterns.size, len(found.patterns.items))
        return found

    def _frequent(self, label: int, criteria: Criteria, bytes_per_item: float) -> Patterns:
        """With their items numbered as in the whole."""
        part, count = self._part.classes[label], criteria.least_count
        wanted = loosened(self._wanted, self.longest) if criteria.is_minimal else self._wanted
        with closing(StreamedSearch(part, self._timing, self._wanted, count)) as search:
            trie, rows = search.run(
                count, Allowance(2**62, part.budget.most, bytes_per_item), wanted
            )
        offsets, items, counts = trie.patterns(rows)
        order = np.argsort(self._whole.codes)
        numbers = order[np.searchsorted(self._whole.codes, search.codes, sorter=order)]
        joins = items & np.uint32(JOINS)
        return Patterns(offsets, numbers.astype(np.uint32)[items - joins] | joins, counts)

    def spell(self, patterns: Patterns) -> pa.ChunkedArray:
        return self._whole.speller.chunked(patterns.offsets, patterns.items)

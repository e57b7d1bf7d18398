"""Mines one partition's itemsets at any count, for as many counts as it takes to choose one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.codes import numbers_of
from dmql.kernels.itemsets.condense import without_supersets
from dmql.kernels.itemsets.families import with_all_ties_ordered, write_out
from dmql.kernels.itemsets.state import Goal
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import ALL, CLOSED, Allowance, Patterns, no_patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED
from dmql.planner.vocabulary import ancestor_lists
from dmql.tasks.shared.patterns.stores import HeldStore, Store

FEWEST_PAIRS = 100_000
_SLOW_COUNT = 20_000


@dataclass(frozen=True)
class Constraints:
    """The arrays flag items, by code."""

    kind: int
    min_length: int
    max_length: int
    allowed: Array
    required: tuple[Array, ...]
    """A pattern needs an item from each."""
    ancestry: Array
    """Rows of an item and an ancestor, which no pattern may hold together."""
    shorter_first: bool = False
    may_repeat: bool = True
    """Whether a sequence may hold an item twice."""


class Found(NamedTuple):
    """Patterns over a short list of items, which is in ascending order."""

    patterns: Patterns
    codes: Array
    items: pa.Array
    has_all_subsets: bool

    def recode(self, pairs: Pairs, code_count: int) -> Pairs:
        """The pairs with items numbered as in the patterns, and any other item after those."""
        return pairs._replace(items=self.numbers(code_count)[pairs.items])

    def numbers(self, code_count: int) -> Array:
        return numbers_of(self.codes, code_count)


class _Prepared(NamedTuple):
    floor: int
    ranked: Array  # Codes, by rank.
    names: Array  # Each rank's place in ascending order.
    codes: Array
    items: pa.Array
    ancestor_starts: Array
    ancestors: Array


class Search:
    def __init__(
        self,
        baskets: Pairs | Store,
        items: pa.Array,
        constraints: Constraints,
        own_counts: Array | None,
    ) -> None:
        """`own_counts` gives each item's own threshold, or zero."""
        self.store = HeldStore(baskets) if isinstance(baskets, Pairs) else baskets
        self.items, self.constraints, self._own_counts = items, constraints, own_counts
        self.counts = self.store.item_counts(len(items)) * constraints.allowed
        """By item: at least the number of baskets that hold it, since repeats count here."""
        self.ceiling = min(int(self.counts.max(initial=0)), self.store.size)
        self.will_descend = False
        self.may_use_up_pairs = False
        """Set where the pairs are not read again, and no lower count will be asked for."""
        self._prepared: _Prepared | None = None

    def few(self, count: int) -> int:
        """So many patterns take little time to sort, beside reading the baskets or searching."""
        pairs = int(self.counts.sum())
        return (UNLIMITED if count >= _SLOW_COUNT else pairs // 20) if pairs >= FEWEST_PAIRS else 0

    def run(self, count: int, allowance: Allowance, max_length: int = UNLIMITED) -> Found:
        wanted = replace(self.constraints, max_length=min(self.constraints.max_length, max_length))
        if wanted.kind == ALL or not len(wanted.ancestry):
            return self._run(count, allowance, wanted)
        everything = replace(
            wanted, kind=ALL, min_length=1, max_length=wanted.max_length + 1, required=()
        )
        found = self._run(count, allowance, everything)
        if not (patterns := found.patterns).size:
            return found
        kept = without_supersets(patterns, len(found.items), of_equal_count=wanted.kind == CLOSED)
        lengths = np.diff(patterns.offsets)
        kept &= (lengths >= wanted.min_length) & (lengths <= wanted.max_length)
        for flags in wanted.required:
            kept &= np.logical_or.reduceat(
                flags[found.codes][patterns.items], patterns.offsets[:-1]
            )
        return found._replace(patterns=patterns.take(np.flatnonzero(kept).astype(np.uint32)))

    def total_for(self, found: Found, rows: Array) -> int | Array:
        """How many baskets these rows of what was found were sought among."""
        return self.store.size

    def count_holders(self, patterns: Patterns, found: Found) -> Array:
        """Of further patterns over the items that were found."""
        return self.store.count_holders(patterns, found.numbers(len(self.items)), len(found.items))

    def _run(self, count: int, allowance: Allowance, wanted: Constraints) -> Found:
        thresholds = np.full(len(self.items), min(count, UNLIMITED), np.int64)
        if self._own_counts is not None:
            thresholds = np.where(self._own_counts > 0, self._own_counts, thresholds)
        floor = int(thresholds.min(where=self.counts > 0, initial=UNLIMITED))
        if floor > self.ceiling:
            return Found(no_patterns(), np.zeros(0, np.int64), self.items[:0], True)
        prepared = self._prepare(floor)
        thresholds = thresholds[prepared.ranked]
        tags = np.zeros(len(prepared.ranked), np.int64)
        for index, flags in enumerate(wanted.required):
            tags |= flags[prepared.ranked].astype(np.int64) << index
        is_selective = bool(wanted.required) or self._own_counts is not None
        goal = Goal(
            kind=wanted.kind,
            min_length=min(wanted.min_length, UNLIMITED),
            max_length=min(wanted.max_length, UNLIMITED),
            thresholds=thresholds,
            floor=floor,
            tags=tags,
            required_tags=(1 << len(wanted.required)) - 1,
            priorities=(tags == 0) * 2**62 + ((thresholds - floor).clip(max=2**29) << 32),
            selective=is_selective,
            ancestor_starts=prepared.ancestor_starts,
            ancestors=prepared.ancestors,
        )
        patterns = write_out(
            self.store.mine(goal, allowance),
            prepared.names,
            (goal.min_length, goal.max_length),
            shorter_first=wanted.shorter_first,
        )
        if patterns.size <= self.few(floor):
            patterns = with_all_ties_ordered(patterns)
        return Found(patterns, prepared.codes, prepared.items, not is_selective)

    def _prepare(self, floor: int) -> _Prepared:
        if self._prepared is None or floor < self._prepared.floor:
            self._prepared = None
            floor = max(1, floor // 8) if self.will_descend else floor
            frequent = np.flatnonzero(self.counts >= floor)
            items = self.items.take(arrays.to_arrow(frequent))
            ascending = pc.sort_indices(items)
            codes = frequent[arrays.to_numpy(ascending)]
            # Codes depend on the order of the rows, so they must not settle ties.
            names = np.argsort(-self.counts[codes], kind="stable")
            ranked = codes[names]
            ranks = numbers_of(ranked, len(self.items))
            self.store.arrange(ranks, self.counts[ranked], use_up=self.may_use_up_pairs)
            ancestors = ancestor_lists(self.constraints.ancestry, ranks, len(ranked))
            # Lower floors change nothing until they reach the next item.
            floor = int(self.counts.max(where=self.counts < floor, initial=0)) + 1
            self._prepared = _Prepared(
                floor,
                ranked,
                names,
                codes,
                items.take(ascending),
                *ancestors,
            )
        return self._prepared

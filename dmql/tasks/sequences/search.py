"""Mines one partition's sequences at any count, for as many counts as it takes to choose one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from dmql.kernels.codes import histogram
from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.layout import Pairs
from dmql.kernels.patterns import ALL, MAXIMAL, Allowance, Patterns
from dmql.kernels.sequences import searches
from dmql.kernels.sequences.course import JOINS, Course
from dmql.kernels.sequences.streams import Root
from dmql.kernels.sequences.timed import Index
from dmql.kernels.sequences.trail import Goal
from dmql.kernels.sequences.trie import Trie
from dmql.kernels.timeline import Timeline
from dmql.planner.arrays import Array, to_arrow, to_numpy
from dmql.planner.options import UNLIMITED
from dmql.planner.vocabulary import ancestor_lists
from dmql.tasks.sequences.options import Timing
from dmql.tasks.sequences.spelling import SequenceSpeller
from dmql.tasks.shared.patterns.search import Constraints
from dmql.tasks.shared.patterns.stores import HeldStore, Store


class Found(NamedTuple):
    trie: Trie
    rows: Array
    """The nodes that are results."""

    @property
    def counts(self) -> Array:
        return self.trie.nodes["count"][self.rows].astype(np.int64)


def without(timeline: Timeline, allowed: Array) -> Timeline:
    """An excluded item leaves no gap."""
    return timeline if allowed.all() else timeline.keeping(allowed[timeline.items])


def has_any(patterns: Patterns, flags: Array) -> Array:
    """Flags the patterns that have a flagged item."""
    if not patterns.size:
        return np.zeros(0, np.bool_)
    return np.logical_or.reduceat(
        flags[patterns.items & np.uint32(JOINS - 1)], patterns.offsets[:-1]
    )


class SequenceSearch:
    def __init__(
        self,
        timeline: Timeline,
        timing: Timing,
        constraints: Constraints,
        floor: int,
        *,
        counts_matches: bool = False,
    ) -> None:
        """No count below `floor` will be asked for. With `counts_matches`, repeats count too."""
        self.timeline = timeline = without(timeline, constraints.allowed)
        self.timing, self.constraints, self._counts_matches = timing, constraints, counts_matches
        size = len(timing.data.vocabulary)
        counts = histogram(timeline.items, size) if len(timeline.items) else np.zeros(0, int)
        numbers = self._number(counts, floor, UNLIMITED if counts_matches else timeline.size)
        self.course = Course.of(timeline, numbers, len(self.codes))
        self._is_untimed = not timing.is_limiting and not counts_matches
        self._root: Root | None = None
        self._index: Index | None = None

    def _number(self, counts: Array, floor: int, total: int) -> Array:
        """By code, the numbers of the items that may be frequent. The others come after those."""
        items = self.timing.data.vocabulary.items
        frequent = np.flatnonzero(counts >= min(floor, UNLIMITED))
        self.codes = frequent[to_numpy(pc.sort_indices(items.take(to_arrow(frequent))))]
        """By number. Items are numbered in ascending order, as results list them."""
        self.speller = SequenceSpeller(items.take(to_arrow(self.codes)))
        numbers = np.full(len(items) + 1, len(frequent), np.int64)
        numbers[self.codes] = np.arange(len(frequent))
        self.ceiling = min(int(counts.max(initial=0)), total)
        self._ancestors = ancestor_lists(self.constraints.ancestry, numbers, len(frequent))
        return numbers

    def longest(self) -> int:
        return self.course.longest()

    def is_simple(self) -> bool:
        """Whether no element has several items."""
        return self.course.is_simple

    def holders(self, patterns: Patterns, allowance: Allowance) -> Store:
        """Each sequence as a basket of the patterns that it holds."""
        allowance.copy().spend(0, 4 * int(patterns.counts.sum()))
        held, holders = searches.all_holders(
            patterns, self.course, self.timing.limits(self.timeline)
        )
        return HeldStore(
            Pairs(holders.astype(np.uint32), held.astype(np.uint32), self.timeline.size)
        )

    def run(self, count: int, allowance: Allowance, wanted: Constraints | None = None) -> Found:
        wanted = wanted or self.constraints
        if count > self.ceiling or not len(self.codes):
            trie = Trie.of([])
        elif self._is_untimed and (wanted.kind == ALL or wanted.may_repeat):
            self._root = self._root or Root.of(self.course)
            trie = searches.mine_untimed(
                self.course, self._root, self._goal(count, wanted), allowance
            )
        elif wanted.kind == ALL:
            trie = self.run_timed(count, allowance, wanted)
        else:
            candidates = replace(loosened(wanted), kind=wanted.kind)
            return self._condensed(self.run_timed(count, allowance, candidates), wanted)
        return Found(trie, trie.wanted())

    def run_timed(
        self,
        count: int,
        allowance: Allowance,
        wanted: Constraints,
        criteria: Criteria | None = None,
    ) -> Trie:
        if self._index is None:
            limits = self.timing.limits(self.timeline)
            self._index = Index.of(self.course, limits, counts_matches=self._counts_matches)
        return searches.mine_timed(
            self.course, self._index, self._goal(count, wanted), allowance, criteria
        )

    def _goal(self, count: int, wanted: Constraints) -> Goal:
        shortest, longest = (min(own, UNLIMITED) for own in (wanted.min_length, wanted.max_length))
        tags = self._tags(wanted)
        return Goal(
            wanted.kind, count, shortest, longest, tags, *self._ancestors, wanted.may_repeat
        )

    def _tags(self, wanted: Constraints) -> Array:
        return np.all([wanted.allowed, *wanted.required], axis=0)[self.codes]

    def _condensed(self, trie: Trie, wanted: Constraints) -> Found:
        """Under limits, an item that fits in need not give a pattern, so patterns are compared."""
        counts = trie.nodes["count"] * (wanted.kind != MAXIMAL)
        is_kept = np.ones(len(counts) + 1, np.bool_)  # With a last for "no node".
        for parts in (trie.parents, trie.rests()):
            is_kept[parts[counts[parts] == counts]] = False
        rows = np.flatnonzero(is_kept[:-1])
        patterns = trie.patterns(rows)

        def drop(parts: Array, wholes: Array) -> None:
            is_kept[rows[parts[counts[rows[parts]] == counts[rows[wholes]]]]] = False

        searches.compare(patterns, patterns, drop, is_contiguous=self.timing.is_contiguous)
        return Found(trie, rows[is_kept[rows] & self.fits(patterns, wanted)].astype(np.uint32))

    def fits(self, patterns: Patterns, wanted: Constraints) -> Array:
        """Flags those that have the wanted lengths and items."""
        lengths = np.diff(patterns.offsets)
        has_length = (lengths >= wanted.min_length) & (lengths <= wanted.max_length)
        return has_length & has_any(patterns, self._tags(wanted))


def loosened(wanted: Constraints, max_length: int = UNLIMITED) -> Constraints:
    return replace(wanted, kind=ALL, min_length=1, max_length=max_length, required=())

"""Runs the search for each class on all threads, raising the bar as the best patterns come in."""

import math
from threading import Lock
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.contrasts import search as kernel
from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.contrasts.incidence import Bitsets, Incidence
from dmql.kernels.patterns import Allowance, Patterns, TooManyPatternsError
from dmql.kernels.workers import Units, check_stop, parallel_map, thread_count
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED
from dmql.tasks.contrasts.found import Contrasts

_WORDS_WORTH_THREADS = 1 << 24
_FIRST_DEPTH = 8
_TIES_KEPT = 256


class Goal(NamedTuple):
    """One class's search."""

    label: int
    criteria: Criteria
    shape: kernel.Shape
    incidence: Incidence
    bitsets: Bitsets
    nodes: Array
    """The most telling items come first, so that the bar rises early. Of lists the rarest do, so
    that the widest bitsets are made for the fewest items."""
    units: int
    """Patterns start with one of the first so many nodes."""

    @staticmethod
    def of(label: int, criteria: Criteria, shape: kernel.Shape, incidence: Incidence) -> "Goal":
        bitsets = incidence.whole(label)
        walk = kernel.new_walk(bitsets, np.arange(incidence.item_count), 0)
        if incidence.holders:
            walk.nodes["own"], walk.nodes["other"] = incidence.counts(label)
        else:
            kernel.count_items(bitsets, walk)
        nodes = walk.nodes[walk.nodes["own"] >= criteria.least_count]
        scores = nodes["own"] * criteria.other - nodes["other"] * criteria.own
        keys = nodes["own"] + nodes["other"] if incidence.holders else -scores
        nodes = nodes[np.argsort(keys, kind="stable")]
        return Goal(label, criteria, shape, incidence, bitsets, nodes, len(nodes))

    def is_brief(self, longest: int) -> bool:
        """Whether a search is surely so short that threads would only queue for Python."""
        words = (self.criteria.own + self.criteria.other) // 64 + 1
        return bool(words * len(self.nodes) ** min(longest, 8) < _WORDS_WORTH_THREADS)

    def walk(self, depth: int) -> kernel.Walk:
        walk = kernel.new_walk(self.bitsets, self.nodes["item"], depth)
        walk.nodes[: len(self.nodes)] = self.nodes
        return walk

    def begin(self, walk: kernel.Walk, unit: int, bar: int, *, is_alone: bool) -> Bitsets:
        """Sets a walk to the patterns that start with a node. Returns the bitsets for those."""
        if is_alone or not self.incidence.holders:
            kernel.begin(walk, self.bitsets, unit)
            return self.bitsets
        least = max(self.criteria.least_count, -(-bar // self.criteria.other))
        bitsets, kept = self.incidence.within(self.nodes["item"][unit:], self.label, least)
        walk.nodes[: len(kept)], walk.levels[0]["end"] = self.nodes[unit + kept], len(kept)
        kernel.begin(walk, bitsets, 0)
        return bitsets

    def deeper(self, walk: kernel.Walk) -> kernel.Walk:
        deeper = self.walk(2 * len(walk.levels))
        for new, old in zip(deeper, walk, strict=True):
            new[: len(old)] = old
        return deeper

    def read(self, records: Array) -> Contrasts:
        offsets, items = (
            np.empty(len(records) // 4 + 1, np.int64),
            np.empty(len(records), np.uint32),
        )
        counts = np.empty((len(records) // 4, 2), np.int64)
        size = kernel.unpack(records, offsets, items, counts)
        counts, others = counts[:size].T.copy()
        patterns = Patterns(offsets[: size + 1].copy(), items[: offsets[size]].copy(), counts)
        return Contrasts.of(patterns, others, self.label, self.criteria)


class Search:
    def __init__(self, allowance: Allowance, limit: int | None, *, is_sparse: bool = False) -> None:
        self._allowance, self._limit, self._is_sparse = allowance, limit, is_sparse
        self._found: list[Contrasts] = []
        self._size = 0
        self._bar = (-1.0, UNLIMITED)
        """The difference and the length of the last of the best patterns so far."""
        self._lock = Lock()

    def run(self, goals: list[Goal]) -> Contrasts:
        """Short patterns set a bar quickly, which spares the search a dive into poor ones."""
        longest = max((goal.shape.max_length for goal in goals), default=0)
        searched, length = 0, 1 if self._limit else longest
        pending = [(goal, list(range(goal.units))) for goal in goals]
        while pending and searched < longest:
            pending = [
                (goal, unfinished)
                for goal, units in pending
                if (unfinished := self._search(goal, units, searched + 1, length))
            ]
            # Over sparse baskets, a pass costs much the same whatever its length.
            step = length + 1 if self._is_sparse else 1 + length // 6 * length
            searched, length = length, min(length + step, longest)
        return Contrasts.joined(self._found)

    def _search(self, goal: Goal, units: list[int], shortest: int, longest: int) -> list[int]:
        """From each of some nodes. Returns those from which longer patterns might be wanted."""
        shape = goal.shape._replace(
            min_length=max(shortest, goal.shape.min_length), max_length=longest
        )
        waiting, unfinished = Units(units), []

        def work(_: int) -> None:
            walk = goal.walk(min(_FIRST_DEPTH, longest))
            out = memory.empty(len(goal.nodes) + (1 << (12 if self._limit else 18)), np.int64)
            for unit in waiting:
                bar, status = self._bar_for(goal)[0], -1
                if goal.nodes[unit]["own"] * goal.criteria.other < bar:
                    continue
                bitsets = goal.begin(walk, unit, bar, is_alone=longest == 1)
                while status != kernel.FINISHED:
                    check_stop()
                    status = kernel.search(
                        bitsets, goal.bitsets, goal.criteria, shape, self._bar_for(goal), walk, out
                    )
                    if status == kernel.NEEDS_ROOM:
                        walk = goal.deeper(walk)
                    if written := walk.counters[kernel.WRITTEN]:
                        self._take(goal.read(out[:written]))
                        walk.counters[kernel.WRITTEN] = 0
                if walk.counters[kernel.CUT_SHORT]:
                    unfinished.append(unit)
                    walk.counters[kernel.CUT_SHORT] = 0

        parallel_map(work, range(1 if goal.is_brief(longest) else thread_count()))
        return sorted(unfinished)

    def _bar_for(self, goal: Goal) -> tuple[int, int]:
        (difference, length), scale = self._bar, goal.criteria.own * goal.criteria.other
        least = math.ceil(difference * scale - scale * 2**-50)
        # In another class, the least score may beat the bar outright, and then at any length.
        return least, length if least <= difference * scale + scale * 2**-50 else UNLIMITED

    def _take(self, found: Contrasts) -> None:
        if self._limit is None:
            self._allowance.spend(found.patterns.size, len(found.patterns.items))
            self._found.append(found)
            return
        with self._lock:
            self._found.append(found)
            self._size += found.patterns.size
            if self._size > self._allowance.patterns < self._limit:
                raise TooManyPatternsError
            # Ties, of which rare items make thousands, would leave the bar where it is.
            spare = 0 if found.differences.max() > self._bar[0] else _TIES_KEPT
            if self._size >= self._limit * (1.25 if self._bar[1] < UNLIMITED else 1) + spare:
                best = Contrasts.joined(self._found).best(self._limit)
                self._found, self._size = [best], best.patterns.size
                self._bar = (best.differences[-1], int(np.diff(best.patterns.offsets[-2:])[0]))

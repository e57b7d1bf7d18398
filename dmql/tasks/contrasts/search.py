"""Runs the search for one class on all threads, raising the bar as the best patterns come in."""

from threading import Lock
from typing import NamedTuple

import numpy as np

from dmql.kernels import contrasts as kernel
from dmql.kernels import memory
from dmql.kernels.patterns import Allowance, Patterns, no_patterns
from dmql.kernels.workers import check_stop, parallel_map, thread_count
from dmql.planner.arrays import Array

_FIRST_DEPTH = 8
_NO_BAR = (-(2**62), 2**31)


class Contrasts(NamedTuple):
    patterns: Patterns
    """Their counts are within their classes."""
    others: Array
    classes: Array
    differences: Array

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
        places = reversed(range(self.patterns.longest()))
        padded = [items[offsets[:-1] + np.minimum(place, lengths - 1)] for place in places]
        order = np.lexsort([*padded, self.classes, lengths, -self.differences])[:limit]
        columns = (column[order] for column in self[1:])
        return Contrasts(self.patterns.take(order.astype(np.uint32)), *columns)


class ClassSearch:
    def __init__(
        self, bitsets: kernel.Bitsets, wanted: kernel.Wanted, number: int, limit: int | None
    ) -> None:
        self._bitsets, self._wanted, self._number, self._limit = bitsets, wanted, number, limit
        self._found: list[Contrasts] = []
        self._bar = _NO_BAR
        self._lock = Lock()

    def run(self, allowance: Allowance) -> list[Contrasts]:
        bitsets, wanted = self._bitsets, self._wanted
        walk = kernel.new_walk(bitsets, np.arange(len(wanted.tags)), 0)
        kernel.count_items(bitsets, walk)
        nodes = walk.nodes[walk.nodes["own"] >= wanted.least_count]
        # The most telling items come first, so that the bar rises early.
        scores = nodes["own"] * bitsets.other - nodes["other"] * bitsets.own
        nodes = nodes[np.argsort(-scores, kind="stable")]
        # Short patterns set a bar quickly, which spares the full search a dive into poor ones.
        lengths = [1, 2, 3] if self._limit else []
        for length in [*(n for n in lengths if n < wanted.max_length), wanted.max_length]:
            self._found = []
            self._search_all(nodes, wanted._replace(max_length=length), allowance)
        return self._found

    def _search_all(self, nodes: Array, wanted: kernel.Wanted, allowance: Allowance) -> None:
        units = iter(range(len(nodes)))

        def work(_: int) -> None:
            walk = self._walk(nodes, min(_FIRST_DEPTH, wanted.max_length))
            out = memory.empty(len(nodes) + (1 << (12 if self._limit else 18)), np.int64)
            for unit in units:
                walk.levels[0]["cursor"], walk.levels[0]["stop"], status = unit, unit + 1, -1
                while status != kernel.FINISHED:
                    check_stop()
                    status = kernel.search(self._bitsets, wanted, self._bar, walk, out)
                    if status == kernel.NEEDS_ROOM:
                        walk = self._deeper(walk, nodes)
                    if written := walk.counters[1]:
                        self._take(out[:written], allowance)
                        walk.counters[1] = 0

        parallel_map(work, range(thread_count()))

    def _walk(self, nodes: Array, depth: int) -> kernel.Walk:
        walk = kernel.new_walk(self._bitsets, nodes["item"], depth)
        walk.nodes[: len(nodes)] = nodes
        return walk

    def _deeper(self, walk: kernel.Walk, nodes: Array) -> kernel.Walk:
        deeper = self._walk(nodes, 2 * len(walk.levels))
        for new, old in zip(deeper, walk, strict=True):
            new[: len(old)] = old
        return deeper

    def _take(self, records: Array, allowance: Allowance) -> None:
        own, other = self._bitsets.own, self._bitsets.other
        offsets, items = (
            np.empty(len(records) // 4 + 1, np.int64),
            np.empty(len(records), np.uint32),
        )
        counts = np.empty((len(records) // 4, 2), np.int64)
        size = kernel.unpack(records, offsets, items, counts)
        patterns = Patterns(
            offsets[: size + 1], items[: offsets[size]].copy(), counts[:size, 0].copy()
        )
        others = counts[:size, 1]
        differences = (patterns.counts * other - others * own) / (own * other)
        found = Contrasts(patterns, others, np.full(size, self._number), differences)
        if self._limit is None:
            allowance.spend(size, len(patterns.items))
            self._found.append(found)
            return
        with self._lock:
            self._found.append(found)
            waiting = sum(part.patterns.size for part in self._found[1:])
            if (
                waiting + self._found[0].patterns.size < self._limit
                or 0 < 4 * waiting < self._limit
            ):
                return
            best = Contrasts.joined(self._found).best(self._limit)
            self._found = [best]
            score = int(best.patterns.counts[-1] * other - best.others[-1] * own)
            self._bar = (score, int(np.diff(best.patterns.offsets[-2:])[0]))

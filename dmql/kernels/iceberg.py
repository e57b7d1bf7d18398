"""Bottom-up cubing (Beyer and Ramakrishnan, 1999): only the rows of passing cells are split on."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.workers import check_stop, parallel_map


class Cuboid(NamedTuple):
    """Its passing cells."""

    levels: tuple[int, ...]
    members: Array  # [cell, place in `levels`]
    totals: Array  # [cell, weight]


class _Rows(NamedTuple):
    numbers: Array
    cells: Array


class Iceberg:
    def __init__(
        self,
        codes: list[Array],
        weights: Array,
        bounds: Array,
        finer: Callable[[tuple[int, ...]], Sequence[int]],
    ) -> None:
        """A cell passes if each weight's total reaches its bound. The first bound is positive.

        `codes` has each row's member by level, and `finer` the levels that can extend a cuboid.
        """
        self._codes, self._weights, self._bounds, self._finer = codes, weights, bounds, finer
        self._widths = [int(own.max(initial=0)) + 1 for own in codes]

    def cuboids(self) -> list[Cuboid]:
        size = len(self._weights)
        rows = _Rows(np.arange(size, dtype=np.uint32), memory.zeros(size, np.uint32))
        totals = np.zeros((1, len(self._bounds)))
        _add_up(rows.numbers, memory.zeros(size, np.int64), self._weights, totals)
        if (totals < self._bounds).any():
            return []
        apex = Cuboid((), np.zeros((1, 0), np.int64), totals)
        # The first level's branch is half the work, so threads share the second's branches.
        firsts = parallel_map(lambda level: self._split(apex, rows, level), self._finer(()))
        starts = [
            (*first, level) for first in firsts if first for level in self._finer(first[0].levels)
        ]
        branches = parallel_map(lambda start: list(self._descend(*start)), starts)
        return [apex, *(first[0] for first in firsts if first), *(c for b in branches for c in b)]

    def _descend(self, cuboid: Cuboid, rows: _Rows, level: int) -> Iterator[Cuboid]:
        if found := self._split(cuboid, rows, level):
            yield found[0]
            for finer in self._finer(found[0].levels):
                yield from self._descend(*found, finer)

    def _split(self, cuboid: Cuboid, rows: _Rows, level: int) -> tuple[Cuboid, _Rows] | None:
        check_stop()
        width, keys = self._widths[level], memory.empty(len(rows.numbers), np.int64)
        _combine(rows, self._codes[level], width, keys)
        if len(cuboid.totals) * width > 2 * len(keys) + 1024:
            possible, keys = np.unique(keys, return_inverse=True)
        else:
            possible = np.arange(len(cuboid.totals) * width)
        totals = np.zeros((len(possible), len(self._bounds)))
        _add_up(rows.numbers, keys, self._weights, totals)
        passing = np.flatnonzero(~(totals < self._bounds).any(axis=1))
        if not len(passing):
            return None
        parents, members = np.divmod(possible[passing], width)
        levels = (*cuboid.levels, level)
        finer = Cuboid(levels, np.column_stack([cuboid.members[parents], members]), totals[passing])
        if level == len(self._codes) - 1:
            return finer, rows
        cells = np.full(len(possible), -1)
        cells[passing] = np.arange(len(passing))
        kept = _Rows(*(memory.empty(len(keys), np.uint32) for _ in range(2)))
        size = _keep(rows.numbers, keys, cells, kept)
        return finer, _Rows(kept.numbers[:size], kept.cells[:size])


@kernel
def _combine(rows: _Rows, codes: Array, width: int, keys: Array) -> None:
    for at in range(len(keys)):
        keys[at] = np.int64(rows.cells[at]) * width + codes[rows.numbers[at]]


@kernel
def _add_up(numbers: Array, keys: Array, weights: Array, totals: Array) -> None:
    for at in range(len(keys)):
        for weight in range(weights.shape[1]):
            totals[np.uint64(keys[at]), weight] += weights[numbers[at], weight]


@kernel
def _keep(numbers: Array, keys: Array, cells: Array, kept: _Rows) -> int:
    size = 0
    for at in range(len(keys)):
        cell = cells[np.uint64(keys[at])]
        kept.numbers[np.uint64(size)], kept.cells[np.uint64(size)] = numbers[at], cell
        size += cell >= 0
    return size

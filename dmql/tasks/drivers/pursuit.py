"""Chooses drivers one at a time (orthogonal matching pursuit).

The segment whose surprise is greatest for its size is listed, and what it accounts for is taken
out of every other segment, in proportion to their overlap. Its parents, its children and its
complement then have none left, unless they have a cause of their own.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels.segments import Columns
from dmql.planner.arrays import Array
from dmql.tasks.drivers.change import relative_change, sizes_and_surprises, totals_of
from dmql.tasks.shared.segments.facts import Facts, Rows, stacked

_MINOR = 0.05  # Of the largest surprise.
_CELLS_TO_SHOW_NOISE = 200
_CELLS_TO_SHOW_OWN_NOISE = 16
_ROWS_TO_SHOW_NOISE = 20
_MEDIAN_DEVIATION = 0.6745
_MOST_TIES = 8


class Driver(NamedTuple):
    cell: int
    totals: Array
    is_noise: bool


class Pursuit:
    def __init__(self, data: Facts, rows: Rows, combinations: list[Columns], whole: Array) -> None:
        self._data, self._rows, self._combinations = data, rows, combinations
        self._row_sizes, surprises = sizes_and_surprises(rows, whole)
        least = data.least_count(rows)
        weights = [self._row_sizes, surprises, surprises**2, *[np.ones(len(rows))] * (least > 1)]
        self.cells = data.cells(rows, weights, combinations)
        self._sizes, self._surprises, self._squares = self.cells.totals.T[:3]
        self._whole_size, self._rounding = self._row_sizes.sum(), 1e-9 * np.abs(surprises).sum()
        self._is_open = self._sizes < self._whole_size * (1 - 1e-9)
        if least > 1:
            self._is_open &= self.cells.totals[:, -1] >= least

    def drivers(self, *, lists_all: bool) -> Iterator[Driver]:
        """Unless it `lists_all`, it stops at segments that are minor, or within the noise."""
        sizes, whole, left = self._sizes, self._whole_size, self._surprises.copy()
        largest = np.abs(left).max(where=self._is_open, initial=0)
        minor = max(self._rounding, _MINOR * largest * (not lists_all))
        is_open, signs = self._is_open & (np.abs(left) > minor), np.sign(left)
        spreads = np.maximum(np.sqrt(sizes * (whole - sizes).clip(0)), 1e-9 * whole)
        taken: list[tuple[int, Array]] = []
        while (usable := is_open & (left * signs > minor)).any():
            is_clear = self._stand_out(left)
            wanted = usable & is_clear if taken and not lists_all else usable
            if not wanted.any():
                return
            best, rows = self._plainest(np.abs(left) / spreads * wanted)
            is_noise = not is_clear[best]
            while (parent := self._sharing_parent(best, left, usable)) is not None:
                best, rows = parent, self._rows.holding(*self.cells.conditions(parent))
            yield Driver(best, totals_of(self._rows, rows), is_noise)
            effects = self._overlaps(rows) - sizes * sizes[best] / whole
            for earlier, own in taken:
                effects -= effects[earlier] * own
            taken.append((best, effects / effects[best]))
            left -= left[best] * taken[-1][1]

    def _stand_out(self, surprises: Array) -> Array:
        """Flags those beyond what chance gives among so many segments, going by the usual one."""
        is_few, rows_each = len(surprises) < _CELLS_TO_SHOW_NOISE, len(self._rows) / len(surprises)
        if is_few and (
            len(surprises) < _CELLS_TO_SHOW_OWN_NOISE or rows_each < _ROWS_TO_SHOW_NOISE
        ):
            return np.ones(len(surprises), np.bool_)
        scores = np.abs(surprises) / np.sqrt(np.maximum(self._squares, 1e-300))
        usual = np.full(len(scores), np.median(scores))
        # Rows that come in clusters, as an order's do, make some cuboids noisier than others.
        for own in self.cells.ranges.values():
            if own.stop - own.start >= _CELLS_TO_SHOW_OWN_NOISE:
                usual[own] = max(usual[own.start], np.median(scores[own]))
        if is_few:  # Then the usual one may have a cause too, so take no more than chance gives.
            usual = usual.clip(max=_MEDIAN_DEVIATION)
        return scores >= usual / _MEDIAN_DEVIATION * math.sqrt(2 * math.log(10 * len(scores)))

    def _plainest(self, scores: Array) -> tuple[int, Array]:
        """The best cell and its rows. It may tie with its complement, which moved less."""
        ties = np.flatnonzero(scores >= scores.max() * (1 - 1e-9))[:_MOST_TIES].tolist()
        held = [self._rows.holding(*self.cells.conditions(cell)) for cell in ties]
        moves = [round(relative_change(totals_of(self._rows, rows)), 9) for rows in held]
        choice = moves.index(max(moves))
        return ties[choice], held[choice]

    def _sharing_parent(self, cell: int, surprises: Array, usable: Array) -> int | None:
        """One whose other rows moved at least half as much, so that the cause is the parent's."""
        (columns, codes), sizes = self.cells.conditions(cell), self._sizes
        for at in range(len(columns) if columns[1:] else 0):
            coarser = columns[:at] + columns[at + 1 :]
            [parent] = self.cells.find(coarser, np.delete(codes, at)[:, None]).tolist()
            if usable[parent] and (
                2 * (surprises[parent] / surprises[cell] - 1) >= sizes[parent] / sizes[cell] - 1
            ):
                return int(parent)
        return None

    def _overlaps(self, rows: Array) -> Array:
        """How much of each cell's size lies in these rows."""
        codes, sizes = self._rows.codes.take(rows, axis=1), stacked([self._row_sizes[rows]])
        shared = np.zeros(len(self.cells))
        for columns, inside in self._data.tally(codes, sizes, self._combinations).items():
            shared[self.cells.find(columns, inside.codes)] = inside.totals[:, 0]
        return shared

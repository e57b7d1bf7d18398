"""Grids that keep only their occupied cells, so that a far outlier costs nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmql.kernels.points.density import NOISE
from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.encoding import inverse
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, at_most, positive
from dmql.tasks.clusters.flat import Flat, growth, side_holding
from dmql.tasks.clusters.model import Clustering, Fit
from dmql.tasks.clusters.peaks import NOISE_SHARE, Terrain, connected, peaks
from dmql.tasks.clusters.problem import Problem

MOST_CELLS = 100_000
CELLS = Option(
    "cells",
    at_most(MOST_CELLS),
    "How many cells span the widest dimension. If absent, it is chosen.",
)
DENSITY = Option(
    "density",
    positive,
    "The rows a cell that make a place dense. If absent, each peak that stands out is a cluster.",
)

_BITS = 20
"""A cell's code has so many for its place on each axis."""
_MIDDLE, _REACH = 1 << _BITS - 1, 1 << _BITS - 2
_BEYOND = -1


@dataclass(frozen=True)
class Grid:
    origin: Array
    side: float

    def codes(self, points: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            places = np.floor((points - self.origin[:, None]) / self.side)
        is_on = (np.abs(places) < _REACH).all(axis=0)
        return np.where(is_on, packed(np.where(is_on, places, 0).astype(np.int64)), _BEYOND)


def packed(places: Array) -> Array:
    """From places by axis, which may be negative."""
    return (places + _MIDDLE << _BITS * np.arange(len(places))[:, None]).sum(axis=0)


class Signal(NamedTuple):
    """A number for some cells. The others have 0."""

    codes: Array
    """In ascending order."""
    values: Array
    width: int
    """How many axes there are."""

    @staticmethod
    def summed(codes: Array, values: Array | None, width: int) -> "Signal":
        cells, places = np.unique(codes, return_inverse=True)
        kept = cells != _BEYOND
        return Signal(cells[kept], np.bincount(places, values)[kept].astype(np.float64), width)

    def at(self, codes: Array) -> Array:
        return np.append(self.values, 0)[find(self.codes, codes)]

    def filtered(self, taps: Sequence[float], first: int, stride: int) -> "Signal":
        """Along each axis, cell i becomes the sum of taps[t] * cell (stride * i + first + t)."""
        signal = self
        for shift in range(0, _BITS * self.width, _BITS):
            check_stop()
            places = (signal.codes >> shift & (1 << _BITS) - 1) - _MIDDLE
            codes, values = [], []
            for offset, tap in enumerate(taps, first):
                targets, rest = np.divmod(places - offset, stride)
                codes.append((signal.codes + (targets - places << shift))[rest == 0])
                values.append(tap * signal.values[rest == 0])
            signal = Signal.summed(np.concatenate(codes), np.concatenate(values), self.width)
        return signal


def find(cells: Array, codes: Array) -> Array:
    """Each code's place among the cells, or -1."""
    places = np.searchsorted(cells, codes)
    return np.where(np.append(cells, _BEYOND - 1)[places] == codes, places, -1)


@dataclass(frozen=True)
class Cells(Clustering):
    flat: Flat
    grid: Grid
    codes: Array
    owners: Array
    """Each cell's label."""

    @property
    def label_count(self) -> int:
        return int(self.owners.max(initial=NOISE)) + 1

    def labels(self, rows: Rows) -> Array:
        return self.labels_of(self.grid.codes(self.flat.points(self.space.points(rows))))

    def labels_of(self, codes: Array) -> Array:
        return np.append(self.owners, NOISE)[find(self.codes, codes)]


class Quantized:
    """A problem's points, and the grid that it asks for."""

    def __init__(self, problem: Problem, rows_a_cell: float, coarsening: int = 1) -> None:
        """A chosen cell, once made so many times as wide, holds that many of 10,000 rows."""
        self._problem, self.flat = problem, Flat.of(problem)
        self.points = self.flat.points(problem.points)
        low, extent = self.points.min(axis=1), float(np.ptp(self.points, axis=1).max()) or 1.0
        cells = problem.settings["cells"]
        if cells is None:
            side = side_holding(self.points, rows_a_cell * growth(self.points))
            cells = math.ceil(min(extent / side * coarsening, 1e15))
        self._cells, side = cells, extent * (1 + 1e-9) / cells
        # The codes reach only so far from the origin, which therefore lies among the rows.
        self.grid = Grid(
            low + (np.median(self.points, axis=1) - low) // side * side * (cells > MOST_CELLS), side
        )

    def fit(self, grid: Grid, density: Signal, window: float) -> Fit:
        """Each density is as exact as a mean over `window` cells."""
        problem, codes = self._problem, grid.codes(self.points)
        if "cells" not in problem.settings:
            problem.notices.append(f"Chose cells = {self._cells}.")
        if (least := problem.settings["density"]) is None:
            cells, labels = _around_peaks(density, codes, window)
        else:
            cells = density.codes[density.values >= least * (1 - 1e-9)]
            labels = connected(len(cells), _adjacent(cells, density.width))
        model = Cells(
            problem.space, self.flat, grid, cells[labels != NOISE], labels[labels != NOISE]
        )
        return Fit(model, model.labels_of(codes))


def _adjacent(cells: Array, width: int) -> Array:
    """The pairs that share a side."""
    beside = np.array([find(cells, cells + (1 << _BITS * axis)) for axis in range(width)])
    axes, ones = np.nonzero(beside >= 0)
    return np.array([ones, beside[axes, ones]])


def _around_peaks(density: Signal, codes: Array, window: float) -> tuple[Array, Array]:
    """Cells and their labels, from each row's cell. No one threshold suits unequal clusters."""
    usual = float(np.median(density.at(codes)))
    floor = NOISE_SHARE * usual
    is_kept = density.values > max(floor, 0)
    cells, values = density.codes[is_kept], density.values[is_kept]
    order = np.argsort(-values, kind="stable")
    ranks, densities = inverse(order).astype(np.int64), values[order]
    pairs = ranks[_adjacent(cells, density.width)]
    terrain = Terrain(densities, np.ones(len(cells)), np.sqrt(densities / window), pairs, floor)
    return cells, peaks(terrain, usual * window)[ranks]

"""Lays points out flat, for the methods that go by areas."""

import math
from dataclasses import dataclass

import numpy as np

from dmql.errors import Error
from dmql.kernels.hashing import hash_rows
from dmql.kernels.points import kdtree
from dmql.kernels.points.neighbours import nearest
from dmql.planner.arrays import Array
from dmql.planner.spatial.earth import EARTH_RADIUS
from dmql.tasks.clusters.problem import Problem

MOST_DIMENSIONS = 3

_JUDGED_ROWS, _GROWTH_ON_A_LINE = 10_000, 8


@dataclass(frozen=True)
class Flat:
    """The Earth is drawn in Lambert's azimuthal projection, which keeps areas."""

    axes: Array | None
    """On Earth: east, north and up, at the middle of the map."""
    lines: Array
    """Elsewhere, the dimensions that vary."""

    @staticmethod
    def of(problem: Problem) -> "Flat":
        points = problem.points
        if problem.space.is_on_earth:
            x, y, z = np.median(points, axis=1)
            longitude, latitude = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
            east = np.array([-np.sin(longitude), np.cos(longitude), 0])
            up = np.append(np.cos(latitude) * np.array([east[1], -east[0]]), np.sin(latitude))
            return Flat(np.array([east, np.cross(up, east), up]), np.arange(2))
        lines = np.flatnonzero(points.min(axis=1) < points.max(axis=1))
        if len(lines) > MOST_DIMENSIONS:
            message = f"{problem.method} takes at most {MOST_DIMENSIONS} dimensions"
            hint = "Name the coordinates after RELATED TO. USING dbscan takes any columns."
            raise Error(f"{message}, and these columns make {len(lines):,}.", hint=hint)
        return Flat(None, lines)

    def points(self, points: Array) -> Array:
        """By dimension and then row. There is at least one dimension."""
        if self.axes is None:
            return points[self.lines] if len(self.lines) else np.zeros((1, points.shape[1]))
        east, north, up = ((points * axis[:, None]).sum(axis=0) for axis in self.axes)
        return np.array([east, north]) * np.sqrt(2 / np.maximum(1 + up / EARTH_RADIUS, 1e-12))


def distinct(points: Array) -> Array:
    """A row for each point that differs, in an order that goes by the points alone."""
    return np.unique(hash_rows(points + 0.0), return_index=True)[1]


def growth(points: Array) -> float:
    """How many times as much a cell should hold as among 10,000 points in the plane.

    More rows bring more chance clumps, and on a line there is no way round a chance gap.
    """
    width, size = points.shape
    return math.sqrt(max(size / 1e4, 0.1)) * (_GROWTH_ON_A_LINE if width == 1 else 1)


def side_holding(points: Array, count: float) -> float:
    """The side of a cell that holds about so many distinct points, where points usually lie."""
    hashes, rows = hash_rows(points + 0.0), np.arange(points.shape[1])
    share = 1.0
    if len(hashes) > _JUDGED_ROWS:  # A sample that no order of the rows changes.
        known = np.sort(hashes)
        known = known[np.append(True, known[1:] != known[:-1])]
        share = min(1.0, _JUDGED_ROWS / len(known))
        rows = np.flatnonzero(hashes <= known[:_JUDGED_ROWS][-1])
    sample = points.take(rows[np.unique(hashes[rows], return_index=True)[1]], axis=1)
    rank = min(max(round(count * share), 4), sample.shape[1] - 1)
    if not rank:
        return 1.0
    tree = kdtree.build(sample)
    reach = float(np.median(nearest(tree, tree, rank + 1).distances[:, -1]))
    ball = (2, np.pi, 4 / 3 * np.pi)[len(points) - 1]
    return reach * (ball * count * share / rank) ** (1 / len(points)) or 1.0

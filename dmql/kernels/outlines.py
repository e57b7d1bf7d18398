"""Distances between shapes, as edges or as clouds of points, on a plane or on a sphere.

All points have three coordinates. A `sphere` is its radius, or 0 for the plane.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import parallel_map

_EDGES_A_RUN = 16
_EFFORT_A_CALL = 1 << 21


class Edges(NamedTuple):
    """Each shape's edges, in runs that lie in balls. A point is an edge of no length."""

    ends: Array
    """By edge, the coordinates of its start and then of its end."""
    first_edges: Array
    balls: Array
    """By run, the centre and the radius."""
    first_runs: Array

    @staticmethod
    def of(starts: Array, ends: Array, owners: Array, bulge: float) -> "Edges":
        """By dimension, and in the order of their shapes. An edge strays at most by `bulge`."""
        both = np.zeros((len(owners), 6))
        both[:, : len(starts)], both[:, 3 : 3 + len(ends)] = starts.T, ends.T
        sizes = np.bincount(owners)
        places = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
        firsts = np.flatnonzero(places % _EDGES_A_RUN == 0)
        low, high = np.minimum(both[:, :3], both[:, 3:]), np.maximum(both[:, :3], both[:, 3:])
        if len(firsts) < len(owners):
            low, high = np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)
        radii = np.sqrt(np.square(high - low).sum(axis=1)) / 2 + bulge
        first_runs = np.append(0, np.cumsum(-(-sizes // _EDGES_A_RUN)))
        balls = np.column_stack([(low + high) / 2, radii])
        return Edges(both, np.append(firsts, len(owners)), balls, first_runs)


class Clouds(NamedTuple):
    points: Array
    """By point and then dimension."""
    firsts: Array

    @staticmethod
    def of(points: Array, owners: Array) -> "Clouds":
        """By dimension, and in the order of their shapes."""
        padded = np.zeros((len(owners), 3))
        padded[:, : len(points)] = points.T
        return Clouds(padded, np.append(0, np.cumsum(np.bincount(owners))))


def least_gaps(one: Edges, other: Edges, ones: Array, others: Array, sphere: float) -> Array:
    """For pairs of shapes whose edges do not cross, the straight distance between their edges."""
    gaps = np.empty(len(ones))
    efforts = np.diff(one.first_runs)[ones] * np.diff(other.first_runs)[others] + _EDGES_A_RUN
    _in_pieces(efforts, lambda p: _least_gaps(one, other, ones[p], others[p], sphere, gaps[p]))
    return gaps


def spans(
    one: Clouds, other: Clouds, ones: Array, others: Array, sphere: float, *, is_manhattan: bool
) -> Array:
    """For pairs of clouds, the least, the mean and the greatest distance between their points."""
    found = np.empty((len(ones), 3))
    _in_pieces(
        np.diff(one.firsts)[ones] * np.diff(other.firsts)[others],
        lambda p: _spans(one, other, ones[p], others[p], sphere, is_manhattan, found[p]),
    )
    return found.T


def _in_pieces(efforts: Array, work: Callable[[slice], None]) -> None:
    cuts = np.flatnonzero(np.diff(np.cumsum(efforts) // _EFFORT_A_CALL)) + 1
    parallel_map(work, [slice(*bounds) for bounds in pairwise([0, *cuts, len(efforts)])])


@inner
def _apart(one: Array, row: int, other: Array, other_row: int) -> float:
    x, y = one[row, 0] - other[other_row, 0], one[row, 1] - other[other_row, 1]
    z = one[row, 2] - other[other_row, 2]
    return math.sqrt(x * x + y * y + z * z)


@inner
def _to_edge(corners: Array, corner: int, at: int, ends: Array, edge: int, sphere: float) -> float:
    """The squared distance from one end of an edge to another edge."""
    px, py, pz = corners[corner, at], corners[corner, at + 1], corners[corner, at + 2]
    x, y, z = ends[edge, 0], ends[edge, 1], ends[edge, 2]
    dx, dy, dz = ends[edge, 3] - x, ends[edge, 4] - y, ends[edge, 5] - z
    along, squared = (px - x) * dx + (py - y) * dy + (pz - z) * dz, dx * dx + dy * dy + dz * dz
    if along >= squared:
        x, y, z = ends[edge, 3], ends[edge, 4], ends[edge, 5]
    elif along > 0:
        along /= squared
        x, y, z = x + along * dx, y + along * dy, z + along * dz
        if sphere:
            lift = sphere / math.sqrt(x * x + y * y + z * z)
            x, y, z = x * lift, y * lift, z * lift
    return float((px - x) ** 2 + (py - y) ** 2 + (pz - z) ** 2)


@inner
def _between_runs(one: Edges, run: int, other: Edges, other_run: int, sphere: float) -> float:
    least = math.inf
    for edge in range(one.first_edges[run], one.first_edges[run + 1]):
        is_point = one.balls[run, 3] == 0
        for facing in range(other.first_edges[other_run], other.first_edges[other_run + 1]):
            for at in range(0, 3 if is_point else 6, 3):
                least = min(least, _to_edge(one.ends, edge, at, other.ends, facing, sphere))
                if not is_point:
                    least = min(least, _to_edge(other.ends, facing, at, one.ends, edge, sphere))
    return math.sqrt(least)


@kernel
def _least_gaps(
    one: Edges, other: Edges, ones: Array, others: Array, sphere: float, gaps: Array
) -> None:
    for pair in range(len(ones)):
        runs = range(one.first_runs[ones[pair]], one.first_runs[ones[pair] + 1])
        other_runs = range(other.first_runs[others[pair]], other.first_runs[others[pair] + 1])
        # No gap is wider than the far sides of two balls, which rules most runs out.
        bound = least = math.inf
        for run in runs:
            for facing in other_runs:
                radii = one.balls[run, 3] + other.balls[facing, 3]
                bound = min(bound, _apart(one.balls, run, other.balls, facing) + radii)
        for run in runs:
            for facing in other_runs:
                radii = one.balls[run, 3] + other.balls[facing, 3]
                if _apart(one.balls, run, other.balls, facing) - radii <= min(bound, least):
                    least = min(least, _between_runs(one, run, other, facing, sphere))
        gaps[pair] = least


@kernel
def _spans(
    one: Clouds,
    other: Clouds,
    ones: Array,
    others: Array,
    sphere: float,
    is_manhattan: bool,
    found: Array,
) -> None:
    for pair in range(len(ones)):
        least, total, most, count = math.inf, 0.0, 0.0, 0
        for row in range(one.firsts[ones[pair]], one.firsts[ones[pair] + 1]):
            for facing in range(other.firsts[others[pair]], other.firsts[others[pair] + 1]):
                distance = _apart(one.points, row, other.points, facing)
                if is_manhattan:
                    distance = abs(one.points[row, 0] - other.points[facing, 0])
                    distance += abs(one.points[row, 1] - other.points[facing, 1])
                elif sphere:
                    distance = 2 * sphere * math.asin(min(distance / (2 * sphere), 1.0))
                least, most = min(least, distance), max(most, distance)
                total, count = total + distance, count + 1
        found[pair, 0], found[pair, 1], found[pair, 2] = least, total / count, most

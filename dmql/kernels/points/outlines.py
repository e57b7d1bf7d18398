"""Distances between shapes, as edges or as clouds of points, on a plane or on a sphere.

All points have three coordinates. A `sphere` is its radius, or 0 for the plane.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.workers import parallel_map

_EDGES_A_RUN = 16
_EFFORT_A_CALL = 1 << 21
_ROUNDING = 4e-16


class Spots(NamedTuple):
    """Points, by dimension and then row."""

    points: Array
    anchors: Array
    """The same on the map, where edges are straight. On a sphere, that is in degrees."""
    sphere: float


class Edges(NamedTuple):
    """Each shape's edges, in runs that lie in balls. A point is an edge of no length."""

    ends: Array
    """By edge, the coordinates of its start and then of its end."""
    first_edges: Array
    balls: Array
    """By run, the centre and the radius."""
    first_runs: Array
    mapped: Array
    """By edge, its ends on the map; and 1 or -1 if an area is on its left or right, or else 0."""
    frames: Array
    """By run, its box on the map."""

    @staticmethod
    def of(corners: Spots, starts: Array, ends: Array, sides: Array, owners: Array) -> "Edges":
        """`starts` and `ends` number the corners. The edges are in the order of their shapes."""
        sizes = np.bincount(owners)
        first_runs = np.append(0, np.cumsum(-(-sizes // _EDGES_A_RUN)))
        widths = [(len(owners), 6), (first_runs[-1], 4), (len(owners), 5), (first_runs[-1], 4)]
        both, balls, mapped, frames = (memory.empty(own, np.float64) for own in widths)
        mapped[:, 4] = sides
        first_edges = np.zeros(first_runs[-1] + 1, np.int64)
        edges = Edges(both, first_edges, balls, first_runs, mapped, frames)
        _fill(edges, corners, starts, ends, sizes)
        return edges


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


def to_shapes(spots: Spots, edges: Edges, rows: Array, shapes: Array) -> Array:
    """For pairs of a point and a shape, the least distance."""
    found = memory.empty(len(rows), np.float64)
    efforts = (np.diff(edges.first_runs) + _EDGES_A_RUN)[shapes]
    _in_pieces(efforts, lambda p: _to_shapes(spots, edges, rows[p], shapes[p], found[p]))
    return found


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
    spent = np.cumsum(efforts)
    cuts = np.unique(spent.searchsorted(np.arange(0, spent[-1:].sum(), _EFFORT_A_CALL)[1:]))
    parallel_map(work, [slice(*bounds) for bounds in pairwise([0, *cuts, len(efforts)])])


@inner
def spot(spots: Spots, row: int) -> tuple[float, float, float]:
    points = spots.points
    return points[0, row], points[1, row], points[2, row] if spots.sphere else 0.0


@inner
def travelled(straight: float, sphere: float) -> float:
    return 2 * sphere * math.asin(min(straight / (2 * sphere), 1.0)) if sphere else straight


@kernel
def _fill(edges: Edges, corners: Spots, starts: Array, ends: Array, sizes: Array) -> None:
    run = 0
    for size in sizes:
        for done in range(0, size, _EDGES_A_RUN):
            edges.first_edges[run + 1] = edges.first_edges[run] + min(size - done, _EDGES_A_RUN)
            run += 1
    for edge in range(len(starts)):
        both, mapped = edges.ends[edge], edges.mapped[edge]
        both[0], both[1], both[2] = spot(corners, starts[edge])
        both[3], both[4], both[5] = spot(corners, ends[edge])
        for axis in range(2):
            line = corners.anchors[axis]
            mapped[axis], mapped[2 + axis] = line[starts[edge]], line[ends[edge]]
    for run in range(len(edges.balls)):
        own, square = slice(edges.first_edges[run], edges.first_edges[run + 1]), 0.0
        for axis in range(3):
            low, high = _extent(edges.ends[own], axis, 3 + axis)
            edges.balls[run, axis], square = (low + high) / 2, square + (high - low) ** 2 / 4
        # On a sphere, an edge rises above its chord.
        edges.balls[run, 3] = math.sqrt(square) + (square / corners.sphere if corners.sphere else 0)
        for axis in range(2):
            low, high = _extent(edges.mapped[own], axis, 2 + axis)
            edges.frames[run, axis], edges.frames[run, 2 + axis] = low, high


@inner
def _extent(table: Array, column: int, other_column: int) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for row in range(len(table)):
        one, other = table[row, column], table[row, other_column]
        low, high = min(low, min(one, other)), max(high, max(one, other))
    return low, high


@inner
def _apart(one: Array, row: int, other: Array, other_row: int) -> float:
    return math.sqrt(_to_row(one[row, 0], one[row, 1], one[row, 2], other, other_row))


@inner
def _to_row(x: float, y: float, z: float, table: Array, row: int) -> float:
    return float((x - table[row, 0]) ** 2 + (y - table[row, 1]) ** 2 + (z - table[row, 2]) ** 2)


@inner
def _from_end(corners: Array, corner: int, at: int, ends: Array, edge: int, sphere: float) -> float:
    x, y, z = corners[corner, at], corners[corner, at + 1], corners[corner, at + 2]
    return _to_edge(x, y, z, ends, edge, sphere)


@inner
def _to_edge(
    px: float, py: float, pz: float, ends: Array, edge: int | np.uint64, sphere: float
) -> float:
    """The squared distance."""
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
def to_shape(spots: Spots, row: int, edges: Edges, shape: int) -> float:
    """The squared straight distance from a point to a shape, which may cover it."""
    first, last = edges.first_runs[shape], edges.first_runs[shape + 1]
    if _is_covered(spots.anchors[0, row], spots.anchors[1, row], edges, first, last):
        return 0.0
    x, y, z = spot(spots, row)
    nearest, closest = first, math.inf
    for run in range(first, last if last - first > 1 else first):
        square = _to_row(x, y, z, edges.balls, run)
        if square < closest:
            nearest, closest = run, square
    least = reach = math.inf
    for turn in range(first, last):  # The run that seems nearest goes first.
        run = nearest if turn == first else first if turn == nearest else turn
        if _to_row(x, y, z, edges.balls, run) <= (reach + edges.balls[run, 3]) ** 2:
            for edge in range(edges.first_edges[run], edges.first_edges[run + 1]):
                square = _to_edge(x, y, z, edges.ends, np.uint64(edge), spots.sphere)
                least = square if square < least else least
            reach = math.sqrt(least)
    return least


@inner
def _is_covered(x: float, y: float, edges: Edges, first: int, last: int) -> bool:
    """By the winding number, as a collection's areas may overlap. Borders count, to a rounding."""
    winding = 0.0
    for run in range(first, last):
        if not (edges.frames[run, 1] <= y <= edges.frames[run, 3] and x <= edges.frames[run, 2]):
            continue
        for edge in range(edges.first_edges[run], edges.first_edges[run + 1]):
            own = edges.mapped[edge]
            if (own[1] < y and own[3] < y) or (own[1] > y and own[3] > y):
                continue
            dx, dy = own[2] - own[0], own[3] - own[1]
            left, length = dx * (y - own[1]) - dy * (x - own[0]), abs(dx) + abs(dy)
            is_in_line = abs(left) <= _ROUNDING * length * (abs(x) + abs(y) + length)
            if is_in_line and min(own[0], own[2]) <= x <= max(own[0], own[2]):
                return True
            if (own[1] <= y) != (own[3] <= y) and (left > 0) == (dy > 0):
                winding += own[4] if dy > 0 else -own[4]
    return winding != 0


@kernel
def _to_shapes(spots: Spots, edges: Edges, rows: Array, shapes: Array, found: Array) -> None:
    for pair in range(len(rows)):
        square = to_shape(spots, rows[pair], edges, shapes[pair])
        found[pair] = travelled(math.sqrt(square), spots.sphere)


@inner
def _between_runs(one: Edges, run: int, other: Edges, other_run: int, sphere: float) -> float:
    least = math.inf
    for edge in range(one.first_edges[run], one.first_edges[run + 1]):
        for facing in range(other.first_edges[other_run], other.first_edges[other_run + 1]):
            for at in range(0, 6, 3):
                least = min(least, _from_end(one.ends, edge, at, other.ends, facing, sphere))
                least = min(least, _from_end(other.ends, facing, at, one.ends, edge, sphere))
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
                if is_manhattan:
                    distance = abs(one.points[row, 0] - other.points[facing, 0])
                    distance += abs(one.points[row, 1] - other.points[facing, 1])
                else:
                    distance = travelled(_apart(one.points, row, other.points, facing), sphere)
                least, most = min(least, distance), max(most, distance)
                total, count = total + distance, count + 1
        found[pair, 0], found[pair, 1], found[pair, 2] = least, total / count, most

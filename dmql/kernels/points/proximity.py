"""The shapes with the least total distance from each group of points, by a best-first search.

A shape's total is bounded from below with runs of neighbouring points, ever shorter ones, and is
summed only if it still leads after the shortest. The distance to a convex hull is a convex
function, so a run is on average no nearer to one than its centroid is. That bound errs only by
the square of the run's width.
"""

import math
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.points.boxes import Boxes
from dmql.kernels.points.kdtree import is_leaf
from dmql.kernels.points.neighbours import Neighbours, is_worse, replace_worst
from dmql.kernels.points.outlines import Edges, Spots, spot, to_shape, travelled
from dmql.kernels.workers import check_stop, even_slices, parallel_map, thread_count

_REFINEMENT = _SHORTEST_RUN = 4
_STAGES = 32
_EFFORT_A_CALL = 1 << 21
_ROUNDING = 1 - 1e-9
_GROUP, _WAITING, _FOUND = range(3)


class _Scene(NamedTuple):
    spots: Spots
    firsts: Array
    """By group, its first point. Points that lie together stand together."""
    boxes: Boxes
    edges: Edges
    balls: Array
    """By shape, the centre and the radius."""
    is_manhattan: bool


class _Work(NamedTuple):
    """A search that can be taken up again."""

    state: Array
    heap: Neighbours
    """Bounds, negated, of nodes and (as -1 - _STAGES * shape - stage) of shapes."""
    runs: Array
    """The centroid, and how far the points are at most from the middle one."""
    first_runs: Array
    """By stage."""


def least_totals(
    spots: Spots, firsts: Array, boxes: Boxes, edges: Edges, k: int, *, is_manhattan: bool
) -> Neighbours:
    """k is at most the number of shapes. Only points can be measured the Manhattan way."""
    rows, found = boxes.tree.rows, Neighbours.none(len(firsts) - 1, k)
    balls = np.zeros((len(rows), 4))
    balls[rows, : len(boxes.lows)] = boxes.tree.points[:, : len(rows)].T
    balls[rows, 3] = np.linalg.norm(boxes.highs - boxes.lows, axis=0)[: len(rows)] / 2
    scene = _Scene(spots, firsts, boxes, edges, balls, is_manhattan)

    def search(groups: slice) -> None:
        room, largest = len(rows) + 1, np.diff(firsts)[groups].max(initial=0)
        heap = Neighbours(np.empty(room, np.int64), np.empty(room))
        runs = np.empty((largest // 2 + _STAGES, 4))
        work = _Work(np.array([groups.start, 0, 0]), heap, runs, np.zeros(_STAGES, np.int64))
        while work.state[_GROUP] < groups.stop:
            check_stop()
            _search(scene, work, groups.stop, found)

    parallel_map(search, even_slices(len(found.rows), 8 * thread_count()))
    return found


@kernel
def _search(scene: _Scene, work: _Work, last: int, found: Neighbours) -> None:
    state, heap, effort = work.state, work.heap, 0
    while state[_GROUP] < last and effort < _EFFORT_A_CALL:
        group = state[_GROUP]
        first, size = scene.firsts[group], scene.firsts[group + 1] - scene.firsts[group]
        if not state[_WAITING]:
            _describe_runs(scene.spots, first, size, work)
            _push(work, 1, 0.0)
            effort += size
        entry, value = heap.rows[0], -heap.distances[0]
        state[_WAITING] = rest = state[_WAITING] - 1
        replace_worst(heap.rows, heap.distances, rest, heap.rows[rest], heap.distances[rest])
        shape, stage = divmod(-1 - entry, _STAGES)
        if entry > 0:
            _open(scene, work, entry, size)
            effort += _STAGES
        elif stage == _STAGES - 1:
            found.rows[group, state[_FOUND]], found.distances[group, state[_FOUND]] = shape, value
            state[_FOUND] += 1
            if state[_FOUND] == found.rows.shape[1]:
                state[_GROUP], state[_WAITING], state[_FOUND] = group + 1, 0, 0
        elif _run_length(size, stage):
            runs = work.runs[work.first_runs[stage] : work.first_runs[stage + 1]]
            bound = _bound(scene, shape, first, size, _run_length(size, stage), runs)
            _push(work, entry - 1, max(value, bound))
            effort += len(runs) * _weight(scene.edges, shape)
        else:
            _push(work, -_STAGES * (shape + 1), _total(scene, shape, first, size))
            effort += size * _weight(scene.edges, shape)


@inner
def _weight(edges: Edges, shape: int) -> int:
    return int(edges.first_runs[shape + 1] - edges.first_runs[shape])


@inner
def _run_length(size: int, stage: int) -> int:
    """0 once the runs would be too short to save work."""
    length = -(-size // _REFINEMENT**stage)
    return int(length) if length >= _SHORTEST_RUN or not stage else 0


@inner
def _describe_runs(spots: Spots, first: int, size: int, work: _Work) -> None:
    run = stage = 0
    while _run_length(size, stage):
        length = _run_length(size, stage)
        for start in range(first, first + size, length):
            count = min(length, first + size - start)
            x, y, z = spot(spots, start + count // 2)
            sum_x = sum_y = sum_z = widest = 0.0
            for row in range(start, start + count):
                px, py, pz = spot(spots, row)
                dx, dy, dz = px - x, py - y, pz - z
                sum_x, sum_y, sum_z = sum_x + dx, sum_y + dy, sum_z + dz
                widest = max(widest, dx * dx + dy * dy + dz * dz)
            own = work.runs[run]
            own[0], own[1], own[2] = x + sum_x / count, y + sum_y / count, z + sum_z / count
            own[3] = travelled(math.sqrt(widest), spots.sphere)
            run += 1
        stage += 1
        work.first_runs[stage] = run


@inner
def _push(work: _Work, entry: int, value: float) -> None:
    entries, values, at = work.heap.rows, work.heap.distances, work.state[_WAITING]
    while at and is_worse(-value, entry, values[(at - 1) // 2], entries[(at - 1) // 2]):
        entries[at], values[at], at = entries[(at - 1) // 2], values[(at - 1) // 2], (at - 1) // 2
    entries[at], values[at] = entry, -value
    work.state[_WAITING] += 1


@inner
def _open(scene: _Scene, work: _Work, node: int, size: int) -> None:
    """Puts a node's children or shapes in its place."""
    boxes, tree, centroid = scene.boxes, scene.boxes.tree, work.runs[0]
    if is_leaf(tree, node):
        for slot in range(tree.starts[node], tree.starts[node] + tree.sizes[node]):
            gap = _to_box(centroid, boxes.lows[:, slot], boxes.highs[:, slot])
            _push(work, -1 - _STAGES * tree.rows[slot], size * gap)
    else:
        for child in range(2 * node, 2 * node + 2):
            _push(work, child, size * _to_box(centroid, tree.low[child], tree.high[child]))


@inner
def _to_box(point: Array, low: Array, high: Array) -> float:
    square = 0.0
    for line in range(len(low)):
        square += max(low[line] - point[line], point[line] - high[line], 0.0) ** 2
    return math.sqrt(square) * _ROUNDING


@inner
def _bound(scene: _Scene, shape: int, first: int, size: int, length: int, runs: Array) -> float:
    spots, ball, total = scene.spots, scene.balls[shape], 0.0
    for run in range(len(runs)):
        count, own = min(length, size - run * length), runs[run]
        if scene.is_manhattan:
            least = abs(own[0] - ball[0]) + abs(own[1] - ball[1])
        else:
            least = travelled(_to_hull(own, scene.edges, shape, ball, spots.sphere), spots.sphere)
        if ball[3] > own[3]:  # A hull says little of a large shape. The triangle inequality does.
            square = to_shape(spots, first + run * length + count // 2, scene.edges, shape)
            least = max(least, travelled(math.sqrt(square), spots.sphere) - own[3])
        total += count * least
    return total * _ROUNDING


@inner
def _to_hull(point: Array, edges: Edges, shape: int, ball: Array, sphere: float) -> float:
    """At most the distance: that to the plane before the shape that faces the point."""
    x, y, z, reach = point[0] - ball[0], point[1] - ball[1], point[2] - ball[2], ball[3]
    apart = math.sqrt(x * x + y * y + z * z)
    if apart and _weight(edges, shape) <= _REFINEMENT and (not sphere or reach < sphere / 2):
        ahead, runs = -math.inf, edges.first_runs[shape : shape + 2]
        for edge in range(edges.first_edges[runs[0]], edges.first_edges[runs[1]]):
            for at in range(0, 6, 3):
                end = edges.ends[edge, at:]
                along = x * (end[0] - ball[0]) + y * (end[1] - ball[1]) + z * (end[2] - ball[2])
                ahead = max(ahead, along)
        # On a sphere, an area rises above its corners.
        reach = ahead / apart + (reach * reach / sphere if sphere else 0.0)
    return float(max(apart - reach, 0.0))


@inner
def _total(scene: _Scene, shape: int, first: int, size: int) -> float:
    """Summed in two fixed-point parts, so that the order of the points changes no digit."""
    spots, ball, largest = scene.spots, scene.balls[shape], 1e-100
    for row in range(first, first + size):
        x, y, z = spot(spots, row)
        largest = max(largest, abs(x - ball[0]) + abs(y - ball[1]) + abs(z - ball[2]))
    coarse = 2.0 ** math.ceil(np.log2(4 * size * (largest + ball[3])))
    fine, high, low = coarse * 2.0 ** math.ceil(np.log2(size) - 50), 0.0, 0.0
    for row in range(first, first + size):
        if scene.is_manhattan:
            distance = abs(spots.points[0, row] - ball[0]) + abs(spots.points[1, row] - ball[1])
        else:
            distance = travelled(math.sqrt(to_shape(spots, row, scene.edges, shape)), spots.sphere)
        part = (coarse + distance) - coarse
        high, low = high + part, low + ((1.5 * fine + (distance - part)) - 1.5 * fine)
    return high + low

"""The ways to divide objects into regions."""

import heapq
import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels.points.density import components
from dmql.kernels.workers import check_stop
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode_sorted, group_rows
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.predicates import INSIDE, INTERSECTS
from dmql.planner.spatial.search import Search
from dmql.planner.spatial.shapes import geos
from dmql.tasks.clusters.peaks import connected
from dmql.tasks.shared.spatial.scene import Scene

MOST_REGIONS, USUAL_REGIONS = 10_000, 16
NOWHERE = -1

_QUADRANTS = ("SW", "SE", "NW", "NE")
_DEEPEST = 50


class Division(NamedTuple):
    codes: Array
    """By object, its region or NOWHERE."""
    names: pa.Array | None = None
    """By region. Without them, regions are numbered by size."""
    shapes: Array | None = None
    """By region. Without them, a region is what its objects cover."""


def side_by_side(places: Places) -> Array:
    """The anchors, with longitudes running on past 180 if that brings them closer together."""
    x, y = places.anchors
    turned = x + 360 * (x < 0)
    return np.array([turned if places.is_on_earth and np.ptp(turned) < np.ptp(x) - 1 else x, y])


def by_quadrants(objects: Places, most: int) -> Division:
    """A quad tree, in which the fullest cell is always the next to be split."""
    points = side_by_side(objects.centres)
    low, high = (
        _rounded(points.min(axis=1), ROUND_FLOOR),
        _rounded(points.max(axis=1), ROUND_CEILING),
    )
    waiting = [(-len(objects), "", np.arange(len(objects)), low, high)]
    done: list[tuple[int, str, Array, Array, Array]] = []
    while waiting:
        check_stop()
        _, name, rows, low, high = cell = heapq.heappop(waiting)
        own, middle = points[:, rows], _rounded((low + high) / 2, ROUND_HALF_EVEN)
        quadrants = (own[0] >= middle[0]) + 2 * (own[1] >= middle[1])
        used = np.flatnonzero(np.bincount(quadrants))
        is_last = name.count("-") >= _DEEPEST or not np.ptp(own, axis=1).any()
        if is_last or len(waiting) + len(done) + len(used) > most:
            done.append(cell)
            continue
        for quadrant in used.tolist():
            is_upper, members = [quadrant % 2, quadrant // 2], rows[quadrants == quadrant]
            box = np.where(is_upper, middle, low), np.where(is_upper, high, middle)
            path = f"{name}-{_QUADRANTS[quadrant]}".lstrip("-")
            heapq.heappush(waiting, (-len(members), path, members, *box))
    done.sort(key=lambda cell: cell[1])
    codes = np.empty(len(objects), np.int64)
    for number, cell in enumerate(done):
        codes[cell[2]] = number
    corners = np.array([[*cell[3], *cell[4]] for cell in done])
    if objects.is_on_earth:
        corners[corners[:, 0] >= 180, ::2] -= 360
    boxes = geos().convex_hull(geos().box(*corners.T))  # A box with no area is a line or a point.
    return Division(codes, arrays.strings([cell[1] or "all" for cell in done]), boxes)


def _rounded(point: Array, way: str) -> Array:
    """Spares the boxes the stray digits of halving."""
    digits = Context(prec=14, rounding=way)
    return np.array([float(digits.create_decimal(repr(at))) for at in point.tolist()])


def by_labels(labels: pa.ChunkedArray) -> Division:
    codes, [names] = encode_sorted([labels])
    return Division(codes.astype(np.int64), names)


def holders(scene: Scene) -> Array:
    """By object, the area that holds it; or the nearest feature, if some features are no areas."""
    objects, features = scene.objects, scene.features
    found = np.full(len(objects), NOWHERE)
    if not features.areas.all():
        scene.check_surface()
        pairs = scene.parts[0].search.pairs((), math.inf, 1)
    else:
        if not objects.are_points:  # A centroid may lie outside its own shape.
            inner = Places.of(geos().point_on_surface(objects.shapes))
            objects = Places(inner.anchors, None, objects.is_on_earth)
        pairs = Search(objects, features).pairs([INSIDE], math.inf, 1)
    found[pairs.objects] = pairs.features
    return found


def by_features(scene: Scene, most: int | None) -> tuple[Division, int]:
    """At the finest level of kinds that gives few enough regions, and that level."""
    kinds, features, holder = scene.kinds, scene.features, holders(scene)
    for level, members in enumerate(kinds.members):  # noqa: B007
        names = np.append(members[kinds.sorts], NOWHERE)
        if most is None or len(np.setdiff1d(names[holder], NOWHERE)) <= most:
            break
    shapes = None
    if len(features) and features.areas.all():
        groups = group_rows((names[:-1] + 1).astype(np.uint32), len(kinds.names) + 1)[1:]
        shapes = merged(features.shapes, groups)
    return Division(names[holder], kinds.spelled(), shapes), level


def merged(shapes: Array, groups: list[Array]) -> Array:
    unions = np.empty(len(groups), object)
    for number, rows in enumerate(groups):
        check_stop()
        unions[number] = shapes[rows[0]] if len(rows) == 1 else geos().union_all(shapes[rows])
    return unions


def by_adjacency(search: Search, labels: Array, radius: float) -> Division:
    """Regions of objects with equal labels, which steps of at most the radius connect."""
    objects = search.objects
    if search.can_count(()):
        codes, total = np.empty(len(objects), np.int64), 0
        for rows in filter(len, group_rows(labels, int(labels.max()) + 1)):
            own = components(objects.take(rows).tree, objects.straight(radius))
            codes[rows], total = own + total, total + int(own.max()) + 1
        return Division(codes)
    predicates = [] if radius else [INTERSECTS]
    ones, others = search.candidates(predicates, radius)
    alike = np.flatnonzero((ones < others) & (labels[ones] == labels[others]))
    alike = alike[search.passing(predicates, radius, ones[alike], others[alike])]
    return Division(connected(len(objects), np.array([ones[alike], others[alike]])))


def covered(objects: Places, codes: Array, count: int) -> Array:
    """By region: the union of its objects, or the hull of its points. Each region has some."""
    shapely, groups = geos(), group_rows((codes + 1).astype(np.uint32), count + 1)[1:]
    if not objects.are_points:
        return merged(objects.shapes, groups)
    order = np.concatenate(groups)
    (x, y), owners = objects.anchors[:, order], codes[order]
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    if objects.is_on_earth:
        turned = x + 360 * (x < 0)
        plain, round_the_back = (
            np.maximum.reduceat(own, firsts) - np.minimum.reduceat(own, firsts)
            for own in (x, turned)
        )
        x = np.where((round_the_back < plain - 1)[owners], turned, x)
    # A line through the points, each twice, is far quicker to make than a set of them.
    lines = shapely.linestrings(np.column_stack([x, y]).repeat(2, axis=0), indices=owners.repeat(2))
    return shapely.convex_hull(lines)

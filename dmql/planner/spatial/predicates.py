"""Exact tests on pairs of places."""

import numpy as np

from dmql.kernels.workers import check_stop, slices
from dmql.planner.arrays import Array
from dmql.planner.spatial import earth
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.shapes import geos

CLOSE_TO, INTERSECTS, INSIDE, CONTAINS = "close_to", "intersects", "inside", "contains"
EQUALS, TOUCHES, DISJOINT = "equals", "touches", "disjoint"
MEETING = (INTERSECTS, INSIDE, CONTAINS, EQUALS, TOUCHES)
"""Those that hold only where two places share a point."""
DIRECTIONS = {"north_of": (1, -1), "south_of": (1, 1), "east_of": (0, -1), "west_of": (0, 1)}
"""The axis, and the sign of the way from the first place to the second."""
PREDICATES = (CLOSE_TO, *MEETING, DISJOINT, *DIRECTIONS)

_IN_SHAPELY = {INSIDE: "covered_by", CONTAINS: "covers"}
_CONVERSE = {INSIDE: CONTAINS, CONTAINS: INSIDE}
_PAIRS_A_CALL = 1 << 15


def implies(predicate: str, looser: str) -> bool:
    """Among places within the radius."""
    is_implied = {CLOSE_TO: True, INTERSECTS: predicate in MEETING}
    is_both = predicate == EQUALS and looser in _CONVERSE
    return predicate == looser or is_both or is_implied.get(looser, False)


def holds(predicate: str, one: Places, other: Places, ones: Array, others: Array) -> Array:
    """For each pair, that the first is so to the second. Closeness is for the caller to judge."""
    if predicate == CLOSE_TO:
        return np.ones(len(ones), np.bool_)
    if predicate == DISJOINT:
        return ~holds(INTERSECTS, one, other, ones, others)
    if predicate in DIRECTIONS:
        axis, sign = DIRECTIONS[predicate]
        return _ways(one, other, ones, others)[axis] * sign > 0
    found = np.ones(len(ones), np.bool_)
    for axis in (0, 1):
        (low, high), (other_low, other_high) = one.spans(axis, ones), other.spans(axis, others)
        found &= (low <= other_high) & (other_low <= high)
    if one.are_points and other.are_points:
        return found & (predicate != TOUCHES)
    # Shapely indexes the edges of its first argument, so that is to be the larger shape.
    pairs = np.flatnonzero(found)
    is_larger = one.sizes[ones[pairs]] > other.sizes[others[pairs]]
    ahead, turned = pairs[is_larger], pairs[~is_larger]
    found[ahead] = _tested(predicate, one, other, ones[ahead], others[ahead])
    converse = _CONVERSE.get(predicate, predicate)
    found[turned] = _tested(converse, other, one, others[turned], ones[turned])
    return found


def _tested(predicate: str, one: Places, other: Places, ones: Array, others: Array) -> Array:
    shapely, found = geos(), np.zeros(len(ones), np.bool_)
    for piece in slices(len(ones), _PAIRS_A_CALL):
        check_stop()
        shapes = one.shapes[ones[piece]]
        shapely.prepare(shapes)
        if other.are_points and predicate in (INTERSECTS, CONTAINS):
            found[piece] = shapely.intersects_xy(shapes, *other.anchors.take(others[piece], axis=1))
        else:
            test = getattr(shapely, _IN_SHAPELY.get(predicate, predicate))
            found[piece] = test(shapes, other.shapes[others[piece]])
    return found


def _ways(one: Places, other: Places, ones: Array, others: Array) -> Array:
    """From the first's centre to the second's, by axis. On Earth, the short way round."""
    ways = other.centres.anchors.take(others, axis=1) - one.centres.anchors.take(ones, axis=1)
    return np.array([earth.wrapped(ways[0]), ways[1]]) if one.is_on_earth else ways


def bearings(one: Places, other: Places, ones: Array, others: Array) -> Array:
    """Of the second's centre from the first's, in degrees east of north. NaN at no way."""
    ways = _ways(one, other, ones, others)
    east, north = ways
    if one.is_on_earth:
        turn, start = east * earth.RADIANS, one.centres.anchors[1].take(ones) * earth.RADIANS
        end = start + north * earth.RADIANS
        across = np.cos(end)
        east = np.sin(turn) * across
        north = np.cos(start) * np.sin(end) - np.sin(start) * across * np.cos(turn)
    return np.where(ways.any(axis=0), np.degrees(np.arctan2(east, north)), np.nan)

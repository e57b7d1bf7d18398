"""Measures the distances within pairs of places."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.outlines import Clouds, least_gaps, spans, to_shapes
from dmql.planner.arrays import Array
from dmql.planner.spatial.earth import RADIANS
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.predicates import INTERSECTS, holds
from dmql.planner.spatial.shapes import geos, segments, simple_parts

MEASURES = MINIMUM, AVERAGE, MAXIMUM, CENTRE = "minimum", "average", "maximum", "centre"

_SAMPLES = 128
_PLASTIC = 1.324717957244746
"""Its inverse powers step through a square more evenly than any others (Roberts 2018)."""


@dataclass(frozen=True)
class Ruler:
    """Every measure is at least the least straight distance, which is what indexes go by."""

    one: Places
    other: Places
    measure: str = MINIMUM
    is_manhattan: bool = False

    @staticmethod
    def of(one: Places, other: Places, measure: str, *, is_manhattan: bool) -> "Ruler":
        if measure == CENTRE:
            one, other = one.centres, other.centres
        if one.are_points and other.are_points:
            return Ruler(one, other, MINIMUM, is_manhattan)
        if is_manhattan and measure == MINIMUM:
            hint = "Add WITH measure = centre, average or maximum."
            raise Error("The least Manhattan distance is only between points.", hint=hint)
        return Ruler(one, other, measure, is_manhattan)

    @property
    def is_plain(self) -> bool:
        """Whether it gives just that distance."""
        return self.measure == MINIMUM and not self.is_manhattan

    @property
    def has_points_only(self) -> bool:
        return self.one.are_points and self.other.are_points

    def distances(self, ones: Array, others: Array) -> Array:
        one, other = self.one, self.other
        ones, others = ones.astype(np.int64, copy=False), others.astype(np.int64, copy=False)
        if not len(ones):
            return np.zeros(0)
        if self.has_points_only or self.measure != MINIMUM:
            found = spans(*self._clouds, ones, others, one.sphere, is_manhattan=self.is_manhattan)
            return found[MEASURES.index(self.measure)]
        if one.are_points:
            return to_shapes(one.spots, other.edges, ones, others)
        if other.are_points:
            return to_shapes(other.spots, one.edges, others, ones)
        return np.where(holds(INTERSECTS, one, other, ones, others), 0, self.gaps(ones, others))

    def gaps(self, ones: Array, others: Array) -> Array:
        """Between the outlines. That is the least distance, unless the shapes meet."""
        one, other = self.one, self.other
        return one.travelled(least_gaps(one.edges, other.edges, ones, others, one.sphere))

    @cached_property
    def _clouds(self) -> tuple[Clouds, Clouds]:
        return _clouds(self.one, self.measure), _clouds(self.other, self.measure)


def _clouds(places: Places, measure: str) -> Clouds:
    if places.are_points:
        return Clouds.of(places.points, np.arange(len(places)))
    if measure == AVERAGE:
        points, owners = _samples(places)
        return Clouds.of(places.in_space(points), owners)
    # On a plane, the farthest points are corners of the hulls.
    shapes = places.short_edged() if places.is_on_earth else geos().convex_hull(places.shapes)
    corners, owners = geos().get_coordinates(shapes, return_index=True)
    return Clouds.of(places.in_space(corners.T), owners)


def _samples(places: Places) -> tuple[Array, Array]:
    """All of a set of points, or else points spread evenly over a shape's area or length."""
    shapely = geos()
    parts, wholes = simple_parts(places.shapes)
    dimensions = np.where(shapely.is_empty(parts), -1, shapely.get_dimensions(parts))
    highest = np.zeros(len(places), np.int64)
    np.maximum.at(highest, wholes, dimensions)
    dots, lines, areas = ((dimensions == n) & (highest[wholes] == n) for n in range(3))

    pieces = segments(parts[lines])
    starts, ways, line = pieces.corners[:, pieces.starts], pieces.ways, pieces.owners
    across = _narrowing(places, starts + ways / 2)
    edges, along = _spread(np.hypot(ways[0] * across, ways[1]), wholes[lines][line])
    on_lines = starts[:, edges] + ways[:, edges] * along

    meshes = shapely.constrained_delaunay_triangles(parts[areas])
    triangles, mesh = shapely.get_parts(meshes, return_index=True)
    a, b, c, _ = shapely.get_coordinates(triangles).reshape(-1, 4, 2).transpose(1, 2, 0)
    sizes = shapely.area(triangles) * _narrowing(places, (a + b + c) / 3)
    faces, depth = _spread(sizes, wholes[areas][mesh])
    sideways = (0.5 + np.arange(len(faces)) % _SAMPLES / _PLASTIC**2) % 1
    a, b, c = a[:, faces], b[:, faces], c[:, faces]
    in_areas = a + np.sqrt(depth) * (b - a + sideways * (c - b))

    owners = np.concatenate([wholes[dots], wholes[lines][line[edges]], wholes[areas][mesh[faces]]])
    order = np.argsort(owners, kind="stable")
    points = np.hstack([shapely.get_coordinates(parts[dots]).T, on_lines, in_areas])
    return points[:, order], owners[order]


def _narrowing(places: Places, points: Array) -> Array | float:
    """How much shorter a step in x is than one in y."""
    return np.cos(points[1] * RADIANS) if places.is_on_earth else 1.0


def _spread(sizes: Array, owners: Array) -> tuple[Array, Array]:
    """Takes equal steps through each owner's pieces. Gives the pieces met, and how far in."""
    _, firsts, numbers = np.unique(owners, return_index=True, return_inverse=True)
    sizes = np.maximum(sizes, np.finfo(np.float64).tiny)
    shares = sizes / np.bincount(numbers, sizes)[numbers]
    reached, steps = np.cumsum(shares), (np.arange(len(firsts) * _SAMPLES) + 0.5) / _SAMPLES
    pieces = np.searchsorted(reached, steps)
    return pieces, (1 - (reached[pieces] - steps) / shares[pieces]).clip(0, 1)

"""Spatial relations by trying every pair, with Shapely's own tests or spherical trigonometry."""

import math

import numpy as np
import pyarrow as pa
import shapely

_TESTS = {
    "close_to": lambda a, b: True,
    "intersects": shapely.intersects,
    "disjoint": shapely.disjoint,
    "equals": shapely.equals,
    "touches": shapely.touches,
    "inside": shapely.covered_by,
    "contains": shapely.covers,
    "north_of": lambda a, b: a.centroid.y > b.centroid.y,
    "south_of": lambda a, b: a.centroid.y < b.centroid.y,
    "east_of": lambda a, b: a.centroid.x > b.centroid.x,
    "west_of": lambda a, b: a.centroid.x < b.centroid.x,
}
PREDICATES = list(_TESTS)


def greatest(a, b):
    corners = [shapely.get_coordinates(own).tolist() for own in (a, b)]
    return max(math.dist(p, q) for p in corners[0] for q in corners[1])


MEASURES = {
    "minimum": shapely.distance,
    "maximum": greatest,
    "centre": lambda a, b: a.centroid.distance(b.centroid),
}


def haversine(lon, lat, other_lon, other_lat):
    lon, lat, other_lon, other_lat = map(np.radians, (lon, lat, other_lon, other_lat))
    across = np.cos(lat) * np.cos(other_lat) * np.sin((other_lon - lon) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(np.sin((other_lat - lat) / 2) ** 2 + across))


def neighbours(objects, features, predicate="close_to", radius=math.inf, k=None, measure="minimum"):
    """Each object's neighbours, as distances and numbers. No features means the other objects."""
    found = []
    for row, a in enumerate(objects):
        passing = [
            (float(MEASURES[measure](a, b)), other)
            for other, b in enumerate(objects if features is None else features)
            if (features is not None or other != row) and _TESTS[predicate](a, b)
        ]
        found.append(sorted(pair for pair in passing if pair[0] <= radius + 1e-9)[:k])
    return found


def random_shapes(seed, count, *, only_points=False, size=14):
    """On a coarse grid, so that many touch, repeat or tie."""
    random, shapes = np.random.default_rng(seed), []
    for form in random.integers(1 if only_points else 6, size=count):
        x, y = random.integers(size, size=2).tolist()
        w, h = random.integers(1, 5, size=2).tolist()
        ring = shapely.box(x - 2, y - 2, x + w + 1, y + h + 1) - shapely.box(x, y, x + w, y + h)
        mixed = shapely.GeometryCollection(
            [shapely.Point(x - w, y), shapely.box(x, y, x + 1, y + h)]
        )
        forms = [
            shapely.Point(x, y),
            shapely.box(x, y, x + w, y + h),
            shapely.LineString([(x, y), (x + w, y), (x, y + h)]),
            shapely.MultiPoint([(x, y), (x + w, y - h)]),
            ring,
            mixed,
        ]
        shapes.append(forms[form])
    return shapes


def table_of(shapes, **columns):
    return pa.table({"id": range(len(shapes)), **columns, "shape": [own.wkt for own in shapes]})

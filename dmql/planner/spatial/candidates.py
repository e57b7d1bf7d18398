"""Lists the pairs that may lie within a distance, by an index. It misses none."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels import kdtree
from dmql.kernels.neighbours import TooSlowError, count_within, nearest
from dmql.kernels.workers import check_stop, parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.spatial import earth
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.shapes import geos

MOST_PAIRS = 50_000_000

_PROBES = 64
_PAIRS_A_CALL = 1 << 18
_OBJECTS_A_FEATURE_TO_BUNDLE = 8
_SLACK = 1e-9


class Pairs(NamedTuple):
    objects: Array
    features: Array
    distances: Array

    def take(self, kept: Array) -> "Pairs":
        return Pairs(*(column[kept] for column in self))

    @staticmethod
    def joined(parts: list["Pairs"]) -> "Pairs":
        none = Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return Pairs(*map(np.concatenate, zip(none, *parts, strict=True)))


def check_pairs(count: float) -> None:
    if count > MOST_PAIRS:
        hint = "Give a smaller radius or k, or select fewer rows."
        raise Error(f"This would compare more than {MOST_PAIRS:,} pairs of places.", hint=hint)


@contextmanager
def _within_effort() -> Iterator[None]:
    try:
        yield
    except TooSlowError:
        check_pairs(math.inf)


@_within_effort()
def nearest_points(objects: Places, features: Places, count: int, radius: float) -> Pairs:
    """Of the anchors: by object, nearest first, and earlier features first among equals."""
    check_pairs(len(objects) * count)
    found = nearest(features.tree, objects.tree, count, objects.straight(radius))
    cells = np.flatnonzero(found.rows >= 0)
    distances = objects.travelled(found.distances.ravel()[cells])
    return Pairs(cells // count, found.rows.ravel()[cells].astype(np.int64), distances)


@_within_effort()
def count_points(objects: Places, features: Places, radius: float, enough: int) -> Array:
    return count_within(features.tree, objects.tree, objects.straight(radius), enough)


def points_within(objects: Places, features: Places, radius: float) -> Pairs:
    """Each object's pairs stand together, in that same order."""
    counts = count_points(objects, features, radius, len(features))
    check_pairs(counts.sum())
    # Objects with about as many neighbours are searched together, so little room is wasted.
    sizes, parts = np.frexp(counts)[1], []
    for size in np.unique(sizes[counts > 0]):
        rows = np.flatnonzero(sizes == size)
        most = int(counts[rows].max())
        for piece in slices(len(rows), 1 + 16 * _PAIRS_A_CALL // most):
            found = nearest_points(objects.take(rows[piece]), features, most, radius)
            parts.append(found._replace(objects=rows[piece][found.objects]))
    return Pairs.joined(parts)


def near_boxes(objects: Places, features: Places, reach: Array) -> tuple[Array, Array]:
    """The objects and features whose bounding boxes are within each object's reach."""
    boxes, rows = _reached(objects, reach), np.arange(len(objects))
    if objects.is_on_earth:
        boxes, rows = _round_the_earth(boxes)
    shapely = geos()
    tree, members = features.index, _bundles(boxes, len(features))
    corners = [boxes[side][members] for side in range(4)]
    outer = shapely.box(
        *(c.min(axis=1) for c in corners[:2]), *(c.max(axis=1) for c in corners[2:])
    )

    def search(bundles: Array) -> tuple[Array, Array]:
        asked, found = tree.query(outer[bundles])
        asked, (west, south, east, north) = bundles[asked], features.boxes[:, found, None]
        meets = (corners[0][asked] <= east) & (corners[2][asked] >= west)
        meets &= (corners[1][asked] <= north) & (corners[3][asked] >= south)
        meets[:, 1:] &= members[asked, 1:] != members[asked, :1]
        pairs, lanes = np.nonzero(meets)
        return rows[members[asked[pairs], lanes]], found[pairs]

    every = np.arange(len(members))
    probes, tried = every[:: max(1, len(every) // _PROBES)], 0
    for piece in slices(len(probes), 1 + 16 * _PAIRS_A_CALL // (len(features) * members.shape[1])):
        check_stop()
        tried += len(search(probes[piece])[0])
    expected = tried * len(every) / len(probes)
    check_pairs(expected)
    pieces = slices(len(every), 1 + int(_PAIRS_A_CALL * len(every) / (expected + len(rows))))
    total = 0

    def counting(piece: slice) -> tuple[Array, Array]:
        nonlocal total
        found = search(every[piece])
        check_pairs(total := total + len(found[0]))
        return found

    ones, others = map(np.concatenate, zip(*parallel_map(counting, pieces), strict=True))
    if len(rows) > len(objects):  # A wide feature can meet both halves of a box.
        return np.divmod(arrays.distinct(ones * len(features) + others), len(features))
    return ones, others


def _reached(objects: Places, reach: Array) -> Array:
    boxes, reach = objects.boxes, np.minimum(reach * (1 + _SLACK), 1e150)
    if objects.is_on_earth:
        return earth.grown(boxes, reach)
    return np.vstack([boxes[:2] - reach, boxes[2:] + reach])


def _round_the_earth(boxes: Array) -> tuple[Array, Array]:
    """Adds a copy, on the other side, of each box that crosses the 180th meridian."""
    turns = 360.0 * (boxes[0] < -180) - 360.0 * (boxes[2] > 180)
    crossing = np.flatnonzero(turns)
    copies = boxes[:, crossing] + np.outer([1, 0, 1, 0], turns[crossing])
    return np.hstack([boxes, copies]), np.append(np.arange(boxes.shape[1]), crossing)


def _bundles(boxes: Array, feature_count: int) -> Array:
    """Rows of boxes that ask the index together. A row is filled up with its first.

    Making a shape to ask with costs more than testing a few boxes in vain.
    """
    count = boxes.shape[1]
    if count < _OBJECTS_A_FEATURE_TO_BUNDLE * feature_count:
        return np.arange(count)[:, None]
    tree = kdtree.build((boxes[:2] + boxes[2:]) / 2)
    leaves, lanes = np.flatnonzero(tree.live), np.arange(kdtree.LEAF)
    return tree.rows[tree.starts[leaves, None] + lanes * (lanes < tree.sizes[leaves, None])]

"""Lists the pairs that may lie within a distance, by an index. It misses none."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.boxes import near_pairs
from dmql.kernels.points.nearest_shapes import nearest_shapes
from dmql.kernels.points.neighbours import TooSlowError, count_within, nearest
from dmql.kernels.workers import slices
from dmql.planner.arrays import Array
from dmql.planner.spatial.places import Places

MOST_PAIRS = 50_000_000

_PAIRS_A_CALL = 1 << 22
_SLACK, _FARTHEST = 1e-9, 1e150


class Pairs(NamedTuple):
    objects: Array
    features: Array
    distances: Array

    def take(self, kept: Array) -> "Pairs":
        return Pairs(*(column[kept] for column in self))

    def where(self, is_kept: Array) -> "Pairs":
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept))

    @staticmethod
    def joined(parts: list["Pairs"]) -> "Pairs":
        if len(parts) == 1:
            return parts[0]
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
def nearest_to_points(objects: Places, features: Places, count: int, radius: float) -> Pairs:
    """From the anchors: by object, nearest first, and earlier features first among equals."""
    check_pairs(len(objects) * count)
    reach = objects.straight(radius)
    if features.are_points:
        found = nearest(features.tree, objects.tree, count, reach)
    else:
        found = nearest_shapes(
            features.index, features.edges, objects.tree, objects.spots, count, reach
        )
    ones, others = np.arange(len(objects)).repeat(count), found.rows.ravel().astype(np.int64)
    pairs = Pairs(ones, others, objects.travelled(found.distances.ravel()))
    return pairs.where(others >= 0)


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
        for piece in slices(len(rows), 1 + _PAIRS_A_CALL // most):
            found = nearest_to_points(objects.take(rows[piece]), features, most, radius)
            parts.append(found._replace(objects=rows[piece][found.objects]))
    return Pairs.joined(parts)


@_within_effort()
def near_boxes(objects: Places, features: Places, reach: Array | float) -> tuple[Array, Array]:
    """The objects and features whose bounding boxes are within each object's reach."""
    reach = objects.straight(np.minimum(reach, _FARTHEST)) * (1 + _SLACK)
    return near_pairs(features.index, objects.index, reach, MOST_PAIRS)

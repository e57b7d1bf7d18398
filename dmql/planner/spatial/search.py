"""Relates objects to features: an index rules most pairs out, and exact tests judge the rest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dmql.kernels.points.nearby_kinds import nearby_kinds
from dmql.kernels.points.neighbours import squared_radius
from dmql.kernels.sorting import order_by
from dmql.planner.arrays import Array
from dmql.planner.spatial.candidates import (
    Pairs,
    count_points,
    near_boxes,
    nearest_to_points,
    points_within,
)
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.predicates import CLOSE_TO, INTERSECTS, MEETING, holds
from dmql.planner.spatial.ruler import MINIMUM, Ruler

_GROWTH = 4


class Search:
    def __init__(
        self,
        objects: Places,
        features: Places,
        selves: Array | None = None,
        measure: str = MINIMUM,
        *,
        is_manhattan: bool = False,
    ) -> None:
        """`selves` has each object's own place among the features, or -1. It is no neighbour."""
        self.objects, self.features = objects, features
        self.selves = np.full(len(objects), -1) if selves is None else selves
        self._has_selves = bool((self.selves >= 0).any())
        self._measure, self._is_manhattan = measure, is_manhattan

    @cached_property
    def ruler(self) -> Ruler:
        return Ruler.of(self.objects, self.features, self._measure, is_manhattan=self._is_manhattan)

    def among(self, rows: Array) -> "Search":
        """With only these features, in ascending order."""
        if len(rows) == len(self.features):
            return self
        places = np.full(len(self.features) + 1, -1)
        places[rows] = np.arange(len(rows))
        selves = places[self.selves] if self._has_selves else self.selves
        return self._like(self.objects, self.features.take(rows), selves)

    def of_objects(self, rows: Array) -> "Search":
        return self._like(self.objects.take(rows), self.features, self.selves[rows])

    def of_features(self) -> "Search":
        """Relates the features to one another."""
        return self._like(self.features, self.features, np.arange(len(self.features)))

    def _like(self, objects: Places, features: Places, selves: Array) -> "Search":
        return Search(objects, features, selves, self._measure, is_manhattan=self._is_manhattan)

    def can_count(self, predicates: Sequence[str]) -> bool:
        """Whether `counts` gets by without listing the pairs."""
        return self.ruler.has_points_only and self.ruler.is_plain and set(predicates) <= {CLOSE_TO}

    def counts(self, predicates: Sequence[str], radius: float, enough: int | None = None) -> Array:
        """How many features each object is related to. Counting may stop at `enough`."""
        if self.can_count(predicates):
            most = len(self.features) if enough is None else enough + 1
            found = count_points(self.ruler.one, self.ruler.other, radius, most)
            return found - (self.selves >= 0)
        return np.bincount(self.related(predicates, radius)[0], minlength=len(self.objects))

    def nearby_kinds(self, kinds: Array, radius: float) -> Array:
        """For each object, a bit for each kind of feature within the radius, where it can count."""
        one, other = self.ruler.one, self.ruler.other
        return nearby_kinds(other.tree, kinds, one.tree, self.selves, one.straight(radius))

    def least_distances(self) -> Array:
        """From each object to its nearest feature, or NaN."""
        found, distances = self.pairs((), math.inf, 1), np.full(len(self.objects), np.nan)
        distances[found.objects] = found.distances
        return distances

    def pairs(self, predicates: Sequence[str], radius: float, k: int | None = None) -> Pairs:
        """Those that pass all the tests: by object, nearest first, and each object's first k."""
        if k is not None and not set(predicates) & set(MEETING):
            return self._nearest(predicates, radius, k)
        if self.can_count(predicates):
            found = points_within(self.ruler.one, self.ruler.other, radius)
            found = found.take(np.argsort(found.objects, kind="stable"))
            return self._of_two(found)
        ones, others = self.candidates(predicates, radius)
        return _first(_ordered(self._measured(predicates, radius, ones, others)), k)

    def related(self, predicates: Sequence[str], radius: float) -> tuple[Array, Array]:
        """The same pairs, in no order and unmeasured."""
        ones, others = self.candidates(predicates, radius)
        kept = self.passing(predicates, radius, ones, others)
        return ones[kept], others[kept]

    def candidates(self, predicates: Sequence[str], radius: float) -> tuple[Array, Array]:
        """Pairs that include all those that pass."""
        if not len(self.objects) or not len(self.features):
            return Pairs.joined([])[:2]
        objects, features = self.objects, self.features
        if not set(predicates) & set(MEETING):
            objects, features = self.ruler.one, self.ruler.other
        elif objects.are_points and features.are_points:
            radius = 0.0
        else:
            objects, features, radius = objects.on_map, features.on_map, 0.0
        if objects.are_points and features.are_points:
            ones, others, _ = points_within(objects, features, radius)
        else:
            ones, others = near_boxes(objects, features, radius)
        are_two = others != self.selves[ones] if self._has_selves else slice(None)
        return ones[are_two], others[are_two]

    def _of_two(self, pairs: Pairs) -> Pairs:
        """Without those of an object and itself."""
        return (
            pairs.where(pairs.features != self.selves[pairs.objects]) if self._has_selves else pairs
        )

    def passing(
        self, predicates: Sequence[str], radius: float, ones: Array, others: Array
    ) -> Array:
        """Which of some pairs pass, with no more measuring than it takes to tell."""
        kept, ruler = self._holding(predicates, ones, others), self.ruler
        are_at_zero = set(predicates) & set(MEETING) and self._measure == MINIMUM
        if radius == math.inf or are_at_zero or not len(kept):
            return kept
        ones, others = ones[kept], others[kept]
        if ruler.one.are_points or ruler.other.are_points or not ruler.is_plain:
            return kept[is_within(ruler.distances(ones, others), radius)]
        is_near = is_within(ruler.gaps(ones, others), radius)
        far = np.flatnonzero(~is_near)
        is_near[far] = holds(INTERSECTS, ruler.one, ruler.other, ones[far], others[far])
        return kept[is_near]

    def _holding(self, predicates: Sequence[str], ones: Array, others: Array) -> Array:
        kept = np.arange(len(ones))
        for predicate in (own for own in predicates if own != CLOSE_TO):
            kept = kept[holds(predicate, self.objects, self.features, ones[kept], others[kept])]
        return kept

    def _measured(
        self, predicates: Sequence[str], radius: float | Array, ones: Array, others: Array
    ) -> Pairs:
        kept = self._holding(predicates, ones, others)
        ones, others = ones[kept], others[kept]
        are_at_zero = set(predicates) & set(MEETING) and self._measure == MINIMUM
        distances = np.zeros(len(ones)) if are_at_zero else self.ruler.distances(ones, others)
        bounds = radius[ones] if isinstance(radius, np.ndarray) else radius
        return Pairs(ones, others, distances).where(is_within(distances, bounds))

    def _nearest(self, predicates: Sequence[str], radius: float, k: int) -> Pairs:
        """Looks as far as some of the nearest anchors, and farther where too few pass."""
        objects, features = self.ruler.one, self.ruler.other
        count = min(k + self._has_selves, len(features))
        if not count or not len(objects):
            return Pairs.joined([])
        if objects.are_points and self.ruler.is_plain and set(predicates) <= {CLOSE_TO}:
            found = self._of_two(nearest_to_points(objects, features, count, radius))
            return _first(found, k) if count > k else found
        anchors = features if features.are_points else replace(features, outlines=None)
        open_rows, reach, parts = np.arange(len(objects)), np.zeros(len(objects)), []
        while len(open_rows):
            asking, is_all = objects.take(open_rows), count == len(features)
            ones, others, gaps = nearest_to_points(asking, anchors, count, math.inf)
            farthest = gaps[count - 1 :: count]
            if self.ruler.has_points_only:
                # Features that tie with the farthest may not have been listed.
                farthest = farthest * (1 - 1e-9) - np.finfo(np.float64).tiny
            reach[open_rows] = radius if is_all else np.minimum(farthest, radius)
            if not self.ruler.has_points_only:
                ones, others = near_boxes(asking, features, reach[open_rows])
            ones = open_rows[ones]
            are_two = others != self.selves[ones]
            found = self._measured(predicates, reach, ones[are_two], others[are_two])
            is_done = (np.bincount(found.objects, minlength=len(objects)) >= k) | (reach == radius)
            parts.append(found.where(is_done[found.objects]))
            open_rows, count = open_rows[~is_done[open_rows]], min(count * _GROWTH, len(features))
        return _first(_ordered(Pairs.joined(parts)), k)


def is_within(distances: Array, radius: float | Array) -> Array:
    return distances <= radius * math.sqrt(squared_radius(1))


def ranks(objects: Array) -> Array:
    """Each pair's place among its object's, from 0. Those stand together."""
    places = np.arange(len(objects))
    return places - np.maximum.accumulate(places * (np.diff(objects, prepend=-1) != 0))


def _ordered(pairs: Pairs) -> Pairs:
    """Doubles from zero up rank as their bits do."""
    return pairs.take(order_by([pairs.objects, pairs.distances.view(np.int64), pairs.features]))


def _first(pairs: Pairs, k: int | None) -> Pairs:
    return pairs if k is None else pairs.where(ranks(pairs.objects) < k)

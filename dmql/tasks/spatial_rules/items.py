"""Gives each object its spatial items, such as close_to=park."""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pyarrow as pa

from dmql.kernels.points.nearby_kinds import MOST_KINDS
from dmql.planner.arrays import Array
from dmql.planner.levelled import Section
from dmql.planner.spatial.predicates import (
    CLOSE_TO,
    CONTAINS,
    INSIDE,
    INTERSECTS,
    MEETING,
    implies,
)
from dmql.planner.spatial.search import Search
from dmql.tasks.shared.spatial.scene import Scene

_JUDGED_SORTS, _MOST_SEARCHES = 32, 4
_NEAR_SHARE = 0.1


class ItemReader:
    """Has an attribute for each predicate, whose values are the kinds of feature."""

    is_list = True

    def __init__(self, scene: Scene, least_count: Callable[[int], int] = lambda _: 1) -> None:
        """From the number of rows, `least_count` gives that which an item must reach."""
        self._scene, self._least_count = scene, least_count
        self._given = scene.request.settings["predicate"]
        locations = (scene.location, *(layer.location for layer in scene.layers))
        has_shapes = any(len(location.columns) == 1 for location in locations)
        self.predicates = self._given or (CLOSE_TO, *(INTERSECTS, INSIDE, CONTAINS) * has_shapes)
        self.attribute_count, self.columns = len(self.predicates), scene.terms
        self.radius: float | None = None

    def sections(self, columns: list[pa.ChunkedArray]) -> Iterator[Section]:
        scene, radius = self._scene, self._scene.request.settings["radius"]
        scene.load(columns, [radius])
        scene.source.context.engine.note("Relate each row to the kinds of feature, by an index.")
        if not set(self.predicates) <= set(MEETING):
            self.radius = radius.value if radius else self._chosen_radius()
        least, kinds = self._least_count(len(columns[0])), scene.kinds
        for predicate in self.predicates:
            rows, codes = [np.zeros(0, np.uint32)], [np.zeros(0, np.uint32)]
            for objects, features, search in scene.parts if self._is_telling(predicate) else ():
                own_rows = scene.rows[objects].astype(np.uint32)
                for ones, sorts in self._related(search, kinds.sorts[features], predicate, least):
                    for level in kinds.members[:, sorts]:
                        own = np.broadcast_to(level.astype(np.uint32), ones.shape)
                        named = slice(None) if (level >= 0).all() else own < len(kinds.names)
                        rows.append(own_rows[ones[named]])
                        codes.append(own[named])
            yield Section(kinds.spelled(), np.concatenate(codes), np.concatenate(rows))

    def _is_telling(self, predicate: str) -> bool:
        """Unasked, a predicate is left out where it could only repeat another."""
        objects, features = self._scene.objects, self._scene.features
        if self._given or predicate == CLOSE_TO:
            return True
        if predicate == INTERSECTS:
            return not (objects.are_points or features.are_points)
        return not (features if predicate == INSIDE else objects).are_points

    def _chosen_radius(self) -> float:
        scene = self._scene
        if not len(scene.objects) or not len(scene.features):
            return 0.0
        search, features = scene.sample()
        sorts = scene.kinds.sorts[features]
        commonest = np.argsort(-np.bincount(sorts), kind="stable")[:_JUDGED_SORTS]
        nearest = [
            search.among(np.flatnonzero(sorts == own)).least_distances() for own in commonest
        ]
        distances = np.concatenate(nearest)
        apart = distances[distances > 0]
        usual = float(np.quantile(apart, _NEAR_SHARE)) if len(apart) else 0.0
        return scene.chosen_radius(usual, "which puts a row close to about a tenth of the kinds")

    def _related(
        self, search: Search, sorts: Array, predicate: str, least: int
    ) -> Iterator[tuple[Array, Array]]:
        """Objects, and the sort of feature that each, or all, are so related to."""
        radius = math.inf if self.radius is None else self.radius
        is_point = search.features.sizes == 1
        if predicate == CLOSE_TO and search.objects.are_points:
            dots = np.flatnonzero(is_point)
            present, places = np.unique(sorts[dots], return_inverse=True)
            if 0 < len(present) <= _MOST_SEARCHES * MOST_KINDS and search.among(dots).can_count(()):
                for first in range(0, len(present), MOST_KINDS):
                    own = np.flatnonzero(places // MOST_KINDS == first // MOST_KINDS)
                    masks = search.among(dots[own]).nearby_kinds(places[own] - first, radius)
                    for place, sort in enumerate(present[first : first + MOST_KINDS]):
                        yield np.flatnonzero(masks & np.uint64(1 << place) != 0), sort
                search, sorts = search.among(np.flatnonzero(~is_point)), sorts[~is_point]
        elif predicate == INSIDE and not self._given:
            search, sorts = search.among(np.flatnonzero(~is_point)), sorts[~is_point]
        yield from self._refined(search, sorts, predicate, radius, least)

    def _refined(
        self, search: Search, sorts: Array, predicate: str, radius: float, least: int
    ) -> Iterator[tuple[Array, Array]]:
        """Progressive refinement: what is rare even by bounding boxes gets no exact test."""
        ones, others = search.candidates([predicate], radius)
        may_pass = self._may_be_frequent(sorts[others], least)
        ones, others = ones[may_pass], others[may_pass]
        passing = search.passing([predicate], radius, ones, others)
        yield ones[passing], sorts[others[passing]]

    def _may_be_frequent(self, sorts: Array, least: int) -> Array:
        """For the sort of each candidate. A kind has no more objects than candidates."""
        kinds = self._scene.kinds
        by_sort = np.bincount(sorts, minlength=kinds.members.shape[1])
        weights = np.tile(by_sort, len(kinds.members))
        by_kind = np.bincount(kinds.members.ravel() + 1, weights, 1)
        by_kind[0] = 0
        return (by_kind[kinds.members + 1] >= least).any(axis=0)[sorts]

    def ancestry(self, firsts: list[int]) -> Iterator[Array]:
        """No rule is to say that what is inside a lake is close to water."""
        nesting = np.array(self._scene.kinds.nesting(), np.int64).reshape(-1, 2)
        for (one, first), (other, later) in product(
            zip(self.predicates, firsts, strict=True), repeat=2
        ):
            if implies(one, other):
                pairs = nesting + np.array([first, later])
                yield pairs[pairs[:, 0] != pairs[:, 1]]

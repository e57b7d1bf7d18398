"""Outliers by their neighbours: distance-based, and by the local outlier factor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmql.errors import Error
from dmql.kernels.points import kdtree
from dmql.kernels.points.neighbours import Neighbours, count_within, nearest
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, positive_whole
from dmql.tasks.outliers.model import MEASURING, Remoteness, Training, points_of, rows_and_space
from dmql.tasks.shared.distances.options import RADIUS

MOST_NEIGHBOURS = 1_000

_PEERS = 5


@dataclass(frozen=True)
class _Neighbourly(Remoteness):
    """A known point at distance 0 is taken for the row itself, so APPLY repeats MINE's scores."""

    takes_batches = False

    known: Array
    k: int

    @cached_property
    def tree(self) -> kdtree.Tree:
        return kdtree.build(self.known)

    def tree_of(self, points: Array) -> kdtree.Tree:
        return self.tree if np.array_equal(points, self.known) else kdtree.build(points)

    def others(self, queries: kdtree.Tree) -> Neighbours:
        """k for each. A lone known point is its own neighbour."""
        found = nearest(self.tree, queries, min(self.k + 1, self.known.shape[1]))
        is_known = found.distances[:, :1] == 0
        rows, distances = (
            own[:, -self.k :]
            if is_known.all()
            else np.where(is_known, own[:, -self.k :], own[:, : self.k])
            for own in found
        )
        return Neighbours(rows, self.space.travelled(distances))

    def peers(self, neighbours: Array) -> Array:
        """The last neighbours, since the first may be fellow outliers."""
        return np.array([line[neighbours[:, -_PEERS:]].mean(axis=1) for line in self.known])


@dataclass(frozen=True)
class Distant(_Neighbourly):
    radius: float | None = None

    def measure(self, points: Array, *, explains: bool) -> tuple[Array, Array | None]:
        queries, count = self.tree_of(points), self.known.shape[1]
        found = self.others(queries)
        scores = found.distances[:, -1].copy()
        if self.radius is not None:
            far = count - count_within(self.tree, queries, self.space.straight(self.radius), count)
            scores = far / np.maximum(count - count_within(self.tree, queries, 0, 1).clip(0, 1), 1)
        return scores, self.peers(found.rows) if explains else None


@dataclass(frozen=True)
class LocalFactor(_Neighbourly):
    """Breunig et al. 2000. The known points are distinct, or copies would be infinitely dense."""

    reaches: Array
    """Each known point's distance to its k-th neighbour."""
    densities: Array

    def measure(self, points: Array, *, explains: bool) -> tuple[Array, Array | None]:
        queries = self.tree_of(points)
        if self._searched:
            found, copies = self._searched.pop(), nearest(self.tree, queries, 1, 0).rows[:, 0]
            if (copies >= 0).all():
                scores, peers = self._factors(found, explains=explains)
                return scores[copies], None if peers is None else peers[:, copies]
        return self._factors(self.others(queries), explains=explains)

    def _factors(self, found: Neighbours, *, explains: bool) -> tuple[Array, Array | None]:
        scores = self.densities[found.rows].mean(axis=1) * _sparsities(found, self.reaches)
        return scores, self.peers(found.rows) if explains else None

    @cached_property
    def _searched(self) -> list[Neighbours]:
        """The known points' own neighbours, from learning until those points are judged."""
        return []

    @staticmethod
    def of(plain: Distant) -> "LocalFactor":
        found = plain.others(plain.tree)
        reaches = found.distances[:, -1].copy()
        densities = 1 / _sparsities(found, reaches)
        model = LocalFactor(plain.space, plain.known, plain.k, reaches, densities)
        model._searched.append(found)
        return model


def _sparsities(found: Neighbours, reaches: Array) -> Array:
    sparsities = np.maximum(found.distances, reaches[found.rows]).mean(axis=1)
    return np.where(sparsities > 0, sparsities, 1)


def _neighbour_count(training: Training, points: Array) -> int:
    given, others = training.settings.given("k"), max(points.shape[1] - 1, 1)
    if given is None:  # In a small table, most rows would be every row's neighbours.
        return int(min(training.settings["k"], max(others // 3, 1)))
    if given.value > MOST_NEIGHBOURS:
        raise Error(f"k is at most {MOST_NEIGHBOURS:,}.", given.span)
    if given.value > others:
        training.notices.append(f"Lowered k to {others}, since there are no more neighbours.")
    return int(min(given.value, others))


def _distant(training: Training) -> Distant:
    rows, space = rows_and_space(training)
    points = points_of(space, rows)
    radius = training.settings["radius"]
    if radius and (given := training.settings.given("k")):
        raise Error("k and a radius each say what to measure.", given.span, "Remove one.")
    return Distant(space, points, _neighbour_count(training, points), radius and radius.value)


def _distinct(points: Array) -> Array:
    """The first of each set of copies. Only points that tie on some direction can be copies."""
    shadows = np.zeros(points.shape[1])
    for index, line in enumerate(points):
        shadows += line * np.cos(index)
    ascending = np.sort(shadows)
    tied = np.flatnonzero(np.isin(shadows, ascending[1:][ascending[1:] == ascending[:-1]]))
    if not len(tied):
        return points
    tree = kdtree.build(points.take(tied, axis=1))
    is_kept = np.ones(len(shadows), np.bool_)
    is_kept[tied] = nearest(tree, tree, 1, 0).rows[:, 0] == np.arange(len(tied))
    return points.compress(is_kept, axis=1)


def _local_factor(training: Training) -> LocalFactor:
    rows, space = rows_and_space(training)
    points = _distinct(points_of(space, rows))
    return LocalFactor.of(Distant(space, points, _neighbour_count(training, points)))


METHOD = (
    Method(
        ("distance", "knn"),
        "The distance to the k-th nearest row. With a radius, the share of rows farther than that.",
        Distant,
        _distant,
        (Option("k", positive_whole, "Which neighbour.", 10), RADIUS, *MEASURING),
    ),
    Method(
        ("lof", "density"),
        "The local outlier factor: how much sparser a row's surroundings are than its neighbours'.",
        LocalFactor,
        _local_factor,
        (Option("k", positive_whole, "How many neighbours.", 20), *MEASURING),
    ),
)

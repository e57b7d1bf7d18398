"""CURE (Guha, Rastogi and Shim 1998)."""

from fractions import Fraction

import numpy as np

from dmql.kernels.points.centres import nearest_centres, squared_distances
from dmql.planner.arrays import Array
from dmql.planner.options import Option, positive_whole, share
from dmql.tasks.clusters.hierarchy import Agglomeration, without_copies
from dmql.tasks.clusters.model import Fit, Prototypes
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem

_SAMPLE_ROWS = 2_500
_ROWS_A_CLUSTER_TO_WEED = 30


class _Cure:
    """A cluster's representatives are kept in the places of the members that they came from."""

    def __init__(self, points: Array, weights: Array, count: int, shrink: float) -> None:
        self._points, self._weights, self._count, self._shrink = points, weights, count, shrink
        self.clusters = Agglomeration(squared_distances(points, points.T), weights)
        self.representatives = points.copy()
        self.is_scattered = np.ones(points.shape[1], np.bool_)

    def merge_down_to(self, k: int) -> None:
        self.clusters.merge_down_to(k, self._costs_after)

    def weed(self, least_size: float, k: int) -> None:
        """Outliers show as clusters that grow slowly."""
        sizes = self.clusters.sizes
        if np.count_nonzero(sizes >= least_size) >= k:
            self.clusters.drop(np.flatnonzero((sizes > 0) & (sizes < least_size)))
            self.is_scattered &= self.clusters.labels >= 0

    def _costs_after(self, kept: int, _: int) -> Array:
        labels = self.clusters.labels
        members = np.flatnonzero(labels == kept)
        points = self._points.take(members, axis=1)
        mean = np.average(points, axis=1, weights=self._weights[members], keepdims=True)
        chosen = members[_scattered(points, mean, self._count)]
        self.is_scattered[members], self.is_scattered[chosen] = False, True
        own = self._points[:, chosen] + self._shrink * (mean - self._points[:, chosen])
        self.representatives[:, chosen] = own
        others, costs = np.flatnonzero(self.is_scattered), np.full(len(labels), np.inf)
        gaps = nearest_centres(self.representatives.take(others, axis=1), own.T).best
        np.minimum.at(costs, labels[others], gaps)
        return costs


def _scattered(points: Array, mean: Array, count: int) -> list[int]:
    """The point farthest from the mean, and then each time the one farthest from those chosen."""
    if points.shape[1] <= count:
        return list(range(points.shape[1]))
    chosen = [int(np.square(points - mean).sum(axis=0).argmax())]
    gaps = np.full(points.shape[1], np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.square(points - points[:, chosen[-1:]]).sum(axis=0))
        chosen.append(int(gaps.argmax()))
    return chosen


def _fit(problem: Problem) -> Fit:
    k, settings = problem.k(), problem.settings
    firsts, copies = without_copies(problem.points.T)
    points, size = problem.points.take(firsts, axis=1), len(firsts)
    cure = _Cure(
        points, np.bincount(copies), settings["representatives"], float(settings["shrink"])
    )
    if size >= _ROWS_A_CLUSTER_TO_WEED * k:
        cure.merge_down_to(size // 3)
        cure.weed(2, k)
        cure.merge_down_to(3 * k)
        cure.weed(len(problem) / (_ROWS_A_CLUSTER_TO_WEED * k), k)
    cure.merge_down_to(k)
    owners = np.unique(cure.clusters.labels[cure.is_scattered], return_inverse=True)[1]
    model = Prototypes(problem.space, cure.representatives.compress(cure.is_scattered, 1), owners)
    return Fit(model, model.labels_of(problem.points))


METHOD = ClusterMethod(
    ("cure",),
    "Merges clusters by a few scattered points of each, which finds long and unequal ones.",
    Prototypes,
    _fit,
    (
        K,
        Option("representatives", positive_whole, "How many points stand for a cluster.", 10),
        Option("shrink", share, "How far they move towards its mean.", Fraction(3, 10)),
    ),
    sample_rows=_SAMPLE_ROWS,
)

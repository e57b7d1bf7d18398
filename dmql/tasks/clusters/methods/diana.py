"""DIANA (Kaufman and Rousseeuw 1990): a hierarchy built from the top down."""

from functools import partial
from heapq import heappop, heappush

import numpy as np

from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.tasks.clusters.hierarchy import merges_along
from dmql.tasks.clusters.methods.linkage import DENDROGRAM, fit_by_cutting
from dmql.tasks.clusters.model import Prototypes
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.shared.distances.options import GIVEN, MANHATTAN, RADIUS

MOST_ROWS = 5_000

_ROUNDING = 1e-12


def _splits(problem: Problem) -> Array:
    """The dendrogram, in which a split's height is the diameter of what was split."""
    waiting: list[tuple[float, int, Array, Array]] = []
    splits: list[tuple[int, int, float]] = []

    def wait(rows: Array, distances: Array) -> None:
        if len(rows) > 1:
            heappush(waiting, (-distances.max(), rows[0], rows, distances))

    wait(np.arange(len(problem)), problem.pairs.square())
    while waiting:
        check_stop()
        negated, first, rows, distances = heappop(waiting)
        if not negated:  # Copies of one row.
            splits += ((first, row, 0) for row in rows[1:])
            continue
        leaves = _splinter(distances, -negated * _ROUNDING)
        splits.append((rows[leaves][0], rows[~leaves][0], -negated))
        for side in (leaves, ~leaves):
            wait(rows[side], distances[np.ix_(side, side)])
    joins = np.array(splits[::-1])
    return merges_along(joins[:, :2].astype(np.int64), joins[:, 2])


def _splinter(distances: Array, negligible: float) -> Array:
    """The most remote row leaves. Then others follow, while one is nearer to those that left."""
    totals, to_leavers = distances.sum(axis=1), np.zeros(len(distances))
    leaves, row = np.zeros(len(distances), np.bool_), totals.argmax()
    for count in range(1, len(distances)):
        leaves[row] = True
        to_leavers += distances[row]
        if not (others := len(distances) - count - 1):
            break
        gains = np.where(leaves, 0, (totals - to_leavers) / others - to_leavers / count)
        if gains[row := gains.argmax()] <= negligible:
            break
    return leaves


METHOD = ClusterMethod(
    ("diana",),
    "Splits the cluster with the largest diameter in two, again and again.",
    Prototypes,
    partial(fit_by_cutting, _splits),
    (K, RADIUS, DENDROGRAM),
    most_rows=(MOST_ROWS, "kmeans"),
    distances=(MANHATTAN, GIVEN),
)

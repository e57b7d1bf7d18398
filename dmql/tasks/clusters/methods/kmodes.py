"""k-modes, which with numbers among the columns is k-prototypes (Huang 1998)."""

import numpy as np

from dmql.kernels.points.centres import nearest_centres
from dmql.kernels.points.kmeans import Sample, kmeans, seeds
from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED
from dmql.tasks.clusters.model import Centres, Fit
from dmql.tasks.clusters.problem import START, ClusterMethod, K, Problem
from dmql.tasks.clusters.quality import sums_by_label

_SAMPLE_ROWS = 10_000
_RESTARTS = 10
_MOST_ROUNDS = 100


def _fit(problem: Problem) -> Fit:
    k, random = problem.k(), problem.random
    if problem.settings["start"] == "first":
        start = problem.points[:, :k].T
    else:
        rows = np.union1d(problem.sample(_SAMPLE_ROWS), problem.distinct_rows(k))
        points = problem.points.take(rows, axis=1)
        starts = [_modes(problem, kmeans(points, k, random)[0])]
        starts += (seeds(Sample.of(points), k, random) for _ in range(_RESTARTS))
        start = min((_settled(problem, points, own) for own in starts), key=lambda own: own[0])[1]
    model = Centres.at(problem.space, _settled(problem, problem.points, start)[1].T)
    return Fit(model, model.labels_of(problem.points))


def _settled(problem: Problem, points: Array, centres: Array) -> tuple[float, Array]:
    """The cost and the centres. As unequal categories are 1 apart, the cost counts mismatches."""
    found = nearest_centres(points, centres)
    for _ in range(_MOST_ROUNDS):
        check_stop()
        sizes = np.bincount(found.labels, minlength=len(centres))
        means = (sums_by_label(points, found.labels, len(centres)) / sizes.clip(1)).T
        if not sizes.all():  # An empty cluster takes over the row that is served worst.
            means[sizes == 0] = points[:, found.best.argmax()]
        centres, before = _modes(problem, means), found.best.sum()
        found = nearest_centres(points, centres)
        if found.best.sum() >= before * (1 - 1e-12):
            break
    return float(found.best.sum()), centres


def _modes(problem: Problem, means: Array) -> Array:
    """Each category becomes its commonest value, and numbers stay."""
    return problem.space.points(problem.space.restore(means.T, problem.rows.features)).T


METHOD = ClusterMethod(
    ("kmodes", "kprototypes"),
    "As k-means, but a centre has the commonest value of each category.",
    Centres,
    _fit,
    (K, START),
    sample_rows=UNLIMITED,
)

"""k-means."""

import numpy as np

from dmql.kernels.points.kmeans import Sample, kmeans, lloyd
from dmql.planner.options import UNLIMITED
from dmql.tasks.clusters.model import Centres, Fit
from dmql.tasks.clusters.problem import START, ClusterMethod, K, Problem


def _fit(problem: Problem) -> Fit:
    points, k = problem.points, problem.k()
    if problem.settings["start"] == "first":
        centres, found = lloyd(Sample.of(points), np.ascontiguousarray(points[:, :k].T), 0)
        labels = found.labels
    else:
        centres, labels = kmeans(points, k, problem.random)
    return Fit(Centres.at(problem.space, centres.T), labels)


METHOD = ClusterMethod(
    ("kmeans", "squared_error"),
    "Compact clusters, with the least squared distance to their means.",
    Centres,
    _fit,
    (K, START),
    spreads=True,
    sample_rows=UNLIMITED,
)

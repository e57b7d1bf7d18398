"""BIRCH: a tree of subclusters, which k-means then groups."""

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.birch import subclusters
from dmql.kernels.points.centres import nearest_centres
from dmql.kernels.points.kmeans import Sample, improved, seeds
from dmql.planner.options import UNLIMITED
from dmql.tasks.clusters.model import Fit, Prototypes
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.shared.distances.options import RADIUS

_JUDGED_ROWS = 4_000
_SUBCLUSTERS_A_CLUSTER = 10


def _fit(problem: Problem) -> Fit:
    space, points = problem.space, problem.points
    k = None if problem.radius is not None and "k" not in problem.settings else problem.k()
    if problem.radius is None:
        radius = _fitting_radius(problem, k or 1)
        while (centres := subclusters(points, radius)).shape[1] < (k or 1) and radius:
            radius = radius / 4 if radius > points.std() * 1e-6 else 0
    else:
        centres = subclusters(points, space.straight(problem.radius))
    leaves = Prototypes(space, centres, np.arange(centres.shape[1]))
    labels = leaves.labels_of(points)
    if k is None:
        return Fit(leaves, labels)
    used, sizes = np.unique(labels, return_counts=True)
    if len(used) < k:
        message = f"The radius leaves only {len(used):,} of the {k:,} clusters wanted."
        raise Error(message, hint="Give a smaller radius.")
    sample = Sample(centres.take(used, axis=1), sizes.astype(np.float64))
    groups = improved(sample, seeds(sample, k, problem.random), problem.random).found.labels
    return Fit(Prototypes(space, sample.points, groups), groups[used.searchsorted(labels)])


def _fitting_radius(problem: Problem, k: int) -> float:
    """One that leaves several subclusters for each cluster, whatever the number of columns."""
    sample = Sample.of(problem.points.take(problem.sample(_JUDGED_ROWS), axis=1))
    centres = seeds(sample, max(100, _SUBCLUSTERS_A_CLUSTER * k), problem.random)
    return float(np.sqrt(nearest_centres(sample.points, centres).best.mean() / 2))


METHOD = ClusterMethod(
    ("birch",),
    "Sums the rows up in one pass as subclusters within the radius, then groups those into k.",
    Prototypes,
    _fit,
    (K, RADIUS),
    sample_rows=UNLIMITED,
)

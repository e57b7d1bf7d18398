"""ISODATA (Ball and Hall 1965): k-means that splits wide clusters and merges close ones."""

from dataclasses import replace
from itertools import count

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.centres import squared_distances
from dmql.kernels.points.kmeans import Sample, kmeans, lloyd
from dmql.planner.arrays import Array
from dmql.tasks.clusters.model import Centres, Fit
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.clusters.quality import sums_by_label
from dmql.tasks.shared.distances.options import RADIUS

_SAMPLE_ROWS = 100_000
_MOST_CLUSTERS = 1_000
_ROUNDS_WITH_MERGES = 40
"""Splitting can undo a merge, so only splits go on for as long as they are needed."""
_USUAL_SLACK = 1.25


def _fit(problem: Problem) -> Fit:
    points, is_k_needed = problem.points, problem.radius is None or "k" in problem.settings
    centres, labels = kmeans(points, problem.k() if is_k_needed else 1, problem.random)
    radius = _radius(problem, centres, labels)
    for rounds in count():
        used, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        centres = centres[used]
        variances = (
            sums_by_label(_squared_gaps(points, centres, labels), labels, len(used)) / sizes
        ).T
        if (is_wide := variances.sum(axis=1) > radius**2).any():
            changed = _split(centres, variances, is_wide)
        elif rounds < _ROUNDS_WITH_MERGES:
            changed = _merged(centres, variances.sum(axis=1), sizes, radius)
        else:
            break
        if len(changed) == len(centres):
            break
        if len(changed) > _MOST_CLUSTERS or rounds > _MOST_CLUSTERS:
            raise Error(
                f"This makes over {_MOST_CLUSTERS:,} clusters.", hint="Give a larger radius."
            )
        centres, found = lloyd(Sample.of(points), changed, 0)
        labels = found.labels
    return Fit(Centres.at(problem.space, centres.T), labels)


def _squared_gaps(points: Array, centres: Array, labels: Array) -> Array:
    return np.square(points - centres.T.take(labels, axis=1))


def _radius(problem: Problem, centres: Array, labels: Array) -> float:
    """Between points. Below the least, rounding would make copies of one row look wide."""
    space, least = problem.space, 1e-9 * float(np.abs(problem.points).max())
    if problem.radius is not None:
        return max(space.straight(problem.radius), least)
    usual = np.sqrt(_squared_gaps(problem.points, centres, labels).sum(axis=0).mean())
    chosen = float(f"{space.travelled(usual * _USUAL_SLACK):.3g}")
    problem.notices.append(f"Chose {space.as_setting('radius', chosen)}.")
    return max(space.straight(chosen), least)


def _split(centres: Array, variances: Array, is_wide: Array) -> Array:
    """A standard deviation either way, along the dimension with the largest."""
    wide, spreads = centres[is_wide], np.sqrt(variances[is_wide])
    steps = spreads * (np.arange(wide.shape[1]) == spreads.argmax(axis=1)[:, None])
    return np.concatenate([centres[~is_wide], wide - steps, wide + steps])


def _merged(centres: Array, variances: Array, sizes: Array, radius: float) -> Array:
    """Pairs within two radii of each other, nearest first, unless they would be split again."""
    gaps = squared_distances(np.ascontiguousarray(centres.T), centres)
    shares = sizes[:, None] / np.add.outer(sizes, sizes)
    joint = shares * variances[:, None] + shares.T * variances + shares * shares.T * gaps
    pairs = np.argwhere(np.triu((gaps <= 4 * radius**2) & (joint <= radius**2), 1))
    is_free, merged = np.ones(len(centres), np.bool_), []
    for pair in pairs[np.argsort(gaps[*pairs.T], kind="stable")]:
        if is_free[pair].all():
            is_free[pair] = False
            merged.append(np.average(centres[pair], axis=0, weights=sizes[pair]))
    return np.vstack([centres[is_free], *merged])


METHOD = ClusterMethod(
    ("isodata",),
    "k-means that splits the clusters that are wider than a radius, and merges close ones.",
    Centres,
    _fit,
    (
        replace(K, summary="How many clusters to start from."),
        replace(RADIUS, summary="The largest root mean square distance of rows from their centre."),
    ),
    sample_rows=_SAMPLE_ROWS,
)

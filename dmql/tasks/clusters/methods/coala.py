"""COALA (Bae and Bailey 2006): a good clustering that differs from a known one."""

import numpy as np

from dmql.kernels.points.kmeans import kmeans
from dmql.planner.arrays import Array
from dmql.planner.options import Option, positive_whole, share
from dmql.tasks.clusters.hierarchy import Agglomeration
from dmql.tasks.clusters.model import Fit, Prototypes
from dmql.tasks.clusters.problem import ClusterMethod, Problem
from dmql.tasks.clusters.similarity import indices
from dmql.tasks.shared.distances.options import MANHATTAN
from dmql.tasks.shared.distances.pairs import Pairs

_SAMPLE_ROWS = 3_000
_QUALITIES, _UNLIKE = (0.6, 0.5, 0.4, 0.3, 0.2, 0.1), 0.2


def _fit(problem: Problem) -> Fit:
    known, is_k_given = problem.known, "k" in problem.settings
    if known is None:
        known = kmeans(problem.points, problem.k(), problem.random)[1]
        problem.notices.append("Sought clusters unlike those of k-means. ANALYZE can name others.")
    k = problem.k() if is_k_given else len(problem.distinct_rows(len(np.unique(known))))
    rows = problem.sample(_SAMPLE_ROWS)
    if len(rows) < len(problem):
        problem.notices.append(
            f"Found the clusters in a sample of {len(rows):,}, then placed all rows."
        )
    pairs = problem.pairs.take(rows)
    known = np.unique(known[rows], return_inverse=True)[1]
    if "quality" in problem.settings:
        labels = _merged(pairs.square(), known, k, float(problem.settings["quality"]))
    else:
        labels = _unlike_enough(pairs, known, k, problem.notices)
    model = Prototypes(problem.space, pairs.points, labels)
    return Fit(model, model.labels_of(problem.points))


def _unlike_enough(pairs: Pairs, known: Array, k: int, notices: list[str]) -> Array:
    """No one quality will do: in a cloud without gaps, the paper's 0.6 gives the known clusters."""
    trials = []
    for quality in _QUALITIES:
        labels = _merged(pairs.square(), known, k, quality)
        trials.append((dict(indices(labels, known))["adjusted_rand"], quality, labels))
        if trials[-1][0] <= _UNLIKE:
            break
    likeness, quality, labels = min(trials, key=lambda trial: trial[0])
    notices.append(
        f"Chose quality = {quality}. The adjusted Rand index with the known clusters is "
        f"{round(likeness, 2) + 0:.2f}."
    )
    return labels


def _merged(distances: Array, known: Array, k: int, quality: float) -> Array:
    """Average link, which keeps the rows of a known cluster apart while that costs little."""
    unlike = np.where(known[:, None] == known, np.inf, distances)
    free, bound = (Agglomeration(own, np.ones(len(known))) for own in (distances, unlike))
    while len(free) > k:
        best, bound_best = free.cheapest(), bound.cheapest()
        is_near_enough = bound_best[0] < np.inf and best[0] >= quality * bound_best[0]
        _, kept, gone = bound_best if is_near_enough else best
        # An infinite cost stays so, since the merged cluster has the rows that caused it.
        sizes = free.sizes[[kept, gone], None]
        for merging, costs in ((free, distances), (bound, unlike)):
            means = (costs[[kept, gone]] * sizes).sum(axis=0) / sizes.sum()
            merging.merge(kept, gone, lambda *_, means=means: means)
    return np.unique(free.labels, return_inverse=True)[1]


METHOD = ClusterMethod(
    ("coala", "alternative"),
    "Clusters that differ from those in the column after ANALYZE, or else from those of k-means.",
    Prototypes,
    _fit,
    (
        Option("k", positive_whole, "How many clusters. If absent, as many as the known ones."),
        Option(
            "quality",
            share,
            "From 0, to differ at any cost, to 1, for average link. If absent, it is chosen.",
        ),
    ),
    distances=(MANHATTAN,),
    avoids_known=True,
)

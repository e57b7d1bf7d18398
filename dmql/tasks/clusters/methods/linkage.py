"""Hierarchical clustering, and clustering by a minimum spanning tree."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.linkage import merged_pairs
from dmql.kernels.points.neighbours import squared_radius
from dmql.planner.arrays import Array
from dmql.planner.options import Option, boolean, one_of
from dmql.tasks.clusters.hierarchy import cut, merges_along
from dmql.tasks.clusters.model import Fit, Prototypes
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.shared.distances.options import GIVEN, MANHATTAN, RADIUS
from dmql.tasks.shared.distances.pairs import Pairs

MOST_ROWS, MOST_SPANNED_ROWS = 20_000, 50_000

DENDROGRAM = Option(
    "dendrogram", boolean, "Gives a row for each merge, in place of one for each cluster.", False
)
_EDGES = Option(
    "edges",
    one_of("longest", "inconsistent"),
    "Which to cut: the `longest`, or the `inconsistent`, which are long beside adjoining ones.",
    "longest",
)


def fit_by_cutting(merging: Callable[[Problem], Array], problem: Problem) -> Fit:
    if problem.radius is not None and (k_given := problem.settings.given("k")):
        raise Error("k and a radius each say where to cut.", k_given.span, "Remove one.")
    merges = merging(problem) if len(problem) > 1 else np.zeros((0, 4))

    def cuts(rows: Array, _: Array) -> Iterator[Array]:
        return (cut(merges, k)[rows] for k in count(2))

    if problem.radius is None:
        k = problem.k(cuts)
    else:
        heights = np.maximum.accumulate(merges[:, 2])
        k = 1 + int(np.count_nonzero(heights**2 > squared_radius(problem.radius)))
    labels = cut(merges, k)
    return Fit(Prototypes(problem.space, problem.points, labels), labels, merges=merges)


def _linked(linkage: str, problem: Problem) -> Array:
    """SciPy would copy the distances, and hold off an interrupt."""
    return merges_along(*merged_pairs(problem.pairs.condensed(), len(problem), linkage))


def _spanned(problem: Problem) -> Array:
    ends, lengths = _spanning_tree(problem.pairs)
    ranks = lengths
    if "edges" in problem.settings and problem.settings["edges"] == "inconsistent":  # Zahn 1971
        if given := problem.settings.given("radius"):
            raise Error("A radius cuts the longest edges, not the inconsistent ones.", given.span)
        totals, degrees = (np.bincount(ends.ravel(), w) for w in (lengths.repeat(2), None))
        beside = (totals[ends].sum(axis=1) - 2 * lengths) / (degrees[ends].sum(axis=1) - 2).clip(1)
        ranks = np.arctan2(lengths, beside)  # Orders as their ratio does, even at zero.
    order = np.lexsort((lengths, ranks))
    return merges_along(ends[order], lengths[order])


def _spanning_tree(pairs: Pairs) -> tuple[Array, Array]:
    """Prim's. SciPy's needs all distances at once, and takes a zero for a missing edge."""
    size, newest = len(pairs), 0
    ends, lengths = np.zeros((size, 2), np.int64), np.zeros(size)
    gaps, is_outside = np.full(size, np.inf), np.ones(size, np.bool_)
    ends[:, 1] = np.arange(size)
    for _ in range(size - 1):
        is_outside[newest], gaps[newest] = False, np.inf
        [distances] = pairs.between(slice(newest, newest + 1))
        nearer = np.flatnonzero((distances < gaps) & is_outside)
        gaps[nearer], ends[nearer, 0] = distances[nearer], newest
        newest = int(gaps.argmin())
        lengths[newest] = gaps[newest]
    return ends[1:], lengths[1:]


def _method(linkage: str, summary: str, instead: str, *other_names: str) -> ClusterMethod:
    """Single link follows from the spanning tree, which needs no matrix of distances."""
    is_single = linkage == "single"
    merging = _spanned if is_single else partial(_linked, linkage)
    return ClusterMethod(
        (f"{linkage}_link", linkage, f"{linkage}_linkage", *other_names),
        f"Merges the two clusters {summary}, again and again.",
        Prototypes,
        partial(fit_by_cutting, merging),
        (K, RADIUS, DENDROGRAM),
        most_rows=(MOST_SPANNED_ROWS if is_single else MOST_ROWS, instead),
        distances=(GIVEN,) if linkage in ("centroid", "ward") else (MANHATTAN, GIVEN),
    )


METHOD = (
    _method("single", "with the nearest pair of rows", "dbscan"),
    _method("complete", "whose farthest rows are nearest", "birch"),
    _method(
        "average", "whose rows are nearest on average", "birch", "hierarchical", "agglomerative"
    ),
    _method("centroid", "with the nearest means", "birch"),
    _method("ward", "that add the least squared error", "kmeans"),
    ClusterMethod(
        ("mst", "divisive"),
        "Cuts edges out of the minimum spanning tree.",
        Prototypes,
        partial(fit_by_cutting, _spanned),
        (K, RADIUS, DENDROGRAM, _EDGES),
        most_rows=(MOST_SPANNED_ROWS, "dbscan"),
        distances=(MANHATTAN, GIVEN),
    ),
)

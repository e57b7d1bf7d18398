"""ROCK (Guha, Rastogi and Shim 1999), for sets and categories."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dmql.errors import Error
from dmql.kernels.density import NOISE
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, share
from dmql.tasks.clusters.hierarchy import Agglomeration
from dmql.tasks.clusters.model import Clustering, Fit
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.distances.pairs import blocks

_SAMPLE_ROWS = 2_000
_BINS, _FEW_NUMBERS = 4, 8

_THETA = Option(
    "theta", share, "The Jaccard similarity from which rows are neighbours.", Fraction(1, 2)
)


@dataclass(frozen=True)
class Links(Clustering):
    items: Array
    """For each: its feature, and the least and greatest values that have it."""
    sets: Array
    """By sampled row, in the order of their labels, whether it has each item."""
    sizes: Array
    """By label, how many of the sampled rows."""
    theta: float

    @property
    def label_count(self) -> int:
        return len(self.sizes)

    def labels(self, rows: Rows) -> Array:
        """A copy of a sampled row goes with it, and any other row where its neighbours abound."""
        labels, known = np.empty(len(rows), np.int64), self.sets.astype(np.float32)
        owners = np.arange(len(self.sizes)).repeat(self.sizes)
        starts, expected = np.cumsum(self.sizes) - self.sizes, (self.sizes + 1) ** _rate(self.theta)
        for block in blocks(len(rows), len(known)):
            similarities = _jaccard(_sets(rows.values[:, block], self.items), known)
            near = np.add.reduceat(_is_near(similarities, self.theta), starts, 1, np.int32)
            best = np.where(near.any(axis=1), (near / expected).argmax(axis=1), NOISE)
            is_copy = similarities.max(axis=1) == 1
            labels[block] = np.where(is_copy, owners[similarities.argmax(axis=1)], best)
        return labels


def _items(rows: Rows) -> Iterator[tuple[int, float, float]]:
    """A flag is an item only when it is set. Other numbers count by value or by quartile."""
    for index, (feature, line) in enumerate(zip(rows.features, rows.values, strict=True)):
        values = np.unique(line[~np.isnan(line)])
        if feature.type == "BOOLEAN":
            values = values[[feature.categories[int(code)] == "true" for code in values]]
        elif not feature.is_category and np.isin(values, (0, 1)).all():
            values = values[values == 1]
        if feature.is_category or len(values) <= _FEW_NUMBERS:
            yield from ((index, value, value) for value in values)
        else:
            cuts = np.unique(np.nanquantile(line, np.arange(1, _BINS) / _BINS, method="lower"))
            lows, highs = [-np.inf, *np.nextafter(cuts, np.inf)], [*cuts, np.inf]
            yield from zip([index] * len(lows), lows, highs, strict=True)


def _sets(values: Array, items: Array) -> Array:
    own = values[items[:, 0].astype(np.int64)].T
    return ((items[:, 1] <= own) & (own <= items[:, 2])).astype(np.float32)


def _jaccard(sets: Array, others: Array) -> Array:
    """Two empty sets are alike."""
    shared = sets @ others.T
    either = sets.sum(axis=1)[:, None] + others.sum(axis=1) - shared
    return np.divide(shared, either, out=np.ones_like(shared), where=either > 0)


def _is_near(similarities: Array, theta: float) -> Array:
    return similarities >= np.float32(theta)


def _rate(theta: float) -> float:
    """A cluster's rows are expected to have its size to this power as neighbours."""
    return (1 - theta) / (1 + theta)


def _fit(problem: Problem) -> Fit:
    theta, given = float(problem.settings["theta"]), problem.settings.given("theta")
    if given and theta == 1:
        raise Error("theta must be below 1.", given.span)
    k = problem.k() if "k" in problem.settings else 1
    sample = problem.rows.take(problem.training_sample(_SAMPLE_ROWS))
    items = np.array(list(_items(sample)), np.float64).reshape(-1, 3)
    sets = _sets(sample.values, items)
    neighbours = _is_near(_jaccard(sets, sets), theta).astype(np.float32)
    links, power = (neighbours @ neighbours).astype(np.float64), 1 + 2 * _rate(theta)

    def costs(links: Array, size: Array, other_sizes: Array) -> Array:
        expected = (size + other_sizes) ** power - size**power - other_sizes**power
        return np.divide(-links, expected, out=np.full(links.shape, np.inf), where=links > 0)

    def costs_after(kept: int, gone: int) -> Array:
        links[kept] = links[:, kept] = (links[kept] + links[gone]) * (clusters.sizes > 0)
        return costs(links[kept], clusters.sizes[kept], clusters.sizes)

    clusters = Agglomeration(costs(links, np.ones(1), np.ones(1)))
    clusters.merge_down_to(k, costs_after)
    if "k" in problem.settings and len(clusters) > k:
        problem.notices.append(
            f"No links are left between these clusters. A theta below {theta:g} would join more."
        )
    order = np.argsort(clusters.labels, kind="stable")
    model = Links(problem.space, items, sets[order] > 0, clusters.sizes[clusters.sizes > 0], theta)
    return Fit(model, model.labels(problem.rows))


METHOD = ClusterMethod(
    ("rock",),
    "For sets and categories: merges the clusters whose rows share the most neighbours.",
    Links,
    _fit,
    (K, _THETA),
)

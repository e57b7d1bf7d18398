"""ROCK (Guha, Rastogi and Shim 1999), for sets and categories."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.density import NOISE
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, share
from dmql.tasks.clusters.choice import MOST_TRIED, SHAPELESS, Choice, chosen_k
from dmql.tasks.clusters.hierarchy import Agglomeration, without_copies
from dmql.tasks.clusters.model import Clustering, Fit
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.shared.distances.pairs import blocks
from dmql.wording import counted

_SAMPLE_ROWS = 2_000
_BINS, _FEW_NUMBERS = 4, 8

_FEW_ROWS, _THETA_FOR_FEW = 100, 0.5
"""Fewer rows are too few to choose theta from."""
_NEIGHBOURS = (0.05, 0.15, 0.4)
"""The share of the rows that a chosen theta makes a typical row's neighbours. The later ones are
tried while the links do not reach down to k clusters."""
_STRAYS, _LARGEST = 0.01, 2 / 3

_THETA = Option(
    "theta",
    share,
    "The Jaccard similarity from which rows are neighbours. If absent, it is chosen.",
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


def _thetas(problem: Problem, similarities: Array) -> list[float]:
    if given := problem.settings.given("theta"):
        if given.value == 1:
            raise Error("theta must be below 1.", given.span)
        return [float(given.value)]
    if len(similarities) < _FEW_ROWS:
        return [_THETA_FOR_FEW]
    ranks = [round((1 - share) * len(similarities)) for share in _NEIGHBOURS]
    typical = np.median(np.sort(similarities)[:, ranks], axis=0)
    return [min(max(int(100 * own + 1e-3), 5), 90) / 100 for own in typical.tolist()]


def _merged(
    similarities: Array, sizes: Array, theta: float, least_size: float, most: int
) -> dict[int, Array]:
    """For each number of clusters up to `most`, and for the final one, the last labels to have it.

    Smaller clusters do not count, and their rows are NOISE. Or the last merges would only take in
    strays, long after the large clusters had become one.
    """
    neighbours = _is_near(similarities, theta).astype(np.float32)
    links = ((neighbours * sizes.astype(np.float32)) @ neighbours) * np.outer(sizes, sizes)
    power = 1 + 2 * _rate(theta)

    def costs(links: Array, size: Array, other_sizes: Array) -> Array:
        expected = (size + other_sizes) ** power - size**power - other_sizes**power
        return np.divide(-links, expected, out=np.full(links.shape, np.inf), where=links > 0)

    def costs_after(kept: int, gone: int) -> Array:
        links[kept] = links[:, kept] = (links[kept] + links[gone]) * (clusters.sizes > 0)
        return costs(links[kept], clusters.sizes[kept], clusters.sizes)

    clusters, found = Agglomeration(costs(links, sizes[:, None], sizes), sizes), {}
    for left in range(len(links), 0, -1):
        clusters.merge_down_to(left, costs_after)
        is_large = clusters.sizes >= max(least_size, 1)
        count, is_final = int(is_large.sum()), len(clusters) > left or left == 1
        if count <= most or is_final:
            found[count] = np.where(is_large, is_large.cumsum() - 1, NOISE)[clusters.labels]
        if is_final:
            break
    return {own: labels for own, labels in found.items() if own >= count}


def _linked(
    merged: Callable[[float, float, int], dict[int, Array]],
    thetas: list[float],
    k: int | None,
    least_size: float,
) -> tuple[float, dict[int, Array]]:
    """The first theta that gives k clusters. Strays count as clusters only if none does without."""
    for size, theta in product((least_size, 1), thetas):
        found = merged(theta, size, k or MOST_TRIED)
        if (k or max(found)) in found and max(found):
            break
        if theta == thetas[-1] and max(found) >= (k or 1):
            break  # The links run out above k.
    return theta, found


def _chosen_k(distances: Array, found: dict[int, Array]) -> Choice | None:
    """Where no clusters are clear, the last merges only leave a fringe beside one of nearly all."""
    trials = [(count, found[count] + 1) for count in sorted(found) if count > 1]
    choice = chosen_k(distances, trials)
    if choice and choice.silhouette < SHAPELESS:
        even = [own for own in trials if np.bincount(own[1]).max() <= _LARGEST * len(distances)]
        return chosen_k(distances, even) or choice
    return choice


def _fit(problem: Problem) -> Fit:
    k = problem.k() if "k" in problem.settings else None
    items = np.array(list(_items(problem.rows)), np.float64).reshape(-1, 3)
    sets = _sets(problem.rows.values, items)
    similarities = _jaccard(sets, sets)
    firsts, copies = without_copies(sets)
    merged = partial(_merged, similarities[np.ix_(firsts, firsts)], np.bincount(copies))
    if k and k > len(firsts):
        problem.notices.append(f"The rows make only {counted(len(firsts), 'distinct set')}.")
        k = len(firsts)
    theta, found = _linked(merged, _thetas(problem, similarities), k, _STRAYS * len(sets))
    found = {count: labels[copies] for count, labels in found.items()}
    if "theta" not in problem.settings:
        problem.notices.append(f"Chose theta = {theta:g}.")
    if min(found) > (k or MOST_TRIED):
        problem.notices.append(
            f"No links are left between these clusters. A theta below {theta:g} would join more."
        )
    if k is None:
        if choice := _chosen_k(1 - similarities.astype(np.float64), found):
            problem.notices.append(choice.notice())
            k = choice.k
        elif max(found) == 1 < len(firsts):
            problem.notices.append("The links join all rows alike. A higher theta may part them.")
    labels = found[max(k or 1, min(found))]
    members = np.argsort(labels, kind="stable")[np.count_nonzero(labels == NOISE) :]
    model = Links(problem.space, items, sets[members] > 0, np.bincount(labels[members]), theta)
    return Fit(model, model.labels(problem.rows))


METHOD = ClusterMethod(
    ("rock",),
    "For sets and categories: merges the clusters whose rows share the most neighbours.",
    Links,
    _fit,
    (K, _THETA),
    sample_rows=_SAMPLE_ROWS,
    measures=False,
)

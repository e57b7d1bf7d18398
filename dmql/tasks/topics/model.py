"""Spherical k-means (Dhillon and Modha 2001): documents go with the centre of greatest cosine."""

from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dmql.kernels.points.kmeans import kmeans
from dmql.kernels.workers import abandonable, parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import Settings
from dmql.planner.sparse import Sparse, of_pairs
from dmql.tasks.clusters.choice import MOST_TRIED, chosen_k
from dmql.tasks.shared.documents.bag import Bag, weighted

MOST_TERMS = 50_000

_JUDGED, _FOR_THE_START = 2_000, 20_000
_MOST_ROUNDS = 30
_ROWS_A_PIECE = 8_192


@dataclass(frozen=True)
class Topics:
    terms: list[str]
    idf: Array
    centres: Array
    """By term and then cluster, largest cluster first. Each has length 1."""

    def weights(self, bag: Bag) -> Sparse:
        return weighted(bag.counts_of(arrays.strings(self.terms)), self.idf)

    def place(self, bag: Bag) -> tuple[Array, Array]:
        """Each document's cluster from 1 and its cosine, or two zeros if it shares no term."""
        labels, cosines = _nearest(self.weights(bag), self.centres)
        return np.where(cosines > 0, labels + 1, 0), cosines


class Problem(NamedTuple):
    bag: Bag
    settings: Settings
    notices: list[str]


def fit(problem: Problem) -> Topics:
    bag, settings, notices = problem
    holders = bag.holders()
    # A term of a single document ties it to no other.
    usable = np.count_nonzero(holders > 1) or len(holders)
    if usable > MOST_TERMS:
        notices.append(f"Used the {MOST_TERMS:,} commonest terms.")
    kept = np.sort(np.argsort(-holders, kind="stable")[: min(usable, MOST_TERMS)])
    terms, idf = bag.terms.take(arrays.to_arrow(kept)).to_pylist(), bag.idf(settings["idf"])[kept]
    weights, random = weighted(bag.counts[:, kept], idf), np.random.default_rng(settings["seed"])
    # Sorted by what they say, documents are sampled alike however the rows were ordered.
    signatures = weights @ (1 + random.random(len(kept)))
    weights = weights[np.argsort(signatures)[np.count_nonzero(signatures == 0) :]]
    if not weights.shape[0]:
        return Topics(terms, idf, np.zeros((len(terms), 0)))
    k = settings["k"] or _chosen_k(_sample(weights, _JUDGED, random), random, notices)
    sample = _sample(weights, _FOR_THE_START, random)
    centres = _settled(weights, _start(sample, _reduced(sample, k, random), k, random))
    sizes = np.bincount(_nearest(weights, centres)[0], minlength=centres.shape[1])
    order = np.lexsort((centres.argmax(axis=0), -sizes))[: np.count_nonzero(sizes)]
    return Topics(terms, idf, np.ascontiguousarray(centres[:, order]))


def _sample(weights: Sparse, size: int, random: Generator) -> Sparse:
    rows = weights.shape[0]
    return weights if rows <= size else weights[arrays.sample(rows, size, random)]


def _chosen_k(weights: Sparse, random: Generator, notices: list[str]) -> int:
    distances = (1 - (weights @ weights.T).toarray()).round(12).clip(0)
    np.fill_diagonal(distances, 0)
    reduced = _reduced(weights, MOST_TRIED, random)
    trials = (
        (k, _nearest(weights, _settled(weights, _start(weights, reduced, k, random)))[0])
        for k in count(2)
    )
    choice = chosen_k(distances, trials)
    # Texts share so few terms that even clear topics have a low silhouette, so none is shown.
    notices.append(f"Chose k = {choice.k if choice else 1}. For finer topics, give a larger k.")
    return choice.k if choice else 1


def _reduced(weights: Sparse, dimensions: int, random: Generator) -> Array:
    """The documents along their main directions, by direction and then document."""
    from sklearn.utils.extmath import randomized_svd

    seed = int(random.integers(2**31))
    decompose = partial(randomized_svd, weights, min(dimensions, *weights.shape), random_state=seed)
    return np.asarray((weights @ abandonable(decompose)[2].T).T)


def _start(weights: Sparse, reduced: Array, k: int, random: Generator) -> Array:
    """Among all terms, k-means stays where it starts. In k main directions, it finds its way."""
    points = np.ascontiguousarray(_unit_columns(reduced[:k]).round(12))
    return _centres(weights, kmeans(points, k, random)[1])


def _settled(weights: Sparse, centres: Array) -> Array:
    before = np.zeros(0, np.int64)
    for _ in range(_MOST_ROUNDS):
        labels = _nearest(weights, centres)[0]
        if np.array_equal(labels, before):
            break
        centres, before = _centres(weights, labels), labels
    return centres


def _centres(weights: Sparse, labels: Array) -> Array:
    rows = np.arange(len(labels))
    members = of_pairs(labels, rows, np.ones(len(rows)), (int(labels.max()) + 1, len(rows)))
    return np.ascontiguousarray(_unit_columns((members @ weights).toarray().T))


def _unit_columns(matrix: Array) -> Array:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > 0, lengths, 1)


def _nearest(weights: Sparse, centres: Array) -> tuple[Array, Array]:
    labels, best = np.zeros(weights.shape[0], np.int64), np.zeros(weights.shape[0])

    def place(rows: slice) -> None:
        cosines = weights[rows] @ centres
        labels[rows], best[rows] = cosines.argmax(axis=1), cosines.max(axis=1)

    parallel_map(place, slices(len(labels), _ROWS_A_PIECE) if centres.size else [])
    return labels, np.minimum(best, 1)

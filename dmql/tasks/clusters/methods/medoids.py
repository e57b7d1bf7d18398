"""PAM and CLARA: clusters around rows of the table."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dmql.kernels.medoids import pam
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED, Option, positive_whole
from dmql.tasks.clusters.model import Centres, Fit
from dmql.tasks.clusters.problem import START, ClusterMethod, K, Problem
from dmql.tasks.distances.options import GIVEN, MANHATTAN
from dmql.tasks.distances.pairs import Pairs, blocks, distances

MOST_ROWS = 10_000

_ROWS_A_SAMPLE, _ROWS_A_MEDOID = 1_000, 10


def _growing(_: Array, square: Array) -> Iterator[Array]:
    medoids = pam(square, 1)
    while True:
        medoids = pam(square, len(medoids) + 1, medoids)
        yield square[medoids].argmin(axis=0)


def _around(medoids: Array, pairs: Pairs) -> tuple[float, Array]:
    """The total distance to the nearest medoids, and the labels."""
    if pairs.given is not None:
        pieces: Iterator[Array] = iter([pairs.between(medoids)])
    else:
        measure = partial(distances, pairs.space, others=pairs.points[:, medoids])
        pieces = (measure(pairs.points[:, b].copy()) for b in blocks(len(pairs), len(medoids)))
    costs, labels = zip(*((p.min(axis=0).sum(), p.argmin(axis=0)) for p in pieces), strict=True)
    return sum(costs), np.concatenate(labels)


def _fitted(problem: Problem, medoids: Array) -> Fit:
    model = Centres.at(problem.space, problem.points[:, medoids])
    if problem.pairs.given is None:
        return Fit(model, model.labels_of(problem.points), medoids)
    labels = _around(medoids, problem.pairs)[1]
    return Fit(Centres(problem.space, problem.points, labels), labels, medoids)


def _pam(problem: Problem) -> Fit:
    k = problem.k(_growing)
    start = list(range(k)) if problem.settings["start"] == "first" else None
    return _fitted(problem, np.array(pam(problem.pairs.square(), k, start)))


def _clara(problem: Problem) -> Fit:
    k = problem.k(_growing)
    size = min(max(_ROWS_A_SAMPLE, _ROWS_A_MEDOID * k), MOST_ROWS)
    # Rare points may be needed to make up k distinct ones.
    least, best = np.inf, problem.distinct_rows(k)
    for _ in range(problem.settings["samples"] if len(problem) > size else 1):
        rows = np.union1d(problem.sample(size), best)
        medoids = rows[pam(problem.pairs.take(rows).square(), k)]
        if (cost := _around(medoids, problem.pairs)[0]) < least:
            least, best = cost, medoids
    return _fitted(problem, best)


METHOD = (
    ClusterMethod(
        ("pam", "kmedoids"),
        "Clusters around medoids: the rows with the least total distance to the others.",
        Centres,
        _pam,
        (K, START),
        most_rows=(MOST_ROWS, "clara"),
        distances=(MANHATTAN, GIVEN),
    ),
    ClusterMethod(
        ("clara",),
        "PAM on samples, for any number of rows.",
        Centres,
        _clara,
        (K, Option("samples", positive_whole, "How many samples to try.", 5)),
        sample_rows=UNLIMITED,
        distances=(MANHATTAN, GIVEN),
    ),
)

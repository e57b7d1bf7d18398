"""PAM, CLARA and CLARANS: clusters around rows of the table."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from dmql.errors import Error
from dmql.kernels.hashing import hash_rows
from dmql.kernels.points.medoids import exchange_costs, nearest_two, pam
from dmql.kernels.workers import check_stop
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED, Option, at_most, positive_whole
from dmql.tasks.clusters.choice import distinct_rows_by
from dmql.tasks.clusters.flat import distinct
from dmql.tasks.clusters.model import Centres, Fit
from dmql.tasks.clusters.problem import START, ClusterMethod, K, Problem
from dmql.tasks.shared.distances.options import GIVEN, MANHATTAN
from dmql.tasks.shared.distances.pairs import Pairs, blocks, distances

MOST_ROWS = 10_000

_ROWS_A_SAMPLE, _ROWS_A_MEDOID = 1_000, 10
_SEARCHED_ROWS, _MOST_HELD_DISTANCES, _ROWS_A_TRIAL = 20_000, 10**7, 32
_TRIED_SHARE, _FEWEST_TRIES = 0.0125, 250
"""As Ng and Han (1994) advise."""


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


def _clarans(problem: Problem) -> Fit:
    k, size = problem.k(_growing), len(problem)
    if k * size > _MOST_HELD_DISTANCES:
        message = (
            f"For {size:,} rows, clarans takes a k of at most {_MOST_HELD_DISTANCES // size:,}."
        )
        raise Error(message, hint="USING clara and USING kmeans take more.")
    # Chance then goes by the points, and not by the order of rows.
    order = np.argsort(hash_rows(problem.points + 0.0), kind="stable")
    pairs = problem.pairs.take(order)
    given = pairs.given
    starts = distinct(pairs.points) if given is None else distinct_rows_by(given)
    tries = problem.settings["tries"] or max(_FEWEST_TRIES, round(_TRIED_SHARE * (size - k)))
    found = (
        _descent(pairs, problem.random.choice(starts, k, replace=False), tries, problem.random)
        for _ in range(problem.settings["restarts"])
    )
    return _fitted(problem, order[min(found, key=lambda own: own[0])[1]])


def _descent(pairs: Pairs, medoids: Array, tries: int, random: Generator) -> tuple[float, Array]:
    """Exchanges medoids for random rows until so many in a run fail. Gives the cost and them.

    A row is priced against every medoid at once (Schubert and Rousseeuw 2019).
    """
    from_medoids, failures = pairs.between(medoids), 0
    found, waiting = nearest_two(from_medoids), random.permutation(len(pairs))
    while failures < min(tries, len(pairs)):
        check_stop()
        rows = waiting[: min(_ROWS_A_TRIAL, tries - failures)]
        waiting, from_rows = np.roll(waiting, -len(rows)), pairs.between(rows)
        changes = exchange_costs(from_rows, found, len(medoids))
        costs = changes[:-1] + changes[-1]
        leaving, coming = np.unravel_index(costs.argmin(), costs.shape)
        failures += len(rows)
        if costs[leaving, coming] < -1e-12 * found.best.sum():
            medoids[leaving], from_medoids[leaving] = rows[coming], from_rows[coming]
            found, failures = nearest_two(from_medoids), 0
    return float(found.best.sum()), medoids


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
    ClusterMethod(
        ("clarans",),
        "Medoids by a random search, which takes any exchange that helps.",
        Centres,
        _clarans,
        (
            K,
            Option("restarts", at_most(1_000), "How many searches to take the best of.", 2),
            Option(
                "tries",
                positive_whole,
                "A search ends when so many rows in a run are no better medoids. "
                f"If absent, {_TRIED_SHARE:.2%} of the rows, and at least {_FEWEST_TRIES}.",
            ),
        ),
        sample_rows=_SEARCHED_ROWS,
        distances=(MANHATTAN, GIVEN),
    ),
)

"""Clustering by a genetic algorithm, whose individuals are sets of centres."""

import numpy as np
from numpy.random import Generator

from dmql.kernels.points.centres import nearest_centres
from dmql.kernels.points.kmeans import Sample, lloyd
from dmql.kernels.workers import Units, check_stop
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED, Option, at_most, share
from dmql.tasks.clusters.model import Centres, Fit
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.clusters.quality import sums_by_label

_SAMPLE_ROWS = 5_000


def _fit(problem: Problem) -> Fit:
    k, random, settings = problem.k(), problem.random, problem.settings
    rows = np.union1d(problem.sample(_SAMPLE_ROWS), problem.distinct_rows(k))
    points, size = problem.points.take(rows, axis=1), settings["population"]
    starts = (points.T[random.choice(len(rows), k, replace=False)] for _ in range(size))
    population = [_developed(points, centres) for centres in starts]
    for _ in Units(range(settings["generations"])):
        errors = np.array([error for error, _ in population])
        best = population[errors.argmin()]
        if not best[0]:
            break
        fitness = best[0] / errors
        couples = random.choice(size, (size - 1, 2), p=fitness / fitness.sum())
        children = [_crossed(population[a][1], population[b][1], random) for a, b in couples]
        for child in children:
            if random.random() < settings["mutation"]:
                child[random.integers(k)] = points[:, random.integers(len(rows))]
        population = [_developed(points, centres) for centres in (best[1], *children)]
    fittest = min(population, key=lambda own: own[0])[1]
    centres, found = lloyd(Sample.of(problem.points), fittest, 0)
    return Fit(Centres.at(problem.space, centres.T), found.labels)


def _developed(points: Array, centres: Array) -> tuple[float, Array]:
    """The squared error and the centres, once each has moved to the mean of its rows."""
    check_stop()
    labels = nearest_centres(points, centres).labels
    sizes = np.bincount(labels, minlength=len(centres))
    sums = sums_by_label(points, labels, len(centres)).T
    means = np.divide(sums, sizes[:, None], out=centres.copy(), where=sizes[:, None] > 0)
    return float(nearest_centres(points, means).best.sum()), means


def _crossed(mother: Array, father: Array, random: Generator) -> Array:
    """Both are lined up along one direction, so that each gives the centres of a region."""
    direction, cut = random.normal(size=mother.shape[1]), random.integers(len(mother) + 1)
    first, second = (own[np.argsort(own @ direction, kind="stable")] for own in (mother, father))
    return np.concatenate([first[:cut], second[cut:]])


METHOD = ClusterMethod(
    ("genetic",),
    "Breeds sets of centres, favouring those with less squared error.",
    Centres,
    _fit,
    (
        K,
        Option("population", at_most(1_000), "How many sets of centres a generation has.", 20),
        Option("generations", at_most(10_000), "How many there are.", 50),
        Option(
            "mutation", share, "The chance that a child has a centre moved to a random row.", 0.2
        ),
    ),
    sample_rows=UNLIMITED,
)

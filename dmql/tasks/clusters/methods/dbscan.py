"""DBSCAN."""

import math
from dataclasses import replace
from decimal import ROUND_CEILING, localcontext

import numpy as np

from dmql.errors import Error
from dmql.kernels.hashing import hash_rows
from dmql.kernels.points import kdtree
from dmql.kernels.points.density import NOISE, dbscan
from dmql.kernels.points.neighbours import nearest, squared_radius
from dmql.kernels.sorting import sort_keys
from dmql.planner.arrays import Array
from dmql.planner.options import Option, positive_whole
from dmql.tasks.clusters.model import Fit, Prototypes
from dmql.tasks.clusters.problem import ClusterMethod, Problem
from dmql.tasks.shared.distances.options import GIVEN, RADIUS, length

EPS = Option(
    "eps",
    length,
    "How near a neighbour is, in the columns' own units or as `'5 km'`. If absent, it is chosen.",
)
_MIN_POINTS = Option(
    "min_points",
    positive_whole,
    "The neighbours, itself included, that make a row a core. It is chosen along with `eps`.",
    5,
)
_JUDGED_ROWS, _JUDGED_DISTANCES = 4_000, 4_000_000
_ROWS_A_NEIGHBOUR, _MOST_CHOSEN_POINTS = 2_000, 200
_ALLOWANCE, _ALLOWANCE_ON_A_LINE = 0.75, 4
"""In interquartile ranges of the distance that makes a row a core. More joins clusters through
the noise between them, and less breaks them up. On a line there is no way round a chance gap."""


def _fit(problem: Problem) -> Fit:
    if "eps" in problem.settings and (twice := problem.settings.given("radius")):
        raise Error("radius is the same as eps.", twice.span, "Remove one.")
    given, space = problem.pairs.given, problem.space
    # Ties and samples then go by the points alone, and not by the order of rows.
    order = sort_keys(hash_rows(problem.points)) if given is None else np.arange(len(problem))
    points = problem.points.take(order, axis=1)
    tree = kdtree.build(points)
    eps, min_points = problem.radius, problem.settings["min_points"]
    if eps is None:
        eps, min_points = _chosen(problem, points, tree)
    if given is not None:
        labels = _by_matrix(given, eps, min_points)
        return Fit(Prototypes(space, points, labels), labels)
    found, is_core = dbscan(tree, space.straight(eps), min_points)
    labels = np.empty_like(found)
    labels[order] = found
    cores = points.compress(is_core, axis=1)
    return Fit(Prototypes(space, cores, found[is_core], space.straight(eps)), labels)


def _chosen(problem: Problem, points: Array, tree: kdtree.Tree) -> tuple[float, int]:
    """A little more than it takes for three rows in four to be cores."""
    min_points, given = problem.settings["min_points"], problem.pairs.given
    if "min_points" not in problem.settings:  # More rows bring more chance clumps.
        share = min(len(problem) // _ROWS_A_NEIGHBOUR, _MOST_CHOSEN_POINTS)
        min_points = max(2, round(math.log2(len(problem)) ** 2 / 9), share)
    rank = min(min_points, len(problem))
    rows = problem.sample(min(_JUDGED_ROWS, 1 + _JUDGED_DISTANCES // rank))
    if given is None:
        found = nearest(tree, kdtree.build(points.take(rows, axis=1)), rank)
        reaches = problem.space.travelled(found.distances[:, -1])
    else:
        reaches = np.partition(given[rows], rank - 1, axis=1)[:, rank - 1]
    low, high = np.quantile(reaches, [0.25, 0.75]).tolist()
    is_line = given is None and len(points) == 1
    bound = high + (_ALLOWANCE_ON_A_LINE if is_line else _ALLOWANCE) * (high - low)
    with localcontext(prec=3, rounding=ROUND_CEILING) as three_digits:
        eps = float(three_digits.create_decimal(f"{bound:.12g}"))
    setting = problem.space.as_setting("eps", eps)
    problem.notices.append(f"Chose {setting}, min_points = {min_points}.")
    return eps, min_points


def _by_matrix(distances: Array, eps: float, min_points: int) -> Array:
    from scipy.sparse.csgraph import connected_components

    is_near = distances <= math.sqrt(squared_radius(eps))
    cores = np.flatnonzero(is_near.sum(axis=1) >= min_points)
    if not len(cores):
        return np.full(len(distances), NOISE)
    owners = connected_components(is_near[np.ix_(cores, cores)], directed=False)[1]
    hosts = distances[:, cores].argmin(axis=1)
    return np.where(is_near[:, cores].any(axis=1), owners[hosts], NOISE)


METHOD = ClusterMethod(
    ("dbscan",),
    "Dense regions of any shape. Rows outside them are noise.",
    Prototypes,
    _fit,
    (EPS, replace(RADIUS, summary="The same as `eps`."), _MIN_POINTS),
    distances=(GIVEN,),
)

"""Self-organizing maps, trained in batches from the plane of the main components."""

import math

import numpy as np

from dmql.errors import Error
from dmql.kernels.points.centres import nearest_centres
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.options import Option, positive_whole
from dmql.tasks.clusters.model import Centres, Fit
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.clusters.quality import sums_by_label

MOST_NODES = 2_500

_SAMPLE_ROWS, _EPOCHS, _POWER_STEPS = 50_000, 30, 20
_LAST_WIDTH = 0.3


def _shape(name: str, value: tree.Values) -> tuple[int, ...]:
    if len(value.elements) != 2:
        raise Error(f"{name} is the map's rows and columns, as in (3, 4).", value.span)
    return tuple(positive_whole(name, tree.Values((e,), e.span)) for e in value.elements)


def _grid(problem: Problem) -> tuple[int, int]:
    rows, columns = problem.settings["grid"] or (3, 3)
    if given := problem.settings.given("k"):
        if "grid" in problem.settings:
            raise Error("k and grid each say how many nodes.", given.span, "Remove one.")
        k = problem.k()
        rows = max(n for n in range(1, math.isqrt(k) + 1) if k % n == 0)
        columns = k // rows
    if rows * columns > MOST_NODES:
        raise Error(f"A map has at most {MOST_NODES:,} nodes, not {rows * columns:,}.")
    return rows, columns


def _flat_map(points: Array, places: Array, problem: Problem) -> Array:
    """The grid's longer side lies along the direction in which the points spread most."""
    mean = points.mean(axis=1)
    centred = points - mean[:, None]
    axes = problem.random.normal(size=(len(points), 2))
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(centred @ (centred.T @ axes))[0]
    axes *= (centred.T @ axes).std(axis=0)
    sides = places.max(axis=0)
    offsets = ((2 * places - sides) / sides.clip(1))[:, np.argsort(-sides, kind="stable")]
    return mean + offsets[:, : axes.shape[1]] @ axes.T


def _fit(problem: Problem) -> Fit:
    shape = _grid(problem)
    places = np.indices(shape).reshape(2, -1).T
    apart = np.square(places[:, None] - places).sum(axis=2)
    points = problem.points
    nodes = _flat_map(points, places, problem)
    for width in np.geomspace(max(shape) / 2, _LAST_WIDTH, _EPOCHS):
        labels, pull = nearest_centres(points, nodes).labels, np.exp(apart / (-2 * width**2))
        sums = pull @ sums_by_label(points, labels, len(nodes)).T
        weights = pull @ np.bincount(labels, minlength=len(nodes))[:, None]
        np.divide(sums, weights, out=nodes, where=weights > 1e-100)
    model = Centres.at(problem.space, nodes.T)
    columns = (("grid_row", places[:, 0] + 1), ("grid_column", places[:, 1] + 1))
    return Fit(model, model.labels_of(problem.points), columns=columns)


METHOD = ClusterMethod(
    ("som", "self_organizing_map", "sofm", "kohonen"),
    "A self-organizing map: a grid of clusters in which neighbours are alike.",
    Centres,
    _fit,
    (K, Option("grid", _shape, "The map's rows and columns: `(3, 3)` unless k is given.")),
    sample_rows=_SAMPLE_ROWS,
)

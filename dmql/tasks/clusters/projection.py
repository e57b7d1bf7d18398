"""A sample of the clustered rows in two dimensions, for a chart."""

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.rows import Rows
from dmql.planner.task import Request
from dmql.tasks.clusters.model import Clustering
from dmql.tasks.shared.distances.options import GIVEN
from dmql.tasks.shared.distances.space import Space, searching
from dmql.tasks.shared.models.data import partition_of
from dmql.tasks.shared.models.learned import Learned, load
from dmql.tasks.shared.models.sample import sample_of

_NAMED_FEATURES, _NAMED_SHARE = 3, 0.15


def projection(request: Request, entry: Entry, result: pa.Table) -> pa.Table:
    """`cluster`, and then one or two numbers as they are, or else two principal components.

    Items with given distances have no positions, and give only the first column.
    """
    assert request.method
    learned: Learned[Clustering] = load(entry, request.context, request.method.model)
    model = learned.models[partition_of(result, learned.layout, request)]
    if model.space.distance == GIVEN:
        return pa.table({"cluster": pa.array([], pa.int64())})
    sample = sample_of(request, learned)
    with searching("this model", instead="kmeans"):
        clusters = model.clusters(sample.rows)
    axes = _axes(model.space, sample.rows) if len(sample.rows) else []
    columns = [(name, to_arrow(values)) for name, values in axes]
    return sample.table([("cluster", to_arrow(clusters, nulls=clusters == 0)), *columns])


def _axes(space: Space, rows: Rows) -> list[tuple[str, Array]]:
    if space.is_on_earth:  # Longitude goes across.
        places = [term.feature for term in reversed(space.matrix.terms)]
    elif len(rows.features) <= 2 and all(own.kind == "number" for own in rows.features):
        places = list(range(len(rows.features)))
    else:
        return _components(space, rows)
    return [(rows.features[place].name, rows.values[place]) for place in places]


def _components(space: Space, rows: Rows) -> list[tuple[str, Array]]:
    """Each is named after the columns that weigh most in it."""
    points = space.points(rows)
    points = points - points.mean(axis=1, keepdims=True)
    directions, sizes, _ = np.linalg.svd(points / (np.abs(points).max() or 1), full_matrices=False)
    owners, axes = [term.feature for term in space.matrix.terms], []
    for number, direction in enumerate(directions.T[:2]):
        weights = np.bincount(owners, direction**2)
        heavy = np.argsort(-weights, kind="stable")[:_NAMED_FEATURES]
        heavy = heavy[weights[heavy] >= _NAMED_SHARE * weights.max()]
        names = ", ".join(rows.features[place].name for place in heavy)
        share = sizes[number] ** 2 / (sizes @ sizes or 1)
        sign = np.sign(direction[np.abs(direction).argmax()])
        name = f"component {number + 1} ({share:.0%}): {names}"
        axes.append((name, sign * direction @ points))
    return axes

"""APPLY, EVALUATE, EXPORT and DRILL THROUGH, for clusters."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.context import Context
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Settings
from dmql.planner.results import join_partitions
from dmql.planner.task import Request, Use
from dmql.tasks.clusters.given import GivenData, Items
from dmql.tasks.clusters.model import Clustering
from dmql.tasks.clusters.quality import silhouettes, squared_errors
from dmql.tasks.shared.distances.options import GIVEN
from dmql.tasks.shared.distances.pairs import Pairs, blocks
from dmql.tasks.shared.distances.space import searching
from dmql.tasks.shared.models import exporting
from dmql.tasks.shared.models.applying import Application, in_batches
from dmql.tasks.shared.models.data import partition_of, partition_values
from dmql.tasks.shared.models.learned import Learned, load
from dmql.tasks.shared.supervised.metrics import Metric, metrics_table

_SILHOUETTE_ROWS, _SILHOUETTE_EFFORT = 10_000, 10**10


def _load(method: Method | None, entry: Entry, context: Context) -> Learned[Clustering]:
    assert method
    return load(entry, context, method.model)


def _clusters(model: Clustering, rows: Rows) -> Array:
    with searching("this model", instead="kmeans"):
        return model.clusters(rows)


def _score(model: Clustering, rows: Rows) -> pa.Table:
    clusters = _clusters(model, rows)
    return arrays.table_of({"cluster": arrays.to_arrow(clusters, nulls=clusters == 0)})


def _apply(request: Request, entry: Entry) -> pa.Table | str:
    return Application(request, _load(request.method, entry, request.context)).apply(_score)


def export(method: Method, entry: Entry, context: Context) -> str | None:
    learned = _load(method, entry, context)
    return exporting.export(learned, lambda model: model.sql(learned.layout.features))


def drill(request: Request, entry: Entry, row: pa.Table) -> pa.Table:
    if "first_step" in row.column_names and "cluster" not in row.column_names:
        hint = f"Mine without the dendrogram, WITH k = {row['k'][0]}."
        raise Error("This row is a merge, and not a cluster.", hint=hint)
    learned, number = _load(request.method, entry, request.context), row["cluster"][0].as_py()
    return Application(request, learned, renames=False).rows_where(
        lambda model, rows: _clusters(model, rows) == number,
        partition_of(row, learned.layout, request),
    )


def _evaluate(request: Request, entry: Entry, own: Settings | None = None) -> pa.Table:
    """With settings of its own, the request is the stored statement's."""
    context = request.context
    learned = _load(request.method, entry, context)
    parts: Iterator[tuple[int, Rows, Array | None]]
    if learned.models[0].space.distance == GIVEN:
        parts = _given_parts(request, learned)
    else:
        application = Application(request, learned, renames=own is None)
        rows, members = application.parts(application.reader.read(application.bound))
        parts = ((n, rows if len(own) == len(rows) else rows.take(own), None) for n, own in members)
    context.engine.note("Measure how compact and how far apart the clusters are.")
    tables = {
        number: metrics_table(list(_metrics(learned.models[number], rows, given, context.notices)))
        for number, rows, given in parts
        if len(rows)
    }
    if not tables and not context.engine.is_explaining:
        raise Error("There are no rows to evaluate the model on.", request.source.span)
    numbers = arrays.to_arrow(np.array(list(tables), np.int64))
    values = [column.take(numbers) for column in partition_values(learned.layout, request)]
    names = [feature.name for feature in learned.layout.partitions]
    return join_partitions(list(tables.values()), names, values) if tables else metrics_table([])


def _given_parts(
    request: Request, learned: Learned[Clustering]
) -> Iterator[tuple[int, Rows, Array]]:
    data, layout = GivenData(request), learned.layout
    features = [*layout.features, *layout.partitions]
    found = [*data.layout.features, *data.layout.partitions]
    is_same = [f.categories for f in found] == [f.categories for f in features]
    if request.context.engine.is_explaining:
        return
    if not is_same or data.layout.keys != layout.keys:
        message = "These distances are not between the items that were clustered."
        raise Error(message, request.source.span)
    for number, part in enumerate(data.parts()):
        assert isinstance(part, Items)
        yield number, part.rows, part.distances


def _metrics(
    model: Clustering, rows: Rows, given: Array | None, notices: list[str]
) -> Iterator[Metric]:
    """Noise is counted, and left out of the rest."""
    clusters = np.concatenate(in_batches(lambda batch: _clusters(model, batch), rows))
    kept = np.flatnonzero(clusters)
    numbers, labels, sizes = np.unique(clusters[kept], return_inverse=True, return_counts=True)
    members = rows if len(kept) == len(rows) else rows.take(kept)
    scores = np.full(len(numbers) + 1, np.nan)
    if len(numbers) > 1:
        judged = _judged(len(kept), len(model.space.matrix.terms), notices)
        distances = None if given is None else given[np.ix_(kept[judged], kept[judged])]
        pairs = Pairs(model.space, model.space.points(members.take(judged)), distances)
        scores = _silhouettes(pairs, labels[judged], len(numbers))
    errors = np.full(len(numbers), np.nan)
    if given is None and len(kept):
        errors = squared_errors(model.space.lines(members), labels, sizes)
    yield Metric("silhouette", None, scores[-1])
    yield Metric("squared_error", None, errors.sum())
    yield Metric("rows", None, len(rows))
    yield Metric("noise", None, len(rows) - len(kept))
    by_cluster = {
        "silhouette": scores,
        "squared_error": errors,
        "radius": np.sqrt(errors / sizes),
        "diameter": np.sqrt(2 * errors / (sizes - 1).clip(1)),
        "rows": sizes,
    }
    for name, values in by_cluster.items():
        if given is None or name in ("silhouette", "rows"):
            yield from (Metric(name, str(n), v) for n, v in zip(numbers, values, strict=False))


def _judged(count: int, width: int, notices: list[str]) -> Array:
    size = min(_SILHOUETTE_ROWS, math.isqrt(_SILHOUETTE_EFFORT // width))
    if count <= size:
        return np.arange(count)
    notice = f"Estimated the silhouettes from a sample of {size:,}."
    notices += [notice] * (notice not in notices)
    return arrays.sample(count, size, np.random.default_rng(0))


def _silhouettes(pairs: Pairs, labels: Array, count: int) -> Array:
    """The mean of each label, and then that of all."""
    present, dense = np.unique(labels, return_inverse=True)
    scores = np.concatenate(
        [silhouettes(pairs.between(b), dense[b], dense) for b in blocks(len(pairs), len(pairs))]
    )
    means = np.append(np.full(count, np.nan), scores.mean())
    means[present] = np.bincount(dense, scores) / np.bincount(dense)
    return means


APPLY = Use(_apply)
EVALUATE = Use(_evaluate, alone=_evaluate)

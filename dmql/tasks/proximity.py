"""MINE PROXIMITY: the features nearest to each group as a whole (Knorr and Ng 1996)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.points.proximity import least_totals
from dmql.kernels.sorting import sort_keys
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.encoding import encodable, encode_rows, encode_sorted
from dmql.planner.options import Option, positive_whole
from dmql.planner.spatial.candidates import Pairs, check_pairs
from dmql.planner.spatial.ruler import MINIMUM, Ruler
from dmql.planner.spatial.search import is_within, ranks
from dmql.planner.summaries.summary import rows_behind
from dmql.planner.task import Request, Task
from dmql.sql import named_apart
from dmql.tasks.shared.distances.options import MANHATTAN, RADIUS
from dmql.tasks.shared.spatial.options import PLACING
from dmql.tasks.shared.spatial.results import Found, as_shown, details_of
from dmql.tasks.shared.spatial.scene import Scene

_ADDED = ("rank", "count", "distance", "total", "groups", "share")


class _Groups(NamedTuple):
    rows: Array
    """Each group's objects stand together, and among them those that lie together."""
    firsts: Array
    partitions: Array


def _grouped(scene: Scene, keys: list[pa.ChunkedArray]) -> _Groups:
    """In the order of their partitions and keys."""
    rows = scene.objects.centres.tree.rows
    if not (columns := [*scene.partitions, *keys]):
        return _Groups(rows, np.array([0, len(rows)]), np.zeros(1, np.int64))
    codes, values = encode_sorted(columns)
    ordered = codes[rows].astype(np.uint64)
    rows = rows[sort_keys(ordered)]
    firsts = ordered.searchsorted(np.arange(len(values[0]) + 1, dtype=np.uint64))
    partitions = np.zeros(len(firsts) - 1, np.int64)
    if scene.partitions:
        partitions += encode_rows([c.take(to_arrow(rows[firsts[:-1]])) for c in scene.partitions])[
            0
        ]
    return _Groups(rows, firsts, partitions)


def _nearest(ruler: Ruler, firsts: Array, k: int) -> Pairs:
    """Groups, their features and the total distances, the least first."""
    points, features = ruler.one, ruler.other
    if not (k := min(k, len(features))) or not len(points):
        return Pairs.joined([])
    check_pairs((len(firsts) - 1) * k)
    rows, totals = least_totals(
        points.spots, firsts, features.index, features.edges, k, is_manhattan=ruler.is_manhattan
    )
    return Pairs(np.arange(len(rows)).repeat(k), rows.ravel().astype(np.int64), totals.ravel())


def _shares(ruler: Ruler, firsts: Array, features: Array, radius: float) -> Array:
    """Of each group's points, near each of its features."""
    sizes, every = np.diff(firsts), np.arange(len(ruler.one))
    shares = np.empty(len(features)).reshape(len(sizes), -1 if len(features) else 0)
    for rank, own in enumerate(features.reshape(shares.shape).T):
        is_near = is_within(ruler.distances(every, own.repeat(sizes)), radius)
        shares[:, rank] = np.add.reduceat(is_near, firsts[:-1], dtype=np.int64) / sizes
    return shares.ravel()


def _mine(request: Request) -> Found:
    settings, source = request.settings, request.source
    if settings["features"] is None:
        hint = "Add WITH features = and their table."
        raise Error("Proximity is to the rows of another table.", request.statement.span, hint)
    scene = Scene(request, has_kinds=False, has_groups=True)
    layer, radius = scene.only_layer(), settings["radius"]
    # Navigation writes the keys or the location there.
    for own in (own.expression for own in request.clauses.attributes):
        if own.text not in (known.text for known in (*source.keys, *scene.location.columns)):
            hint = "Name the groups after GROUP BY, and choose columns with a SELECT around this."
            raise Error("Proximity goes by the location alone.", own, hint)
    shown = layer.attributes() or list(layer.location.columns)
    scene.feature_terms = [as_shown(own).sql for own in shown]
    for key in source.keys:
        source.leave_out_nulls(key.sql, key.name)
    keys = [replace(key, sql=encodable(key.sql, key.type)) for key in source.keys]
    table = scene.read([key.sql for key in keys], [radius], is_sorted=False)
    request.context.engine.note("Narrow the features down for each group, and sum the distances.")
    scene.note_unit()

    rows, firsts, partitions = _grouped(scene, table.columns)
    points, is_manhattan = scene.objects.centres.take(rows), settings["distance"] == MANHATTAN
    ruler = Ruler.of(points, scene.features, MINIMUM, is_manhattan=is_manhattan)
    groups, features, totals = _nearest(ruler, firsts, settings["k"])
    witnesses, counts = rows[firsts[groups]], np.diff(firsts)[groups]
    listings = partitions[groups] * len(scene.features) + features
    _, places, times = np.unique(listings, return_inverse=True, return_counts=True)
    added = [ranks(groups) + 1, counts, totals / counts, totals, times[places]]
    added += [_shares(ruler, firsts, features, radius.value)] if radius else []
    names = named_apart((own.name for own in keys + shown), _ADDED)
    columns = [
        *(own.take(to_arrow(witnesses)) for own in table.columns),
        *(own.take(to_arrow(features)) for own in scene.feature_columns),
        *map(to_arrow, added),
    ]
    details = details_of(scene, keys, names[: len(keys)], names)
    named = dict(zip([*names, *_ADDED], columns, strict=False))
    return Found.of(scene, witnesses, named, details, "", {"k": settings["k"]})


TASK = Task(
    names=("PROXIMITY", "AGGREGATE PROXIMITY"),
    summary="For each group of rows, the features with the least total distance to them.",
    columns=("the keys", "the feature's columns", *_ADDED),
    options=(
        *PLACING,
        Option("k", positive_whole, "How many features to list for each group.", 3),
        replace(RADIUS, summary="Adds the `share` of the group that is this near the feature."),
    ),
    main_threshold="k",
    miner=_mine,
    example="MINE PROXIMITY FROM homes GROUP BY style WITH features = places",
    rows_behind=rows_behind,
)

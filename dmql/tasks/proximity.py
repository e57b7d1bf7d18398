"""MINE PROXIMITY: the features nearest to each group as a whole (Knorr and Ng 1996)."""

from dataclasses import replace

import numpy as np

from dmql.errors import Error
from dmql.kernels.workers import check_stop, slices
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.encoding import encodable, encode_rows, group_rows, sort_codes
from dmql.planner.options import Option, positive_whole
from dmql.planner.spatial.candidates import Pairs
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.ruler import MINIMUM, Ruler
from dmql.planner.spatial.search import Search, is_within, ranks
from dmql.planner.summaries.summary import rows_behind
from dmql.planner.task import Request, Task
from dmql.sql import named_apart
from dmql.tasks.distances.options import MANHATTAN, RADIUS
from dmql.tasks.spatial.options import PLACING
from dmql.tasks.spatial.results import Found, as_shown, details_of
from dmql.tasks.spatial.scene import Scene

_ADDED = ("rank", "count", "distance", "total", "groups", "share")
_PAIRS_A_CALL = 1 << 21
_REFINEMENT = 4


class _Group:
    """Runs of its points stand in for it, ever shorter ones, while they rule features out.

    The triangle inequality bounds the error, so unlike trimming by rank this loses no feature.
    """

    def __init__(self, points: Places, features: Places, *, is_manhattan: bool) -> None:
        points = points.take(np.lexsort(points.anchors))  # Sums then round alike in any row order.
        self._points, self._features = points.take(points.tree.rows), features
        self._is_manhattan = is_manhattan
        self._ruler = Ruler.of(self._points, features, MINIMUM, is_manhattan=is_manhattan)
        self._own_ruler = Ruler(self._points, self._points, MINIMUM, is_manhattan)

    def nearest(self, k: int) -> tuple[Array, Array]:
        """Features and their total distances, the least first."""
        size = len(self._points)
        middle, _, slack = self._runs(size)
        search = Search(self._points.take(middle), self._features, is_manhattan=self._is_manhattan)
        reach = search.pairs((), np.inf, k).distances[-1] + 2 * slack / size
        kept = np.sort(search.pairs((), reach * (1 + 1e-9)).features)
        while size > 1:
            size = 1 if len(kept) <= k else -(-size // _REFINEMENT)
            if size > 1:
                middles, sizes, slack = self._runs(size)
                totals = self._totals(middles, sizes, kept)
                kept = kept[totals <= (np.sort(totals)[k - 1] + 2 * slack) * (1 + 1e-9)]
        every = np.arange(len(self._points))
        totals = self._totals(every, np.ones(len(every)), kept)
        best = np.argsort(totals, kind="stable")[:k]
        return kept[best], totals[best]

    def share_near(self, feature: int, radius: float) -> float:
        every = np.arange(len(self._points))
        distances = self._ruler.distances(every, np.full_like(every, feature))
        return float(is_within(distances, radius).mean())

    def _runs(self, size: int) -> tuple[Array, Array, float]:
        """Each run's middle point and length, and the total distance of the points from those."""
        every = np.arange(len(self._points))
        sizes = np.bincount(every // size)
        middles = np.arange(len(sizes)) * size + sizes // 2
        return middles, sizes, self._own_ruler.distances(every, middles[every // size]).sum()

    def _totals(self, points: Array, weights: Array, features: Array) -> Array:
        totals = np.empty(len(features))
        for piece in slices(len(features), 1 + _PAIRS_A_CALL // len(points)):
            own = features[piece]
            found = self._ruler.distances(np.tile(points, len(own)), own.repeat(len(points)))
            totals[piece] = (found.reshape(len(own), -1) * weights).sum(axis=1)
        return totals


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
    table = scene.read([key.sql for key in keys], [radius])
    request.context.engine.note("Narrow the features down for each group, and sum the distances.")
    scene.note_unit()

    members = scene.by_partition() if len(scene.features) else []
    partition_of = np.zeros(len(scene.objects), np.int64)
    for number, rows in enumerate(members):
        partition_of[rows] = number
    if keys and members:
        codes, values = encode_rows([*scene.partitions, *table.columns])
        members = group_rows(codes, len(sort_codes(codes, values)[0]))
    parts, shares, is_manhattan = [], [], settings["distance"] == MANHATTAN
    for number, rows in enumerate(members):
        check_stop()
        group = _Group(scene.objects.centres.take(rows), scene.features, is_manhattan=is_manhattan)
        features, totals = group.nearest(settings["k"])
        parts.append(Pairs(np.full(len(features), number), features, totals))
        shares += [group.share_near(own, radius.value) for own in features] if radius else []
    groups, features, totals = Pairs.joined(parts)
    witnesses = np.array([rows[0] for rows in members], np.int64)[groups]
    counts = np.array(list(map(len, members)), np.int64)[groups]
    listings = partition_of[witnesses] * len(scene.features) + features
    _, places, times = np.unique(listings, return_inverse=True, return_counts=True)
    added = [ranks(groups) + 1, counts, totals / counts, totals, times[places]]
    added += [np.array(shares)] if radius else []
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

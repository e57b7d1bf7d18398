"""MINE NEIGHBOURS: spatial joins, and range and nearest-neighbour queries."""

import math

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.workers import parallel_map, slices
from dmql.planner.arrays import strings, to_arrow
from dmql.planner.options import Option, positive_whole
from dmql.planner.spatial.candidates import Pairs, check_pairs
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.predicates import CLOSE_TO, MEETING, bearings
from dmql.planner.spatial.ruler import MINIMUM
from dmql.planner.spatial.search import ranks
from dmql.planner.summaries.summary import rows_behind
from dmql.planner.task import Request, Task
from dmql.sql import named_apart
from dmql.tasks.shared.distances.options import RADIUS
from dmql.tasks.shared.spatial.options import MEASURE, PLACING, PREDICATE
from dmql.tasks.shared.spatial.results import Found, as_shown, attributes_of, details_of
from dmql.tasks.shared.spatial.scene import Scene

_ADDED = ("rank", "distance", "direction")
_COMPASS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
_PAIRS_A_CALL = 1 << 16


def _mine(request: Request) -> Found:
    settings, scene = request.settings, Scene(request, has_kinds=False)
    predicates, radius = settings["predicate"], settings["radius"]
    k = settings["k"] or (None if radius or predicates else 1)
    if CLOSE_TO in predicates and not (radius or k):
        given = settings.given("predicate")
        raise Error("close_to needs a radius.", given and given.span, "Add WITH radius = ...")
    layer = scene.only_layer()
    shown = attributes_of(scene) or list(scene.location.columns)
    facing = shown if scene.is_of_itself else layer.attributes() or list(layer.location.columns)
    scene.feature_terms = [as_shown(own).sql for own in facing]
    rows = scene.read([as_shown(own).sql for own in shown], [radius])
    request.context.engine.note("Find each row's neighbours by an index, and measure them.")
    if settings["measure"] != MINIMUM or not set(predicates) & set(MEETING):
        scene.note_unit()

    parts, total = [], 0
    for objects, features, search in scene.parts:
        ones, others, distances = search.pairs(predicates, radius.value if radius else math.inf, k)
        parts.append(Pairs(objects[ones], features[others], distances))
        check_pairs(total := total + len(ones))
    found = Pairs.joined(parts)
    names = named_apart(
        [own.name for own in shown] + [f"neighbour_{own.name}" for own in facing], _ADDED
    )
    columns = [
        *(own.take(to_arrow(found.objects)) for own in rows.columns),
        *(own.take(to_arrow(found.features)) for own in scene.feature_columns),
        to_arrow(ranks(found.objects) + 1),
        to_arrow(found.distances),
        _directions(scene.objects.centres, scene.features.centres, found),
    ]
    return Found.of(
        scene,
        found.objects,
        dict(zip([*names, *_ADDED], columns, strict=True)),
        details_of(scene, shown, names[: len(shown)], names),
        "No row has such a neighbour.",
        {"k": k} if k else {},
    )


def _directions(one: Places, other: Places, pairs: Pairs) -> pa.ChunkedArray:
    def named(piece: slice) -> pa.Array:
        degrees = bearings(one, other, pairs.objects[piece], pairs.features[piece])
        points = np.floor(np.nan_to_num(degrees) * len(_COMPASS) / 360 + 0.5).astype(np.int8)
        return strings(_COMPASS).take(to_arrow(points % len(_COMPASS), nulls=np.isnan(degrees)))

    pieces = slices(len(pairs.objects), _PAIRS_A_CALL) or [slice(0)]
    return pa.chunked_array(parallel_map(named, pieces))


TASK = Task(
    names=("NEIGHBOURS", "NEIGHBORS", "SPATIAL JOIN"),
    summary="A row for each pair of a row and a feature that is near it, or meets it.",
    columns=("the row's columns", "the feature's, after neighbour_", *_ADDED),
    options=(
        *PLACING,
        RADIUS,
        Option("k", positive_whole, "The most neighbours a row has: 1 if nothing else is asked."),
        PREDICATE,
        MEASURE,
    ),
    main_threshold="radius",
    miner=_mine,
    example="MINE NEIGHBOURS RELATED TO home_id FROM homes WITH features = places, k = 2 LIMIT 6",
    rows_behind=rows_behind,
)

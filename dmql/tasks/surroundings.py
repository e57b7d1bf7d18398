"""MINE SURROUNDINGS: what lies around each row, as columns for any other miner."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.workers import check_stop
from dmql.planner import arrays
from dmql.planner.arrays import Array, floats, table_of, to_arrow
from dmql.planner.attributes import listed_attributes
from dmql.planner.measures import Aggregates, bind_aggregate, detach, is_aggregate
from dmql.planner.options import Option, at_most, positive_whole
from dmql.planner.spatial.candidates import check_pairs
from dmql.planner.spatial.predicates import CLOSE_TO
from dmql.planner.spatial.search import Search
from dmql.planner.summaries.summary import rows_behind
from dmql.planner.task import Request, Task
from dmql.sql import named_apart
from dmql.tasks.shared.spatial.options import KIND, MEASURE, PLACING, PREDICATE, RADII
from dmql.tasks.shared.spatial.results import Found, as_shown, details_of
from dmql.tasks.shared.spatial.scene import Scene

MOST_KINDS, MOST_STEPS = 200, 10

Column = tuple[str, Any]


class _Surveyor:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self._scene = Scene(request, has_kinds=True)
        self._predicates, self._k = self._settings["predicate"], self._settings["k"]
        self._radii = self._settings["radius"] or {}
        self._has_relation = bool(self._radii or self._k or set(self._predicates) - {CLOSE_TO})
        needs_one = request.clauses.analyze or self._predicates or "steps" in self._settings
        if needs_one and not self._has_relation:
            hint = "Add WITH radius = ..., WITH k = ... or WITH predicate = intersects."
            raise Error(
                "This needs to know who a row's neighbours are.", request.statement.span, hint
            )
        self._aggregates = self._bound_aggregates()
        self._scene.feature_terms = list(self._aggregates.inputs.values())

    def _bound_aggregates(self) -> Aggregates:
        measures = []
        for selection in self._request.clauses.analyze:
            features = self._scene.only_layer().source
            if not is_aggregate(span := selection.expression, features):
                hint = f"Write an aggregate over the neighbours, such as avg({span.text})."
                raise Error(f"{span.text} is not a measure.", span, hint)
            measures.append(bind_aggregate(selection, features))
        return detach(measures)

    def found(self) -> Found:
        request, scene = self._request, self._scene
        shown = listed_attributes(request.clauses.attributes, request.source)
        terms = [as_shown(own).sql for own in shown]
        rows = scene.read(terms, list(self._radii.values()))
        request.context.engine.note("Find what lies around each row, by an index.")
        scene.note_unit()
        scene.kinds.check_count(MOST_KINDS)
        added = [
            (f"{name}_distance", floats(scene.least_distances(kind)))
            for kind, name in self._kinds()
        ]
        for text, radius in (self._radii or {"": None}).items() if self._has_relation else ():
            suffix = "_" + re.sub(r"[\s'\"]", "", text) if len(self._radii) > 1 else ""
            added += self._within(radius.value if radius else math.inf, suffix)
        own = named_apart((name for name, _ in added), ())
        names = named_apart((column.name for column in shown), own)
        columns = dict(
            zip(names + own, rows.columns + [column for _, column in added], strict=True)
        )
        details = details_of(scene, shown, names, names)
        return Found.of(scene, np.arange(len(scene.objects)), columns, details, "")

    def _kinds(self) -> list[tuple[int, str]]:
        """EXPLAIN reads no features, but a query around this one may name their columns."""
        names, context = self._scene.kinds.names, self._request.context
        for layer in self._scene.layers if context.engine.is_explaining else ():
            listed = f"DISTINCT unnest([{', '.join(layer.kinds_sql(0))}])"
            query = f"SELECT {listed} FROM {layer.source.tables.clause(listed, to_run=True)}"
            found = context.engine.rows(context.scoped(f"{query} LIMIT {MOST_KINDS}"))
            names = sorted({*names, *(name for (name,) in found if name is not None)})
        return list(enumerate(names))

    def _within(self, radius: float, suffix: str) -> Iterator[Column]:
        scene, steps = self._scene, self._settings["steps"]
        needs_pairs = steps > 1 or self._k or self._aggregates.measures
        if not needs_pairs and all(part.search.can_count(self._predicates) for part in scene.parts):
            for kind, name in self._kinds():
                counts, flags = np.zeros(len(scene.objects), np.int64), scene.kinds.flags(kind)
                for objects, features, search in scene.parts:
                    own = search.among(np.flatnonzero(flags[features]))
                    counts[objects] = own.counts(self._predicates, radius)
                yield f"{name}_count{suffix}", to_arrow(counts)
            return
        walks = [self._walk(part.search, radius) for part in scene.parts]
        for step in range(1, steps + 1):
            reached = [
                (part.objects[ones], part.features[others])
                for part, (ones, others) in zip(scene.parts, map(next, walks), strict=True)
            ]
            ones, others = map(np.concatenate, zip(*reached, strict=True))
            ending = suffix + f"_{step}_steps" * (step > 1)
            for kind, name in self._kinds():
                counts = np.bincount(
                    ones[scene.kinds.flags(kind)[others]], minlength=len(scene.objects)
                )
                yield f"{name}_count{ending}", to_arrow(counts)
            yield from ((name + ending, own) for name, own in self._aggregated(ones, others))

    def _walk(self, search: Search, radius: float) -> Iterator[tuple[Array, Array]]:
        """The pairs within one step, two and so on. Later steps go from feature to feature."""
        ones, others = self._neighbours(search, radius)
        yield ones, others
        from scipy.sparse import csr_array

        def matrix(rows: Array, columns: Array, height: int) -> Any:
            shape = (height, len(search.features))
            return csr_array((np.ones(len(rows), np.bool_), (rows, columns)), shape=shape)

        links = matrix(*self._neighbours(search.of_features(), radius), len(search.features))
        reached = matrix(ones, others, len(search.objects))
        while True:
            check_stop()
            check_pairs(np.diff(links.indptr)[reached.indices].sum())
            reached = reached + reached @ links
            ones, others = reached.nonzero()
            are_two = others != search.selves[ones]
            yield ones[are_two], others[are_two]

    def _neighbours(self, search: Search, radius: float) -> tuple[Array, Array]:
        if self._k:
            return search.pairs(self._predicates, radius, self._k)[:2]
        return search.related(self._predicates, radius)

    def _aggregated(self, ones: Array, others: Array) -> Iterator[Column]:
        """A row with no neighbours gets what each aggregate gives over no rows."""
        measures, context = self._aggregates.measures, self._request.context
        if not measures:
            return
        inputs = zip(self._aggregates.inputs, self._scene.feature_columns, strict=True)
        lines = {name: column.take(to_arrow(others)) for name, column in inputs}
        pairs = context.engine.expose(table_of({"object": to_arrow(ones), **lines}))
        selected = ", ".join(measure.sql for measure in measures)
        table: pa.Table = context.engine.query(
            f"SELECT object, {selected} FROM {pairs} GROUP BY object UNION ALL "
            f"SELECT -1, {selected} FROM {pairs} WHERE false ORDER BY 1 ASC"
        )
        places = np.zeros(len(self._scene.objects), np.int64)
        places[arrays.distinct(ones)] = np.arange(1, len(table))
        for measure, column in zip(measures, table.columns[1:], strict=True):
            yield measure.name, column.take(to_arrow(places))


TASK = Task(
    names=("SURROUNDINGS", "NEIGHBOURHOODS", "NEIGHBORHOODS"),
    summary="Each row, with how far the nearest feature of each kind is, and how many are near.",
    columns=("the row's columns", "the kinds' distances", "the kinds' counts", "the measures"),
    options=(
        *PLACING,
        KIND,
        RADII,
        Option("k", positive_whole, "Makes only the nearest so many features a row's neighbours."),
        PREDICATE,
        Option("steps", at_most(MOST_STEPS), "Also counts neighbours' neighbours, so far.", 1),
        MEASURE,
    ),
    main_threshold="radius",
    clauses=frozenset({"analyze"}),
    miner=lambda request: _Surveyor(request).found(),
    example="MINE SURROUNDINGS RELATED TO home_id FROM homes WITH features = places LIMIT 5",
    rows_behind=rows_behind,
)

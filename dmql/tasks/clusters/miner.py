"""Clusters each partition."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.planner import arrays
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound
from dmql.planner.task import Outcome, Request
from dmql.tasks.clusters import hierarchy, spread
from dmql.tasks.clusters.given import GivenData, Items
from dmql.tasks.clusters.model import Fit
from dmql.tasks.clusters.problem import ClusterMethod, Problem
from dmql.tasks.clusters.result import COLUMNS, cluster_table
from dmql.tasks.shared.distances.options import GIVEN
from dmql.tasks.shared.distances.pairs import Pairs
from dmql.tasks.shared.distances.space import Space, searching, with_position
from dmql.tasks.shared.models.applying import in_batches
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.options import check_rows
from dmql.tasks.shared.models.spread import SpreadRows
from dmql.tasks.shared.models.survey import SpreadData


class Clusterer:
    def __init__(self, request: Request) -> None:
        assert isinstance(request.method, ClusterMethod)
        self._method, self._settings = request.method, request.settings
        self._engine = request.context.engine
        self._is_partitioned = bool(request.source.partitions)
        self._method.check_distance(request.settings)
        self._shows_merges = "dendrogram" in self._settings and self._settings["dendrogram"]
        is_given = self._settings["distance"] == GIVEN
        starts_first = "start" in self._settings and self._settings["start"] == "first"
        read = partial(FeatureData if starts_first else SpreadData, shows_rows=self._shows_merges)
        if request.clauses.analyze:
            read = partial(FeatureData, target=_known_clusters(request, self._method))
        self.data: FeatureData = GivenData(request) if is_given else read(request)

    @one_blas_thread()
    def mine(self, part: Part | SpreadRows | str) -> Outcome:
        method, settings = self._method, self._settings
        if self._engine.is_explaining or isinstance(part, str):
            for step in spread.STEPS if isinstance(part, str) else ():
                self._engine.note(step, str(part))
            self._engine.note(f"Cluster the {self.data.unit} by the method {method.name}.")
            names = hierarchy.COLUMNS if self._shows_merges else COLUMNS
            return Outcome(arrays.table_of({name: pa.nulls(0) for name in names}))
        if isinstance(part, SpreadRows):
            return spread.kmeans(part, settings, self._engine)
        if method.most_rows:
            check_rows(len(part), method.most_rows[0], method.name, method.most_rows[1])
        notices: list[str] = []
        radius = next((settings[name] for name in ("eps", "radius") if name in settings), None)
        space = Space.of(part.rows, settings, notices if method.measures else [], radius)
        part = with_position(part, space, notices)
        rows = method.sampled(part.rows, space, settings, notices)
        pairs = Pairs(
            space, space.points(rows), part.distances if isinstance(part, Items) else None
        )
        problem = Problem(
            method.name,
            rows,
            pairs,
            settings,
            notices,
            radius and radius.value,
            self._is_partitioned,
            part.target.astype(np.int64) if len(part.target) else None,
        )
        with searching(method.name, instead="kmeans"):
            fit: Fit = method.fit(problem)
        if rows is not part.rows:
            fit = fit._replace(labels=np.concatenate(in_batches(fit.model.all_labels, part.rows)))
        table, numbers = cluster_table(part.rows, problem, fit, self._engine)
        if self._shows_merges:
            assert fit.merges is not None
            table = hierarchy.merge_table(fit.merges, _row_names(part))
        why_empty = "One row makes no merge." if self._shows_merges else "There is no cluster."
        model = replace(fit.model, numbers=numbers)
        return Outcome(table, {"k": int(numbers.max())}, notices, why_empty, model)


def _known_clusters(request: Request, method: ClusterMethod) -> Bound:
    first, *others = request.clauses.analyze
    if not method.avoids_known:
        hint = "Columns to cluster on go after RELATED TO. USING coala differs from known clusters."
        raise Error(f"{method.name} takes no ANALYZE clause.", first.expression, hint)
    if others:
        raise Error("ANALYZE takes one column here: the known clusters.", others[0].expression)
    column = request.source.expression(first)
    return Bound(Feature.of(column, "category"), column)


def _row_names(part: Part) -> list[str]:
    """The items, or a column of unique values that is no feature, or else numbers from 1."""
    if part.shown is None:
        return [part.rows.features[0].categories[code] for code in part.rows.codes(0)]
    used = {feature.origin["name"].lower() for feature in part.rows.features}
    for name, column in zip(part.shown.column_names, part.shown.columns, strict=True):
        is_label = pa.types.is_integer(column.type) or pa.types.is_string(column.type)
        if is_label and name.lower() not in used and pc.count_distinct(column).as_py() == len(part):
            return list(map(str, column.to_pylist()))
    return [f"row {number}" for number in range(1, len(part) + 1)]

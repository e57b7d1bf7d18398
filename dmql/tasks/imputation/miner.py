"""Learns how to fill missing values, and fills those of its own rows or of others."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.planner.arrays import Array
from dmql.planner.features.choice import choose_features
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.features.rows import Rows
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.imputation.fillers import Constants, Filler, Training
from dmql.tasks.imputation.filling import FILLED, filled_rows, is_fillable
from dmql.tasks.shared.models.applying import Application
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.learned import load
from dmql.tasks.shared.profiling.columns import check_groups, targets_first
from dmql.tasks.shared.profiling.whole_rows import same_row, without_partitions


class Imputer:
    def __init__(self, request: Request) -> None:
        self._request, source = request, request.source
        check_groups(request)
        assert request.method
        is_alone = request.method.model is Constants
        if is_alone and request.clauses.analyze:
            features = choose_features(request.clauses.analyze, Reader(source))
            asked = len(features)
        else:
            features, asked = targets_first(request)
        fillable = [is_fillable(own, source) and n < asked for n, own in enumerate(features)]
        if not any(fillable) or (request.clauses.analyze and sum(fillable) < asked):
            raise _unfillable(features[fillable.index(False)])
        self._targets = [own for own, is_so in zip(features, fillable, strict=True) if is_so]
        others = [own for own, is_so in zip(features, fillable, strict=True) if not is_so]
        wanted = self._targets + others * (not is_alone)
        self.data = FeatureData(request, features=wanted, shows_rows=True)

    @one_blas_thread()
    def mine(self, part: Part) -> Outcome:
        request, method, notices = self._request, self._request.method, list[str]()
        assert method
        assert part.shown is not None
        engine = request.context.engine
        if engine.is_explaining:
            engine.note(f"Fill the missing values by the method {method.name}.")
            shown = without_partitions(part.shown, request.source)
            return Outcome(filled_rows(shown, [], [], engine, notices))
        filler = method.fit(Training(part.rows, len(self._targets), request.settings, notices))
        targets = [
            Bound(f, e) for f, (_, e) in zip(part.rows.features, self._targets, strict=False)
        ]
        table = filled_rows(part.shown, targets, _guesses(filler, part.rows), engine, notices)
        table = without_partitions(table, request.source)
        return Outcome(table, {}, notices or ["No value is missing."], model=filler)


def _unfillable(bound: Bound) -> Error:
    return Error(
        f"Only a column can be filled, and {bound.feature.name} is none.",
        bound.expression.span,
        "Make it one in a subquery: FROM (SELECT * REPLACE (nullif(x, -1) AS x) FROM ...).",
    )


def _guesses(filler: Filler, rows: Rows) -> list[tuple[Array, Array]]:
    gaps = [np.flatnonzero(np.isnan(line)) for line in rows.values[: filler.targets]]
    return list(zip(gaps, filler.guesses(rows, gaps), strict=True))


@one_blas_thread()
def apply(request: Request, entry: Entry) -> pa.Table:
    assert request.method
    learned = load(entry, request.context, request.method.model)
    application, source = Application(request, learned), request.source
    targets = application.bound[len(source.partitions) :][: learned.models[0].targets]
    for target in targets:
        if not is_fillable(target, source):
            raise _unfillable(target)
    shown, inputs = application.reader.read_beside_rows(application.bound)
    request.context.engine.note("Fill the missing values.")
    rows, parts = application.parts(inputs)
    found = [[(np.zeros(0, np.int64), np.zeros(0))] for _ in targets]
    for number, members in parts:
        guesses = _guesses(learned.models[number], rows.take(members))
        for own, (gaps, values) in zip(found, guesses, strict=True):
            own.append((members[gaps], values))
    joined = [
        (np.concatenate([gaps for gaps, _ in own]), np.concatenate([values for _, values in own]))
        for own in found
    ]
    return filled_rows(shown, targets, joined, request.context.engine, request.context.notices)


def rows_behind(source: Source, _: dict[str, Any], row: pa.Table) -> str:
    """The row as it was."""
    filled = row[FILLED][0].as_py()
    gaps = [own for own in source.other_columns() if own.name in filled and not source.keys]
    tests = [f"coalesce(CAST({own.sql} AS VARCHAR), 'nan') IN ('nan', '-nan')" for own in gaps]
    return " AND ".join([same_row(source, row, [FILLED], skipped=filled), *tests])

"""Scores and ranks each partition's rows."""

from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.blas import one_blas_thread
from dmql.kernels.sorting import sort_keys
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, number
from dmql.planner.results import led_by
from dmql.planner.task import Outcome, Request
from dmql.tasks.outliers.model import Detector, Training, Verdict
from dmql.tasks.shared.distances.space import searching
from dmql.tasks.shared.models.applying import in_batches
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.profiling.whole_rows import without_partitions

COLUMNS = ("score", "reason")
SCORE = Option("score", number, "The least score of a row in the result.")
SCALABLE = "ensemble"


class Scorer:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.data = FeatureData(request, shows_rows=True)

    @one_blas_thread()
    def mine(self, part: Part) -> Outcome:
        request, method, settings = self._request, self._request.method, self._request.settings
        assert method
        if request.context.engine.is_explaining:
            request.context.engine.note(f"Score the {self.data.unit} by the method {method.name}.")
            return Outcome(self._table(part, np.zeros(0, int), np.zeros(0), arrays.strings([])))
        notices: list[str] = []
        limit = None if request.clauses.order_by else request.clauses.limit
        is_whole = limit is None and "score" not in settings
        with searching(method.name, SCALABLE):
            detector: Detector = method.fit(Training(part.rows, settings, notices))
            scores, causes = _judged(detector, part.rows, explains=is_whole)
            order, texts = _ranked(scores, settings["score"], limit), arrays.strings([])
            if causes:
                texts = detector.reasons(part.rows, causes, order)
            elif len(order):
                kept = part.rows.take(order)
                causes = _judged(detector, kept, explains=True).causes
                assert causes
                texts = detector.reasons(kept, causes, np.arange(len(kept)))
        thresholds = {"score": float(settings["score"])} if "score" in settings else {}
        why_empty = f"No row reaches {settings.describe('score')}." if thresholds else None
        table = self._table(part, order, scores[order], texts)
        return Outcome(table, thresholds, notices, why_empty, detector)

    def _table(self, part: Part, order: Array, scores: Array, texts: pa.Array) -> pa.Table:
        assert part.shown is not None
        shown = without_partitions(part.shown, self._request.source)
        places = arrays.to_arrow(order)
        columns = parallel_map(lambda column: column.take(places), shown.columns)
        if (is_placeless := np.isnan(scores)).any():
            texts = pc.if_else(
                arrays.to_arrow(is_placeless), arrays.strings(["no position"])[0], texts
            )
        own = {"score": arrays.to_arrow(scores, nulls=is_placeless), "reason": texts}
        return led_by(arrays.table_of(own), shown.column_names, columns)


def _judged(detector: Detector, rows: Rows, *, explains: bool) -> Verdict:
    judge = partial(detector.judge, explains=explains)
    if not detector.takes_batches:
        return judge(rows)
    return Verdict.joined(in_batches(judge, rows))


def _ranked(scores: Array, least: Fraction | None, limit: int | None) -> Array:
    """Rows by falling score, with ties in their own order."""
    floor = -np.inf if least is None else float(least)
    ranks = np.nan_to_num(scores, nan=-np.inf, posinf=np.inf)
    if limit and limit < len(ranks):
        floor = max(floor, np.partition(ranks, -limit)[-limit])
    rows = np.flatnonzero(ranks >= floor)
    bits = (ranks[rows] + 0.0).view(np.int64)
    keys = np.where(bits < 0, bits, ~bits & np.iinfo(np.int64).max)  # These rise as scores fall.
    return rows[sort_keys(keys.view(np.uint64))[:limit]]

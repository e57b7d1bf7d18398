"""APPLY, EVALUATE and DRILL THROUGH, for outliers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound
from dmql.planner.features.rows import Rows, learn_rows
from dmql.planner.options import Option, Settings
from dmql.planner.source import Source
from dmql.planner.task import Request, Use
from dmql.tasks.outliers.miner import COLUMNS, SCALABLE
from dmql.tasks.outliers.model import Detector
from dmql.tasks.shared.distances.space import searching
from dmql.tasks.shared.models.applying import Application
from dmql.tasks.shared.models.learned import Learned, load
from dmql.tasks.shared.models.sample import sample_of
from dmql.tasks.shared.profiling.whole_rows import same_row
from dmql.tasks.shared.supervised.curves import roc_curve
from dmql.tasks.shared.supervised.metrics import Metric, metrics_table, roc_area


def _column(name: str, value: tree.Values) -> tree.Selection:
    match value.elements:
        case [tree.Scalar(kind="word" | "quoted", span=span)]:
            return tree.Selection(span)
    raise Error(f"{name} is the name of a column, not {value.span.text}.", value.span)


_LABEL = Option("label", _column, "The column that is true, or 1, for the known outliers.")


def _load(request: Request, entry: Entry) -> Learned[Detector]:
    assert request.method
    return load(entry, request.context, request.method.model)


def _score(detector: Detector, rows: Rows) -> pa.Table:
    with searching("this model", SCALABLE):
        scores = detector.judge(rows, explains=False).scores
    return arrays.table_of({"score": arrays.to_arrow(scores, nulls=np.isnan(scores))})


def _apply(request: Request, entry: Entry) -> pa.Table | str:
    return Application(request, _load(request, entry)).apply(_score)


def _evaluate(request: Request, entry: Entry, own: Settings | None = None) -> pa.Table:
    return metrics_table(list(_metrics(*_judged(request, entry, own))))


def _curve(request: Request, entry: Entry, own: Settings | None = None) -> pa.Table:
    return roc_curve("outliers", *_judged(request, entry, own))


def _judged(request: Request, entry: Entry, own: Settings | None) -> tuple[Array, Array]:
    """Scores, and which rows are outliers. With its own settings, the request is the stored one."""
    given = (request.settings if own is None else own).given("label")
    if given is None:
        hint = "Add WITH label = a column that is true, or 1, for them."
        raise Error("EVALUATE needs to know which rows are outliers.", hint=hint)
    application = Application(request, _load(request, entry), renames=own is None)
    label = request.source.expression(given.value)
    if label.name.lower() in (feature.origin["name"].lower() for feature, _ in application.bound):
        hint = f"Mine again with RELATED TO * EXCLUDE ({given.span.text})."
        raise Error(f"The model has seen {label.name}, so it cannot be judged by it.", hint=hint)
    fault = Error(f"{label.name} must be true or false, or 1 or 0.", given.span)
    if not (label.is_numeric or label.type == "BOOLEAN"):
        raise fault
    label = replace(label, sql=f"CAST({label.sql} AS DOUBLE)", type="DOUBLE")
    known = Feature.of(label)
    inputs = application.reader.read([*application.bound, Bound(known, label)])
    last = inputs.num_columns - 1
    scored = application.scores(inputs.remove_column(last), _score)
    scores, labels = learn_rows([known, known], scored.append_column("label", inputs[last])).values
    if not np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        raise fault
    is_scored = arrays.to_flags(scored[0].is_valid())
    scores[is_scored & np.isnan(scores)] = np.inf  # Rows hold infinity as NaN.
    kept = is_scored & ~np.isnan(labels)
    return scores[kept], labels[kept] == 1


def _metrics(scores: Array, is_outlier: Array) -> Iterator[Metric]:
    count, precision = int(is_outlier.sum()), np.nan
    if count:  # Rows that tie for the last place share it.
        last = np.partition(scores, -count)[-count]
        above, tied = is_outlier[scores > last], is_outlier[scores == last]
        precision = (above.sum() + tied.mean() * (count - len(above))) / count
    yield Metric("roc_area", None, roc_area(scores[is_outlier], scores[~is_outlier]))
    yield Metric("precision", None, precision)
    yield Metric("outliers", None, count)
    yield Metric("rows", None, len(scores))


def usual_rows(request: Request, entry: Entry, _: pa.Table) -> pa.Table:
    """A sample of the numbers that were mined, among which a chart shows the outliers."""
    sample = sample_of(request, _load(request, entry))
    pairs = zip(sample.rows.features, sample.rows.values, strict=True)
    return sample.table([(f.name, arrays.to_arrow(own)) for f, own in pairs if f.kind == "number"])


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """A group's rows, or else the row itself and its copies."""
    return same_row(source, row, COLUMNS)


APPLY = Use(_apply)
EVALUATE = Use(_evaluate, (_LABEL,), alone=_evaluate, backdrop=Use(_curve, (_LABEL,), alone=_curve))

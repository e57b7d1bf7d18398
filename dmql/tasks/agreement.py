"""MINE AGREEMENT: how alike two clusterings are."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.choice import choose_features
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, Settings, at_most
from dmql.planner.task import Outcome, Request, Task, view_of
from dmql.tasks.clusters.similarity import adco, indices
from dmql.tasks.shared.models.data import FeatureData, Part

_MOST_CLUSTERS = 2_000


class _Data(FeatureData):
    """The two clusterings are its first features."""

    def __init__(self, request: Request) -> None:
        source, selections = request.source, request.clauses.attributes
        columns = list(map(source.expression, request.clauses.analyze))
        if len(columns) != 2:
            hint = "Write ANALYZE a, b. APPLY adds a stored clustering's column to a table."
            raise Error(
                "This statement compares two columns of clusters.", request.statement.span, hint
            )
        chosen = choose_features(selections, Reader(source)) if selections else []
        others = [own for own in chosen if own.expression.name not in {e.name for e in columns}]
        labels = [Bound(Feature.of(column, "category"), column) for column in columns]
        # `bins` here cuts ranges of equal width, and not those that features usually get.
        super().__init__(
            replace(request, settings=Settings((), (), None)), features=labels + others
        )
        shown = {own.expression.name: own.expression for own in others or labels}.values()
        measures = [selection.text for selection in request.clauses.analyze]
        self._view = view_of("RELATED TO", shown, measures, ["metric"])

    def saved(self) -> dict[str, Any]:
        return {"view": self._view}


class Comparer:
    def __init__(self, request: Request) -> None:
        self._bins, self.data = request.settings["bins"], _Data(request)
        request.context.engine.note("Count the rows of each pair of clusters.")

    def mine(self, part: Part) -> Outcome:
        clusterings, attributes = part.rows.split(2)
        first, second = map(_labels, clusterings.features, clusterings.values)
        both = (first >= 0) & (second >= 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            metrics = dict(indices(first[both], second[both]))
            if attributes.features:
                metrics["adco"] = adco(first, second, _bins_of(attributes, self._bins))
        metrics["rows"] = both.sum()
        values = arrays.floats(np.array(list(metrics.values()), np.float64))
        table = arrays.table_of({"metric": arrays.strings(list(metrics)), "value": values})
        return Outcome(table if len(part) else table[:0], why_empty="There are no rows to compare.")


def _labels(feature: Feature, values: Array) -> Array:
    """From 0, or -1 for NULL."""
    labels, is_known = np.full(len(values), -1), ~np.isnan(values)
    distinct, labels[is_known] = np.unique(values[is_known], return_inverse=True)
    if len(distinct) > _MOST_CLUSTERS:
        message = f"{feature.name} has {len(distinct):,} clusters"
        raise Error(f"{message}, and at most {_MOST_CLUSTERS:,} can be matched.")
    return labels


def _bins_of(rows: Rows, count: int) -> Iterator[Array]:
    """By attribute, each row's range or category. NULL is one too."""
    for index, (feature, values) in enumerate(zip(rows.features, rows.values, strict=True)):
        if feature.is_category:
            yield rows.codes(index)
            continue
        halves = values / 2  # Their range cannot overflow.
        low, high = np.fmin.reduce(halves, initial=np.inf), np.fmax.reduce(halves, initial=-np.inf)
        places = np.floor(((halves - low) / ((high - low) or 1) * count).round(9))
        yield np.nan_to_num(places.clip(0, count - 1), nan=count).astype(np.int32)


TASK = Task(
    names=("AGREEMENT", "CLUSTERING SIMILARITY", "CLUSTER SIMILARITY"),
    summary="How alike the clusterings in two columns are. RELATED TO adds `adco`.",
    columns=("metric", "value"),
    options=(Option("bins", at_most(10_000), "For `adco`, the equal ranges of each number.", 10),),
    main_threshold=None,
    clauses=frozenset({"analyze"}),
    miner=Comparer,
    example="MINE AGREEMENT ANALYZE segment, plan RELATED TO age, income FROM customers",
    rows_behind=lambda *_: "true",
)

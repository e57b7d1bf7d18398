"""Chooses the pairs of attributes, and for each the measure that fits their kinds."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Reader
from dmql.planner.features.rows import Rows, learn_rows
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.sql import quote_name
from dmql.tasks.correlations import pairs
from dmql.tasks.correlations.pairs import Link, Pairs
from dmql.tasks.shared.models.sample import sampled
from dmql.tasks.shared.profiling.columns import (
    Columns,
    check_groups,
    has_value,
    rows_passing,
    targets_first,
)
from dmql.wording import some

COLUMNS = ("attribute", "other", "correlation", "measure", "count", "p_value")
MOST_PAIRS = 5_000_000

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 600, 5


class Correlator:
    def __init__(self, request: Request) -> None:
        self._request, columns = request, Columns(request)
        check_groups(request)
        bound, targets = targets_first(request)
        self._features = [feature for feature, _ in bound]
        width = len(bound)
        if width < 2:
            hint = "Name another after RELATED TO."
            raise Error("A correlation needs two attributes.", bound[0].expression.span, hint)
        if targets * (2 * width - targets - 1) // 2 > MOST_PAIRS:
            hint = "Name fewer, or those to compare all others with after ANALYZE."
            raise Error(f"There can be at most {MOST_PAIRS:,} pairs of attributes.", hint=hint)
        self._firsts, self._seconds = np.triu_indices(targets, 1, width)
        table = columns.fetched([columns.value_sql(*own) for own in bound])
        request.context.engine.note("Measure each pair over the rows that have both.")
        shown = {e.name: e for _, e in bound[targets * (targets < width) :]}
        self.data = columns.by_partition(table, len(table), shown.values(), list(COLUMNS[:2]))
        self.data.details["attributes"] = {own.name: own.origin for own in self._features}

    def mine(self, part: pa.Table) -> Outcome:
        import scipy.special  # noqa: F401  Its linear algebra must be loaded to be limited.

        settings, method = self._request.settings, self._request.method
        assert method
        with one_blas_thread():
            kinds, (strengths, counts, p_values) = self._measured(learn_rows(self._features, part))
        is_kept, sizes = ~np.isnan(strengths), np.abs(strengths).round(12)
        linked = {*np.unique(self._firsts[is_kept]), *np.unique(self._seconds[is_kept])}
        idle = [own.name for place, own in enumerate(self._features) if place not in linked]
        notices = [f"No correlation is defined for {some(idle)}."] if idle and linked else []
        given = [name for name in ("correlation", "p_value") if name in settings]
        if "correlation" in given:
            is_kept &= sizes >= float(settings["correlation"])
        if "p_value" in given:
            is_kept &= p_values <= float(settings["p_value"])
        order = np.flatnonzero(is_kept)
        order = order[np.argsort(-sizes[order], kind="stable")][: self._request.kept_rows]
        names = arrays.strings([feature.name for feature in self._features])
        measures = arrays.strings([method.name, "correlation_ratio", "cramers_v"])
        columns = [
            *(names.take(arrays.to_arrow(own[order])) for own in (self._firsts, self._seconds)),
            arrays.to_arrow(strengths[order] + 0.0),
            measures.take(arrays.to_arrow(kinds[order])),
            arrays.to_arrow(counts[order].astype(np.int64)),
            arrays.floats(p_values[order]),
        ]
        why_empty = "No two attributes both vary in the same rows."
        if linked:
            why_empty = f"No pair reaches {' and '.join(map(settings.describe, given))}."
        thresholds = {name: float(settings[name]) for name in given}
        return Outcome(pa.Table.from_arrays(columns, COLUMNS), thresholds, notices, why_empty)

    def _measured(self, rows: Rows) -> tuple[Array, Array]:
        """How many categories each pair has, and the fields of its link."""
        method, firsts, seconds, lines = (
            self._request.method,
            self._firsts,
            self._seconds,
            rows.values,
        )
        assert method
        of_ranks, is_adjusted = method.name == "spearman", self._request.settings["adjusted"]
        is_category = np.array([feature.is_category for feature in rows.features])
        numbers = np.flatnonzero(~is_category)
        if of_ranks:
            parallel_map(lambda n: np.copyto(lines[n], pairs.ranked(lines[n])), numbers.tolist())
        kinds = is_category[firsts].astype(np.int64) + is_category[seconds]
        links = np.empty((len(Link._fields), len(kinds)))
        if (plain := kinds == 0).any():
            places = np.cumsum(~is_category) - 1
            own = lines[numbers] if is_category.any() else lines
            links[:, plain] = method.fit(Pairs(own, places[firsts[plain]], places[seconds[plain]]))

        def measure(pair: int) -> None:
            first, second = sorted((firsts[pair], seconds[pair]), key=lambda n: not is_category[n])
            if is_category[second]:
                links[:, pair] = pairs.cramers_v(
                    lines[first], lines[second], is_adjusted=is_adjusted
                )
            else:
                links[:, pair] = pairs.correlation_ratio(
                    lines[first], lines[second], of_ranks=of_ranks, is_adjusted=is_adjusted
                )

        parallel_map(measure, np.flatnonzero(kinds).tolist())
        return kinds, links


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The rows that have both values."""
    origins = (details["attributes"][row[column][0].as_py()] for column in COLUMNS[:2])
    features = (Feature.of(source.require(origin)) for origin in origins)
    return rows_passing(source, (has_value(feature, source) for feature in features))


def sample(request: Request, entry: Entry, rows: pa.Table) -> pa.Table:
    """Some values of the numbers in a result's first pairs, for a scatter matrix."""
    reader, origins = Reader(request.source), entry.details["attributes"]
    pairs_of_names = zip(
        *(rows[column][:_SAMPLED_ROWS].to_pylist() for column in COLUMNS[:2]), strict=True
    )
    names = dict.fromkeys(name for pair in pairs_of_names for name in pair)
    attributes = {name: request.source.require(origins[name]) for name in names}
    numbers = [(name, own) for name, own in attributes.items() if own.is_numeric][:_SAMPLED_COLUMNS]
    if len(numbers) < 2:
        raise Error("A scatter matrix needs two attributes that are numbers.")
    query = reader.select(f"{reader.per_row(own).sql} AS {quote_name(n)}" for n, own in numbers)
    return request.context.read(sampled(query, _SAMPLED_ROWS))

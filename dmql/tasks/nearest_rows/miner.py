"""Reads the rows, has a measure find their neighbours, and lists the pairs."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.assignments import assigned_values, assignments
from dmql.planner.expression import Expression
from dmql.planner.features.choice import choose_features, listed_inputs
from dmql.planner.features.reader import Bound, fillable_sql
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.sql import named_apart
from dmql.tasks.nearest_rows.distances import BETWEEN_STRINGS
from dmql.tasks.nearest_rows.search import Search
from dmql.tasks.nearest_rows.similarities import SIMILARITIES
from dmql.tasks.shared.profiling.columns import Columns
from dmql.tasks.shared.profiling.whole_rows import same_row, without_partitions
from dmql.wording import some

MOST_PAIRS = 50_000_000

_OTHER = "other_"
_ROUNDING = 1e-12


class Matcher:
    def __init__(self, request: Request) -> None:
        self._request, self._columns = request, Columns(request)
        source, columns = request.source, self._columns
        self._measure = "similarity" if request.method in SIMILARITIES else "distance"
        self._features, self._wholes = self._inputs()
        attributes = [*{e.name: e for _, e in self._features}.values(), *self._wholes]
        values = self._values({own.name: columns.reader.per_row(own) for own in attributes})
        self._probe, self._width = self._probed(attributes), len(values)
        query = columns.query([*values, *self._sides()], columns.shown([]))
        # Ties go to the earlier row, so the rows' order must be their own.
        table = source.context.read(f"SELECT * FROM (\n{query}\n) ORDER BY ALL ASC NULLS LAST")
        assert request.method
        source.context.engine.note(f"Find each row's nearest by the measure {request.method.name}.")
        end = table.num_columns - self._width - 2
        self._shown = without_partitions(table.select(range(columns.split, end)), source)
        inputs = table.select([*range(columns.split), *range(end, table.num_columns)])
        inputs = inputs.append_column("row", arrays.to_arrow(np.arange(len(table))))
        self.data = columns.by_partition(inputs, len(table), attributes, [])
        self.data.details["has_probe"] = self._probe is not None

    def _inputs(self) -> tuple[list[Bound], list[Expression]]:
        """The features, and the texts and lists that the measure takes whole."""
        request, source = self._request, self._request.source
        selections = request.clauses.attributes or [
            tree.Selection(name) for name, _ in assignments(request)
        ]
        listed = listed_inputs(selections, source)
        if request.method in BETWEEN_STRINGS:
            if listed[1:]:
                hint = "Name it after RELATED TO. concat_ws(' ', a, b) joins several."
                raise Error("An edit distance takes one text or one list.", listed[1].span, hint)
            return [], listed
        sets = {
            own.name: own
            for own in listed
            if self._measure == "similarity"
            and own.element_type
            and not own.element_type.startswith(("FLOAT", "DOUBLE", "DECIMAL"))
        }
        if len(sets) == len(listed):
            return [], listed
        features = choose_features(selections, self._columns.reader)
        return [own for own in features if own.expression.name not in sets], list(sets.values())

    def _values(self, inputs: dict[str, Expression]) -> list[str]:
        values = [
            sql if feature.is_category else f"CAST({sql} AS DOUBLE)"
            for feature, expression in self._features
            for sql in [fillable_sql(feature, inputs[expression.name])]
        ]
        for own in self._wholes:
            sql = f"CAST({inputs[own.name].sql} AS VARCHAR{'[]' * bool(own.element_type)})"
            is_set = own.element_type and self._measure == "similarity"
            values.append(f"list_distinct({sql})" if is_set else sql)
        return values

    def _probed(self, attributes: list[Expression]) -> pa.Table | None:
        """The values after SET, as one more row."""
        request, names = self._request, [own.name for own in attributes]
        if not request.clauses.assignments:
            return None
        given = assigned_values(request, names, "attribute")
        if unset := [name for name in names if name not in given]:
            hint = "Give each attribute a value, or leave RELATED TO out."
            raise Error(f"SET leaves out {some(unset)}.", request.clauses.assignments[0], hint)
        sql = f"SELECT {', '.join(self._values(given))}"
        return request.context.engine.query(request.context.scoped(sql))

    def _sides(self) -> list[str]:
        """Whether a row seeks neighbours, and whether it can be one."""
        request, source = self._request, self._request.source
        classes = request.clauses.classes
        if classes[2:] or (classes and request.clauses.assignments):
            message = "Choose the rows that seek neighbours with SET, or with FOR and one VERSUS."
            raise Error(message, classes[-1].condition)
        tests = [f"coalesce(({source.condition(own.condition)}), false)" for own in classes]
        tests = [f"bool_or({test})" if source.keys else test for test in tests]
        return [*tests, "true", "true"][:2]

    @one_blas_thread()
    def mine(self, part: pa.Table) -> Outcome:
        settings, notices = self._request.settings, list[str]()
        queries, found, distances = self._search(part, notices)
        is_similarity = self._measure == "similarity"
        name = "similarity" if is_similarity else "radius"
        thresholds, is_kept = {"k": settings["k"]}, (found >= 0) & (found != queries[:, None])
        if name in settings:
            thresholds[name] = float(settings[name]) if is_similarity else settings[name].value
            most = -thresholds[name] if is_similarity else thresholds[name]
            is_kept &= distances <= most + abs(most) * _ROUNDING
        ranks = np.cumsum(is_kept, axis=1)
        is_kept &= ranks <= settings["k"]
        if name in settings and "k" not in settings and (ranks >= settings["k"]).any():
            notices.append(f"No row is given more than {settings['k']}. For more, raise k.")
        values = distances[is_kept]
        if self._request.method in BETWEEN_STRINGS:
            values = values.astype(np.int64)
        measures = {"rank": ranks[is_kept], self._measure: 0 - values if is_similarity else values}
        table = arrays.table_of({name: arrays.to_arrow(own) for name, own in measures.items()})
        rows = arrays.to_numpy(part["row"])
        others = self._shown.take(arrays.to_arrow(rows[found[is_kept]]))
        names, columns = others.column_names, others.columns
        if self._probe is None:
            own = self._shown.take(arrays.to_arrow(np.repeat(rows[queries], is_kept.sum(axis=1))))
            names, columns = [*names, *(_OTHER + name for name in names)], own.columns + columns
        why_empty = "No row has another to compare with."
        if name in thresholds:
            why_empty = f"No two rows are within {settings.describe(name)}."
        return Outcome(led_by(table, names, columns), thresholds, notices, why_empty)

    def _search(self, part: pa.Table, notices: list[str]) -> tuple[Array, Array, Array]:
        """The rows that seek neighbours; and for each, rows or -1, and their distances."""
        method, settings = self._request.method, self._request.settings
        assert method
        table = part.select(range(self._width))
        # A row with no value at all would count as the mean, and be near every usual row.
        is_known = np.logical_or.reduce([arrays.to_flags(own.is_valid()) for own in table.columns])
        queries, candidates = (
            np.flatnonzero(arrays.to_flags(part.column(self._width + side)) & is_known)
            for side in (0, 1)
        )
        if self._probe is not None:
            probe = self._probe.rename_columns(table.column_names).cast(table.schema)
            table, queries = pa.concat_tables([table, probe]), np.array([len(part)])
        k = min(settings["k"] + 1, len(candidates))  # A row finds itself too.
        if not k or not len(queries):
            return queries, np.zeros((len(queries), 0), np.int64), np.zeros((len(queries), 0))
        if len(queries) * (k - 1) > MOST_PAIRS:
            hint = "Lower k, or choose some rows with FOR name WHERE."
            raise Error(f"There can be at most {MOST_PAIRS:,} pairs of rows.", hint=hint)
        features = [feature for feature, _ in self._features]
        search = Search(features, table, len(part), queries, candidates, k, settings, notices)
        places, distances = method.fit(search)
        return queries, np.where(places < 0, -1, candidates[places]), distances


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The two rows of a pair."""
    added = row.column_names[-2:]
    first = same_row(source, row, added)
    if details["has_probe"]:
        return first
    own = named_apart((e.name for e in source.keys or source.other_columns()), added)
    return f"({first}) OR ({same_row(source, row, [*added, *own], prefix=_OTHER)})"

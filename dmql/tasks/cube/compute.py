"""Computes one cuboid, a cuboid with its subtotals, the whole cube, or an iceberg."""

import math

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.planner.expression import Expression, words_of
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.measures import is_measure
from dmql.planner.options import Option, boolean, positive_whole, share
from dmql.planner.summaries.calendar_names import calendar_place_sql
from dmql.planner.summaries.calls import Calls, Measure, default_measures
from dmql.planner.summaries.cuboids import Cuboids
from dmql.planner.summaries.summary import TOTALS, Summary, note_strays, saved_column
from dmql.planner.task import Request, view_of
from dmql.sql import ascending, literal, named_apart, quote_name
from dmql.tasks.cube.axes import Axis, axes_of, finest_levels
from dmql.tasks.cube.bounds import bounds_of
from dmql.tasks.cube.iceberg import iceberg
from dmql.tasks.cube.lattice import Lattice

OPTIONS = (
    Option("totals", boolean, "Whether to add every subtotal. Without `BY`, it is true."),
    Option("count", positive_whole, "How many facts a cell must have."),
    Option("support", share, "The share of the facts that a cell must have."),
)


class Computation:
    def __init__(self, request: Request) -> None:
        self._request, self._source = request, request.source
        clauses, source = request.clauses, request.source
        if clauses.group_by:
            hint = "Write BY for one cuboid, or CUBE BY for all of them."
            raise Error("COMPUTE CUBE takes no GROUP BY clause.", clauses.heads["group_by"], hint)
        selected = [s for s in clauses.attributes if is_measure(s, source, columns_first=True)]
        self._named = self._levels([s for s in clauses.attributes if s not in selected])
        self._axes = [Axis(p.name, Level((p,)), p) for p in source.partitions]
        taken = {axis.level.key for axis in self._axes}
        self._axes += [axis for axis in axes_of(self._named, source) if axis.level.key not in taken]
        self._has_totals = self._wants_totals()

        self._calls = Calls(source)
        self._asked = [*selected, *clauses.analyze]
        self._measures = self._choose_measures()
        self._cuboids = Cuboids(source, self._calls)
        reserved = [measure.name for measure in self._measures] + [TOTALS] * self._has_totals
        self._names = named_apart((axis.name for axis in self._axes), reserved)
        self._labels = [axis.level.label_of(f"key_{i}") for i, axis in enumerate(self._axes)]
        self._least_count = self._threshold()
        self._tests = [f"call_0 >= {self._least_count}"] if self._least_count else []
        if clauses.having:
            labels = dict(zip(map(str.lower, self._names), self._labels, strict=True))
            self._tests.append(self._calls.formula(clauses.having, labels))

    def _levels(self, selected: list[tree.Selection]) -> list[Expression]:
        """Those after SELECT lead, since they set the order and the names of the columns."""
        source, by = self._source, self._request.clauses.by
        named = [expression for s in selected for expression in source.expressions(s)]
        known = {"()", *(expression.name.lower() for expression in named)}
        for selection in by:
            span = selection.expression
            if is_measure(selection, source, columns_first=True):
                hint = f"Write ANALYZE {span.text}, or keep cells by it with HAVING."
                raise Error(f"{span.text} is a measure, so it cannot group.", span, hint)
            if "".join(span.text.lower().split()) not in known:
                named += source.expressions(selection)
        if by or named:
            return named
        if source.star is None:
            hint = "Name columns after BY, or declare the cube with DEFINE CUBE."
            raise Error(f"{source.span.text} is not a cube.", source.span, hint)
        return finest_levels(source.star, source)

    def _wants_totals(self) -> bool:
        heads, settings = self._request.clauses.heads, self._request.settings
        if "totals" in settings:
            return bool(settings["totals"])
        return heads["by"].text.upper().startswith("CUBE") if "by" in heads else True

    def _choose_measures(self) -> list[Measure]:
        source = self._source
        rolled = [f"rolled_{index}" for index in range(len(self._axes)) if self._has_totals]
        partitions = ", ".join(f"key_{index}" for index in range(len(source.partitions)))
        is_finest = f"NOT ({' OR '.join(rolled) or 'false'})"
        whole = f"FILTER (WHERE {is_finest}) OVER (PARTITION BY {partitions or 'NULL'})"
        defaults = (tree.Selection(Span.of(text)) for text in default_measures(source))
        try:
            measures = [self._calls.measure(s, whole) for s in self._asked or defaults]
        except Error as error:
            if not self._asked:
                cause = f"A measure of the cube {source.span.text} cannot be computed."
                error.span, error.message = source.span, f"{cause} {error.message}"
            raise
        names = named_apart((measure.name for measure in measures), ())
        return [measure._replace(name=name) for measure, name in zip(measures, names, strict=True)]

    def _threshold(self) -> int:
        settings, heads = self._request.settings, self._request.clauses.heads
        if not settings["support"]:
            return settings["count"] or 0
        if self._source.partitions:
            message = "Under PARTITION BY, a cube takes a count and not a support."
            raise Error(message, heads["partition_by"])
        needed = math.ceil(settings["support"] * self._cuboids.row_count())
        return max(settings["count"] or 0, needed)

    def summary(self) -> Summary:
        cells, size = self._cells()
        table = self._source.context.read(self._presented(cells))
        for axis, column in zip(self._axes, table.columns, strict=False):
            if axis.expression.step and axis.expression.level:
                note_strays(axis.expression.step.ladder, column)
        own = list(zip(self._names, self._axes, strict=True))[len(self._source.partitions) :]
        labels = [name for name, _ in own] + [TOTALS] * self._has_totals
        measures = [selection.text for selection in self._asked]
        details = {
            "columns": [saved_column(name, axis.expression, alone=False) for name, axis in own],
            "has_totals": self._has_totals,
            "view": view_of("CUBE BY" if self._has_totals else "BY", self._named, measures, labels),
        }
        thresholds = {"count": self._least_count} if self._least_count else {}
        why_empty = "No cell passes HAVING and the thresholds."
        return Summary(table, self._source, size, details, thresholds, why_empty)

    def _cells(self) -> tuple[str, int]:
        """Their query, and the number of facts."""
        levels, sets = [axis.level for axis in self._axes], None
        if self._has_totals:
            keys = [level.key for level in levels]
            parents = [frozenset(map(keys.index, axis.parents)) for axis in self._axes]
            lattice = Lattice(parents, len(self._source.partitions), self._request.statement.span)
            # A window needs the cells that fail as well.
            tests = self._tests if levels and not self._is_windowed else []
            if bounds := [bound for test in tests for bound in bounds_of(test, self._calls)]:
                return iceberg(levels, lattice, bounds, self._calls)
            sets = list(lattice.all())
        return self._cuboids.query(levels, sets), self._cuboids.row_count()

    @property
    def _is_windowed(self) -> bool:
        formulas = [measure.sql for measure in self._measures] + self._tests
        return any("over" in words_of(sql) for sql in formulas)

    def _presented(self, cells: str) -> str:
        """Members ascend, and each subtotal follows what it sums."""
        named = [
            *zip(self._labels, self._names, strict=True),
            *((m.sql, m.name) for m in self._measures),
        ]
        order = [_order(axis, f"cells.key_{index}") for index, axis in enumerate(self._axes)]
        if self._has_totals:
            flags = (f"if(rolled_{i}, {literal(name)}, NULL)" for i, name in enumerate(self._names))
            names = f"[{', '.join(flags)}]::VARCHAR[]"
            named.append((f"list_filter({names}, lambda name: name IS NOT NULL)", TOTALS))
            order = [f"cells.rolled_{index} ASC, {key}" for index, key in enumerate(order)]
        columns = ", ".join(f"{sql} AS {quote_name(name)}" for sql, name in named)
        lines = [f"SELECT {columns}", f"FROM (\n{cells}\n) AS cells"]
        if self._tests:
            tests = " AND ".join(f"({test})" for test in self._tests)
            lines.append(f"{'QUALIFY' if self._is_windowed else 'WHERE'} {tests}")
        return "\n".join([*lines, f"ORDER BY {', '.join(order)}"] if order else lines)


def _order(axis: Axis, key: str) -> str:
    is_text = axis.expression.base.type == "VARCHAR"
    place = calendar_place_sql(axis.name, key) if is_text else None
    return ", ".join(map(ascending, filter(None, (place, key))))

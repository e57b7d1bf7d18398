"""Computes one cuboid, a cuboid with its subtotals, the whole cube, or an iceberg."""

import math

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.planner.expression import Expression, words_of
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.measures import is_aggregate, is_count
from dmql.planner.options import Option, boolean, positive_whole, share
from dmql.planner.results import named_apart
from dmql.planner.summaries.calls import Calls, Measure, default_measures
from dmql.planner.summaries.cuboids import Cuboids
from dmql.planner.summaries.summary import TOTALS, Summary, note_strays, saved_column
from dmql.planner.task import Request, view_of
from dmql.sql import literal, quote_name
from dmql.tasks.cube.axes import Axis, axes_of, finest_levels
from dmql.tasks.cube.bounds import bounds_of
from dmql.tasks.cube.iceberg import iceberg
from dmql.tasks.cube.lattice import Lattice

OPTIONS = (
    Option("totals", boolean, "Whether to add every subtotal. Without `BY`, it is true."),
    Option("count", positive_whole, "How many facts a cell must have."),
    Option("support", share, "The share of the facts that a cell must have."),
)


def compute_cube(request: Request) -> Summary:
    return _Cube(request).summary()


class _Cube:
    def __init__(self, request: Request) -> None:
        self._request, self._source = request, request.source
        clauses, source = request.clauses, request.source
        if clauses.group_by:
            hint = "Write BY for one cuboid, or CUBE BY for all of them."
            raise Error("COMPUTE CUBE takes no GROUP BY clause.", clauses.heads["group_by"], hint)
        selected = [s for s in clauses.attributes if self._is_measure(s)]
        self._named = self._levels([s for s in clauses.attributes if s not in selected])
        self._always = len(source.partitions)
        self._axes = [Axis(p.name, Level((p,)), p) for p in source.partitions]
        taken = {axis.level.key for axis in self._axes}
        self._axes += [axis for axis in axes_of(self._named, source) if axis.level.key not in taken]
        head = clauses.heads.get("by")
        is_cube = (
            head.text.upper().startswith("CUBE")
            if head
            else bool(self._named) and "attributes" not in clauses.heads
        )
        self._has_totals = (
            is_cube if request.settings["totals"] is None else request.settings["totals"]
        )

        self._calls = Calls(source)
        self._measures = self._choose_measures([*selected, *clauses.analyze])
        self._cuboids = Cuboids(source, self._calls)
        reserved = [measure.name for measure in self._measures] + [TOTALS] * self._has_totals
        self._names = named_apart((axis.name for axis in self._axes), reserved)
        self._labels = [axis.level.label_of(f"key_{i}") for i, axis in enumerate(self._axes)]
        self._having = self._conditions()

    def _is_measure(self, selection: tree.Selection) -> bool:
        source = self._source
        return is_count(selection, source) or is_aggregate(
            selection.expression, source, columns_first=True
        )

    def _levels(self, selected: list[tree.Selection]) -> list[Expression]:
        """Those after SELECT lead, since they set the order and the names of the columns."""
        source, by = self._source, self._request.clauses.by
        named = [e for selection in selected for e in source.expressions(selection)]
        for selection in by:
            text = selection.expression.text
            if self._is_measure(selection):
                hint = f"Write ANALYZE {text}, or keep cells by it with HAVING."
                raise Error(f"{text} is a measure, so it cannot group.", selection.expression, hint)
            if "".join(text.split()) != "()" and not any(
                text.lower() == e.name.lower() for e in named
            ):
                named += source.expressions(selection)
        if by or named:
            return named
        if source.star is None:
            hint = "Name columns after BY, or declare the cube with DEFINE CUBE."
            raise Error(f"{source.span.text} is not a cube.", source.span, hint)
        return finest_levels(source.star, source)

    def _choose_measures(self, selections: list[tree.Selection]) -> list[Measure]:
        place = self._source.span
        self._is_default = not selections
        if not selections:
            texts = default_measures(self._source)
            selections = [tree.Selection(Span.of(text)) for text in texts]
        try:
            measures = [self._measure(selection) for selection in selections]
        except Error as error:
            if self._is_default:
                error.span = place
                error.message = (
                    f"A measure of the cube {place.text} cannot be computed. {error.message}"
                )
            raise
        names = named_apart((measure.name for measure in measures), ())
        return [measure._replace(name=name) for measure, name in zip(measures, names, strict=True)]

    def _measure(self, selection: tree.Selection) -> Measure:
        span = selection.expression
        if not span.text.endswith("%"):
            return self._calls.measure(selection)
        whole = self._calls.measure(tree.Selection(span.part(0, len(span.text[:-1].rstrip()))))
        finest = (
            " OR ".join(f"rolled_{i}" for i in range(len(self._axes))) if self._has_totals else ""
        )
        partitions = ", ".join(f"key_{index}" for index in range(self._always)) or "NULL"
        total = f"sum(CASE WHEN NOT ({finest or 'false'}) THEN {whole.sql} END) OVER (PARTITION BY {partitions})"
        name = selection.alias.text if selection.alias else f"{whole.name}%"
        return Measure(
            name,
            f"({whole.sql}) / {total}",
            selection.text,
        )

    def _conditions(self) -> list[str]:
        clauses, settings = self._request.clauses, self._request.settings
        labels = dict(zip(map(str.lower, self._names), self._labels, strict=True))
        tests = [self._calls.formula(clauses.having, labels)] if clauses.having else []
        least = settings["count"] or 0
        if settings["support"]:
            if self._always:
                message = "Under PARTITION BY, a cube takes a count and not a support."
                raise Error(message, clauses.heads["partition_by"])
            least = max(least, math.ceil(settings["support"] * self._cuboids.row_count()))
        self._thresholds = {"count": least} if least else {}
        return tests + [f"call_0 >= {least}"] * bool(least)

    def summary(self) -> Summary:
        cells, size = self._cells()
        table = self._source.context.read(self._presented(cells))
        for axis, column in zip(self._axes, table.columns, strict=False):
            if axis.expression.step and axis.expression.step.position:
                note_strays(axis.expression.step.ladder, column)
        own = list(zip(self._names, self._axes, strict=True))[self._always :]
        labels = [name for name, _ in own] + [TOTALS] * self._has_totals
        measures = [] if self._is_default else [measure.text for measure in self._measures]
        details = {
            "columns": [saved_column(name, axis.expression, alone=False) for name, axis in own],
            "has_totals": self._has_totals,
            "view": view_of("CUBE BY" if self._has_totals else "BY", self._named, measures, labels),
        }
        why_empty = "No cell passes HAVING and the thresholds."
        return Summary(table, self._source, size, details, self._thresholds, why_empty)

    def _cells(self) -> tuple[str, int]:
        """Their query, and the number of facts."""
        levels, sets = [axis.level for axis in self._axes], None
        if self._has_totals:
            keys = [level.key for level in levels]
            parents = [frozenset(map(keys.index, axis.parents)) for axis in self._axes]
            lattice = Lattice(parents, self._always, self._request.statement.span)
            # A window needs the cells that fail as well.
            tests = self._having * (bool(levels) and not self._is_windowed)
            if bounds := [bound for test in tests for bound in bounds_of(test, self._calls)]:
                return iceberg(levels, lattice, bounds, self._calls)
            sets = list(lattice.all())
        return self._cuboids.query(levels, sets), self._cuboids.row_count()

    @property
    def _is_windowed(self) -> bool:
        formulas = [measure.sql for measure in self._measures] + self._having
        return any("over" in words_of(sql) for sql in formulas)

    def _presented(self, cells: str) -> str:
        """Members ascend, and each subtotal follows what it sums."""
        count = len(self._axes)
        columns = [
            f"{label} AS {quote_name(name)}"
            for label, name in zip(self._labels, self._names, strict=True)
        ]
        columns += [f"{measure.sql} AS {quote_name(measure.name)}" for measure in self._measures]
        order = [f"cells.key_{index}" for index in range(count)]
        if self._has_totals:
            flags = (f"if(rolled_{i}, {literal(name)}, NULL)" for i, name in enumerate(self._names))
            columns.append(
                f"list_filter([{', '.join(flags)}]::VARCHAR[], lambda name: name IS NOT NULL) AS {TOTALS}"
            )
            order = [f"cells.rolled_{index}, {key}" for index, key in enumerate(order)]
        query = f"SELECT {', '.join(columns)}\nFROM (\n{cells}\n) AS cells"
        if self._having:
            tests = " AND ".join(f"({test})" for test in self._having)
            query += f"\n{'QUALIFY' if self._is_windowed else 'WHERE'} {tests}"
        return query + (
            f"\nORDER BY {', '.join(f'{term} NULLS LAST' for term in order)}" if order else ""
        )

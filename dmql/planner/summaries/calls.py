"""Splits measures into their aggregate calls and the arithmetic around those."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.quoting import path_of, unquote
from dmql.planner.expression import words_of
from dmql.planner.fragments import Fragment
from dmql.planner.hierarchies.conditions import concept_edits
from dmql.planner.measures import calls_in, unquote_name, with_measures
from dmql.planner.references import AggregateCall, column_references, with_columns
from dmql.planner.source import Source
from dmql.planner.subqueries import Edit, edited
from dmql.planner.summaries.repeats import check_repeats
from dmql.sql import quote_name

COUNT = "count(*)"

_COUNT = re.compile(r"count(\s*\(\s*\*?\s*\))?", re.IGNORECASE)
_DISTINCT = re.compile(r"\w+\s*\(\s*DISTINCT\b", re.IGNORECASE)
_ADDITIVE = ("count", "count_if", "sum")
_MERGED_BY = {
    "count": "coalesce(sum({0}), 0)",
    "count_if": "sum({0})",
    "sum": "sum({0})",
    **{name: name + "({0})" for name in ("min", "max", "bool_and", "bool_or")},
}
_BLIND_TO_REPEATS = ("min", "max", "bool_and", "bool_or", "any_value", "approx_count_distinct")


class Closing(NamedTuple):
    """`last(value) OVER dimension`, which sums over the other dimensions and not over that one."""

    value: str
    time: str
    others: tuple[str, ...]
    extreme: str


@dataclass(frozen=True)
class Call:
    sql: str
    type: str
    function: str
    closing: Closing | None = None

    @property
    def is_distinct(self) -> bool:
        return _DISTINCT.match(self.sql) is not None

    @property
    def arguments(self) -> str:
        """With their brackets, and any FILTER."""
        return self.sql[self.sql.index("(") :]

    @property
    def parts(self) -> list[str]:
        """The aggregates from whose values in finer cells it can be merged, if it can."""
        if self.closing or self.is_distinct or self.type.endswith("]"):
            return []
        if self.function in ("avg", "mean") and self.type == "DOUBLE":
            return [f"sum{self.arguments}", f"count{self.arguments}"]
        return [self.sql] if self.function in _MERGED_BY else []

    def total(self, parts: list[str], *, is_whole: bool) -> str:
        """Its value from columns of its parts: in one row if that `is_whole`, or else in many."""
        if len(parts) == 2:
            total, count = parts if is_whole else (f"sum({part})" for part in parts)
            return f"{total}::DOUBLE / nullif({count}, 0)"
        [part] = parts
        if self.function not in _ADDITIVE:
            part = f"{part}::{self.type}"  # An enum's order.
        return (
            f"CAST({part if is_whole else _MERGED_BY[self.function].format(part)} AS {self.type})"
        )


class Measure(NamedTuple):
    name: str
    sql: str
    """Over the columns call_0, call_1, ... of a cuboid."""


class Calls:
    """The aggregate calls of a statement. The first is the count of rows."""

    def __init__(self, source: Source, *, checks_repeats: bool = True) -> None:
        self.source, self._checks_repeats = source, checks_repeats
        self.all = [Call(COUNT, "BIGINT", "count")]
        self.count = "call_0"
        """The column that `count` means."""
        self.named: dict[str, str] = {}
        """The text of the statement's own measures, which later ones can name."""

    @property
    def are_mergeable(self) -> bool:
        return all(call.parts for call in self.all)

    def measure(self, selection: tree.Selection, window: str) -> Measure:
        """One that ends in % is a share of its sum, which `window` follows."""
        span = selection.expression
        is_share = span.text.endswith("%")
        span = span.part(0, len(span.text[:-1].rstrip())) if is_share else span
        written = with_measures(span, self.source, self.named)
        is_count = written is span and _COUNT.fullmatch(span.text)
        sql = self.count if is_count else self.formula(span)
        name = "count" if is_count else " ".join(unquote_name(span.text).split())
        if is_share:
            self._check_additive(sql, span)
            name, sql = f"{name}%", f"{sql} / sum({sql}) {window}"
        elif selection.alias:
            self.named.setdefault(selection.alias.text, COUNT if is_count else written.text)
        return Measure(tree.text_of(selection.alias) or name, sql)

    def _check_additive(self, sql: str, span: Span) -> None:
        lone = re.fullmatch(r"\(*call_(\d+)\)*", sql)
        call = self.all[int(lone[1])] if lone else None
        if sql != self.count and not (call and call.parts and call.function in _ADDITIVE):
            raise Error(f"{span.text} does not add up to a whole, so it has no share.", span)

    def formula(self, span: Span, levels: dict[str, str] | None = None) -> str:
        """A fragment over a cuboid's columns. `levels` are its labels, by lower-case name."""
        written = with_measures(span, self.source, self.named)
        try:
            return self._formula(written, {"count": "call_0", **(levels or {})})
        except Error as error:
            if written is not span:  # It points into text that the user cannot see.
                error.span = span
            raise

    def _formula(self, span: Span, names: dict[str, str]) -> str:
        calls = calls_in(span, self.source)
        edits = [Edit(c.span.start, (c.over or c.span).end, self._column(c)) for c in calls]
        outer = edited(span, edits)
        if re.fullmatch(r"call_\d+", outer):
            return outer
        if next(concept_edits(Fragment(Span.of(outer), self.source.context), self.source), None):
            hint = "Move the condition to WHERE, or test the level that has the concept."
            raise Error("Concepts and AT apply to rows, and not to cells.", span, hint)
        known = {edit.text for edit in edits} | names.keys()
        sql = Fragment(Span.of(outer), self.source.context).sql(known)
        columns = {(path_of(sql[a:b]) or [""])[-1] for a, b in column_references(sql, span)}
        if columns <= known:
            return with_columns(sql, span, lambda c: names.get((path_of(c) or [""])[-1]))
        return self._opaque(span, min(columns - known))

    def _opaque(self, span: Span, column: str) -> str:
        """A macro such as geomean is an aggregate that the list of functions does not show."""
        source = self.source
        if not source.has_column(column):
            known = [*(source.star.cube.measures if source.star else ()), *self.named]
            raise unknown(
                "measure or column", column, [*known, *(c.name for c in source.columns)], span
            )
        sql = source.translate(span, in_aggregate=True)
        try:
            _, bound = source.types([COUNT, sql], span)
        except SqlError:
            hint = f"Write an aggregate such as sum({column}), or group by it."
            raise Error(f"{column} has many values in one cell.", span, hint) from None
        if self._checks_repeats:
            check_repeats(source, sql, span)
        return self.add(Call(sql, bound.type, ""))

    def _column(self, found: AggregateCall) -> str:
        if _COUNT.fullmatch(found.span.text):
            return "call_0"
        bound = self.source.expression(tree.Selection(found.span), in_aggregate=True)
        call = Call(bound.sql[1:-1], bound.type, found.function)
        if found.over:
            call = self._closing(call, found.span, found.over)
        elif found.function in ("first", "last") and "order" not in words_of(call.sql):
            hint = f"Write {found.span.text} OVER a dimension of time."
            raise Error(f"Which row is the {found.function}?", found.span, hint)
        is_new = call not in self.all and self._checks_repeats
        if is_new and not call.is_distinct and found.function not in _BLIND_TO_REPEATS:
            is_additive = found.function in ("sum", "avg", "mean") and not found.over
            check_repeats(
                self.source, call.sql, found.span, is_additive=is_additive and bound.is_numeric
            )
        return self.add(call)

    def add(self, call: Call) -> str:
        if call not in self.all:
            self.all.append(call)
        return f"call_{self.all.index(call)}"

    def _closing(self, call: Call, span: Span, dimension: Span) -> Call:
        star = self.source.star
        if star is None or call.function not in ("first", "last"):
            message = "Only first and last are taken OVER a dimension, and only in a cube."
            raise Error(message, span.through(dimension))
        role = star.find_role(unquote(dimension.text))
        if role is None:
            raise unknown("dimension", dimension.text, (r.name for r in star.roles), dimension)
        # A surrogate key need not follow the calendar.
        time = next((a for a in role.attributes if a.is_temporal), role.attributes[0])
        others = tuple(other.link.sql for other in star.roles if other is not role)
        closing = Closing(
            call.arguments, time.sql, others, "max" if call.function == "last" else "min"
        )
        [total] = self.source.types([f"sum{call.arguments}"], span)
        return Call(call.sql, total.type, call.function, closing)


def default_measures(source: Source) -> list[str]:
    """A cube's own, or else the count."""
    return [quote_name(name) for name in (source.star.cube.measures if source.star else ())] or [
        COUNT
    ]

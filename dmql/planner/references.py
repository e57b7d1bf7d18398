"""Finds the columns and the aggregates in an expression."""

import re
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, NamedTuple

from dmql.errors import Error, Span
from dmql.language.quoting import NAME, mask, outline, path_of
from dmql.planner.fragments import without_subqueries
from dmql.planner.subqueries import Edit, edited

if TYPE_CHECKING:
    from sqlglot import exp

_CALL = re.compile(r"(?<![\w.])(\w+)\s*\(")
_CALL_SUFFIX = re.compile(r"\s*(?:FILTER|WITHIN\s+GROUP)\s*\(", re.IGNORECASE)
_OVER = re.compile(rf"\s*OVER\b\s*(?P<dimension>{NAME})?", re.IGNORECASE)
_SIMPLE_CALL = re.compile(rf"(?i)\w+\(\s*(?:DISTINCT\s+)?(?:\*|(?P<column>{NAME}))\s*\)")
_AGGREGATE = re.compile(
    r"(?is)(?P<function>\w+)\s*(?P<argument>\(\s*\))(?:\s*FILTER\s*(?P<test>\(\s*\)))?"
)
_CONSTANTS = ("null", "true", "false")


class Reference(NamedTuple):
    start: int
    end: int


class AggregateCall(NamedTuple):
    function: str
    span: Span
    """Up to any OVER."""
    over: Span | None
    """The dimension in `last(x) OVER dimension`."""


def column_references(sql: str, span: Span, *, in_conditions: bool = True) -> list[Reference]:
    """Where an expression names columns, with their tables, outside its subqueries."""
    if path_of(sql):
        return [] if sql.lower() in _CONSTANTS else [Reference(0, len(sql))]
    if simple := _SIMPLE_CALL.fullmatch(mask(sql)):
        return [Reference(*simple.span("column"))] if simple["column"] else []

    from sqlglot import exp

    parsed = _parsed(sql, span)
    if not in_conditions:
        for chooser in list(parsed.find_all(exp.Where, exp.If)):
            chooser.set("this", exp.true())
        for order in list(parsed.find_all(exp.Order)):
            order.set("expressions", [])
    return _references(parsed)


def term_references(call: str, span: Span) -> list[list[Reference]]:
    """The columns of each term in `sum(a - b + c)`. Constants and other calls give none."""
    if _SIMPLE_CALL.fullmatch(mask(call)):
        return []

    from sqlglot import exp

    total = _parsed(call, span)
    total = total.this if isinstance(total, exp.Filter) else total
    if not isinstance(total, exp.Sum) or total.this.find(exp.If):
        return []
    between_terms = (exp.Add, exp.Sub, exp.Neg, exp.Paren)
    added = total.this.this if isinstance(total.this, exp.Order) else total.this
    nodes = added.walk(prune=lambda node: not isinstance(node, between_terms))
    terms = (_references(node) for node in nodes if not isinstance(node, between_terms))
    return list(filter(None, terms))


def with_columns(sql: str, span: Span, replace: Callable[[str], str | None]) -> str:
    """The expression with each column replaced, or kept where `replace` gives None."""
    edits = (
        Edit(start, end, replace(sql[start:end]) or sql[start:end])
        for start, end in column_references(sql, span)
    )
    return edited(Span.of(sql), edits)


def aggregate_calls(fragment: Span, functions: Container[str]) -> list[AggregateCall]:
    """The outermost ones. A window function is none, though its argument may hold some."""
    masked = without_subqueries(mask(fragment.text))
    calls, position = [], 0
    while call := _CALL.search(masked, position):
        function, position = call[1].lower(), call.end()
        if function not in functions:
            continue
        end = _closed_at(masked, position)
        while suffix := _CALL_SUFFIX.match(masked, end):
            end = _closed_at(masked, suffix.end())
        over = _OVER.match(masked, end)
        if over is None or over["dimension"]:
            dimension = over and fragment.part(*over.span("dimension"))
            calls.append(AggregateCall(function, fragment.part(call.start(), end), dimension))
            position = end
    return calls


def row_value(part: str) -> str:
    """What one row adds to a sum or a count."""
    found = _AGGREGATE.fullmatch(outline(part))
    assert found
    function, argument = found["function"].lower(), part[slice(*found.span("argument"))]
    if order := re.search(r"(?i)\bORDER\s+BY\b", outline(argument[1:-1])):
        argument = argument[: order.start() + 1] + ")"
    if function == "count":
        argument = "1" if argument[1:-1].strip() in ("", "*") else f"({argument} IS NOT NULL)"
    if found["test"]:
        test = re.sub(r"(?i)^\(\s*WHERE\b", "(", part[slice(*found.span("test"))])
        argument = f"(CASE WHEN {test} THEN {argument} END)"
    return f"coalesce({argument}::DOUBLE, 0)"


def _parsed(sql: str, span: Span) -> "exp.Expr":
    import sqlglot

    try:
        return sqlglot.parse_one(sql, read="duckdb")
    except sqlglot.errors.SqlglotError:
        raise Error(
            "dmql cannot tell which columns this reads.", span, "Compute it in FROM."
        ) from None


def _references(parsed: "exp.Expr") -> list[Reference]:
    from sqlglot import exp

    return sorted(
        Reference(column.parts[0].meta["start"], column.parts[-1].meta["end"] + 1)
        for column in parsed.find_all(exp.Column)
        if not column.find_ancestor(exp.Select) and not column.is_star
    )


def _closed_at(masked: str, position: int) -> int:
    depth = 1
    for bracket in re.compile(r"[()]").finditer(masked, position):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.end()
    return len(masked)

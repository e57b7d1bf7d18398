"""Tells the measures after ANALYZE and RELATED TO from the attributes."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.quoting import mask
from dmql.planner.fragments import without_subqueries
from dmql.planner.source import Expression, Source
from dmql.planner.subqueries import Edit, edited

_COUNT = re.compile(r"count(?P<all>\s*\(\s*\*\s*\))?\s*(?P<percent>%)?", re.IGNORECASE)
_CALL = re.compile(r"(\w+)\s*\(")
_WINDOW = re.compile(r"\)\s*OVER\b", re.IGNORECASE)


def is_count(selection: tree.Selection, source: Source) -> bool:
    """Whether it is the books' `count`, `count%` or `count(*)%`, which results always have."""
    found = _COUNT.fullmatch(selection.expression.text)
    if found is None or (found["all"] and not found["percent"]):
        return False
    return bool(found["percent"]) or not source.has_column("count")


def is_aggregate(fragment: Span, source: Source) -> bool:
    text = without_subqueries(mask(fragment.text))
    calls = {name.lower() for name in _CALL.findall(text)}
    return bool(
        calls and not _WINDOW.search(text) and calls & source.context.engine.aggregate_names
    )


class Reference(NamedTuple):
    start: int
    end: int


def column_references(sql: str, span: Span) -> list[Reference]:
    """Where an expression names columns, with their tables, outside its subqueries."""
    import sqlglot
    from sqlglot import exp

    try:
        parsed = sqlglot.parse_one(sql, read="duckdb")
    except sqlglot.errors.SqlglotError:
        raise Error(
            "dmql cannot tell which columns this reads.", span, "Compute it in FROM."
        ) from None
    return sorted(
        Reference(column.parts[0].meta["start"], column.parts[-1].meta["end"] + 1)
        for column in parsed.find_all(exp.Column)
        if not column.find_ancestor(exp.Select) and not column.is_star
    )


@dataclass(frozen=True)
class Aggregates:
    """Aggregates over the source, restated over a copy of just the columns that they read."""

    inputs: dict[str, str]
    """The source's SQL for each column of the copy."""
    measures: list[Expression]


def detach(measures: list[Expression]) -> Aggregates:
    names: dict[str, str] = {}
    detached = []
    for measure in measures:
        edits = [
            Edit(start, end, names.setdefault(measure.sql[start:end], f"input_{len(names)}"))
            for start, end in column_references(measure.sql, measure.span)
        ]
        detached.append(replace(measure, sql=edited(Span(measure.sql, 0, len(measure.sql)), edits)))
    return Aggregates({name: sql for sql, name in names.items()}, detached)

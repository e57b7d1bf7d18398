"""Tells the measures after ANALYZE and RELATED TO from the attributes."""

import re
from dataclasses import dataclass, replace

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.quoting import NAME, mask, unquote
from dmql.planner.expression import Expression
from dmql.planner.fragments import without_subqueries
from dmql.planner.references import AggregateCall, aggregate_calls, with_columns
from dmql.planner.source import Source
from dmql.planner.subqueries import Edit, edited

_COUNT = re.compile(r"count(?P<all>\s*\(\s*\*\s*\))?\s*(?P<percent>%)?", re.IGNORECASE)
BARE_NAME = re.compile(rf"""(?<![\w."#]){NAME}(?![\w$#]|\s*[.(])""")
_LONGEST_MEASURE = 100_000


def is_count(selection: tree.Selection, source: Source) -> bool:
    """Whether it is the books' `count`, `count%` or `count(*)%`, which results always have."""
    found = _COUNT.fullmatch(selection.expression.text)
    if found is None or (found["all"] and not found["percent"]):
        return False
    return bool(found["percent"]) or not source.has_column("count")


def calls_in(fragment: Span, source: Source) -> list[AggregateCall]:
    if "(" not in fragment.text:  # Spares loading the list of functions.
        return []
    return aggregate_calls(fragment, source.context.engine.functions.aggregates)


def is_aggregate(fragment: Span, source: Source, *, columns_first: bool = False) -> bool:
    """With `columns_first`, a name that is both a column and a cube's measure is the column."""
    if columns_first and source.has_column(unquote(fragment.text)):
        return False
    return bool(calls_in(with_measures(fragment, source), source))


def is_measure(selection: tree.Selection, source: Source, *, columns_first: bool) -> bool:
    """An aggregate, a count, or a share of either."""
    span = selection.expression
    if span.text.endswith("%") or is_count(selection, source):
        return True
    return is_aggregate(span, source, columns_first=columns_first)


def with_measures(
    fragment: Span, source: Source, named: dict[str, str] | None = None, seen: tuple[str, ...] = ()
) -> Span:
    """The fragment with the names of a cube's measures, and of any others, written out."""
    measures = {**(source.star.cube.measures if source.star else {}), **(named or {})}
    measures = {name.lower(): text for name, text in measures.items() if name.lower() not in seen}
    if not measures:
        return fragment
    calls = [(call.span.start, (call.over or call.span).end) for call in calls_in(fragment, source)]
    edits = []
    for found in BARE_NAME.finditer(without_subqueries(mask(fragment.text))):
        place = fragment.part(*found.span())
        name = unquote(place.text).lower()
        if name in measures and not any(start <= place.start < end for start, end in calls):
            meaning = with_measures(Span.of(measures[name]), source, named, (*seen, name)).text
            edits.append(Edit(place.start, place.end, f"({meaning})"))
    if sum(len(edit.text) for edit in edits) > _LONGEST_MEASURE:
        raise Error(
            f"Written out, this measure is over {_LONGEST_MEASURE:,} characters long.", fragment
        )
    return Span.of(edited(fragment, edits)) if edits else fragment


def bind_aggregate(selection: tree.Selection, source: Source) -> Expression:
    span = selection.expression
    name = selection.alias or tree.Name(" ".join(unquote_name(span.text).split()), span)
    return source.expression(tree.Selection(with_measures(span, source), name), in_aggregate=True)


def unquote_name(text: str) -> str:
    return unquote(text) if re.fullmatch(NAME, mask(text)) else text


@dataclass(frozen=True)
class Aggregates:
    """Aggregates over the source, restated over a copy of just the columns that they read."""

    inputs: dict[str, str]
    """The source's SQL for each column of the copy."""
    measures: list[Expression]


def detach(measures: list[Expression]) -> Aggregates:
    names: dict[str, str] = {}

    def copied(column: str) -> str:
        return names.setdefault(column, f"input_{len(names)}")

    detached = [replace(m, sql=with_columns(m.sql, m.span, copied)) for m in measures]
    return Aggregates({name: sql for sql, name in names.items()}, detached)

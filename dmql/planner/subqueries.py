"""Runs the mining statements inside SQL, and puts their results in their place."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from dmql.errors import Error, Span, UnknownNameError
from dmql.language.embedded import find_embedded
from dmql.planner.context import Context


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: Span, edits: Iterable[Edit]) -> str:
    """Leaves out the edits that lie outside the text or inside an earlier edit."""
    pieces, done = [], text.start
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.start != edit.end, -edit.end)):
        if done <= edit.start and edit.end <= text.end:
            pieces += [text.script[done : edit.start], edit.text]
            done = edit.end
    return "".join(pieces) + text.script[done : text.end]


def run_subqueries(sql: Span, context: Context) -> list[Edit]:
    edits: list[Edit] = []
    for embedded in find_embedded(sql):
        visible = tuple(edited(clause, edits) for clause in embedded.with_clauses)
        inner = replace(context, with_clauses=context.with_clauses + visible)
        try:
            query = context.run_subquery(embedded.query, inner)
        except UnknownNameError as error:
            raise _correlation(error, sql, embedded.query) or error from None
        edits.append(Edit(embedded.query.start, embedded.query.end, query))
    return edits


def _correlation(error: UnknownNameError, sql: Span, query: Span) -> Error | None:
    outside = edited(sql, [Edit(query.start, query.end, "")])
    is_outer = re.search(rf"(?i)(?<!\w){re.escape(error.name)}(?!\w)", outside)
    if error.what != "column" or not is_outer:
        return None
    return Error(
        f"{error.name} is not in this mining statement's FROM, "
        "and a mining subquery cannot be correlated with the query around it.",
        error.span,
        "It runs once. To mine each group by itself, use PARTITION BY.",
    )

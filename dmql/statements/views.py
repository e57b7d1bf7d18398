"""Runs a navigation statement on the last result."""

import json

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.language.quoting import path_of
from dmql.planner.context import Context
from dmql.planner.pivot import pivot
from dmql.statements.mining import Mined, mine, parse_mine, reopen
from dmql.statements.navigation import Navigator


def navigate(step: tree.Navigation, last: Mined | None, context: Context) -> Mined:
    if last is None:
        hint = "Run COMPUTE CUBE, GENERALIZE DATA or a MINE statement first."
        raise Error("There is no result to navigate from.", step.span, hint)
    statement, source, context = reopen(last.entry, context)
    details, on = last.entry.details, last.pivot
    navigator = Navigator(statement, json.loads(json.dumps(details["view"])), source)
    if isinstance(step, tree.Pivot):
        on = (path_of(step.target.text) or [""])[-1]
        if _label(last, on) is None:
            on = navigator.bring_in(step.target)
    else:
        navigator.apply(step)
    # Whatever reopening the source had to say, the statement will say again.
    context.notices.clear()
    mined = mine(parse_mine(navigator.text()), context)
    if on is None:
        return mined
    label = _label(mined, on) or _label(mined, navigator.successor(on))
    if label is None and isinstance(step, tree.Pivot):
        raise unknown("column to pivot on", step.target.text, _labels(mined), step.target)
    if label is None:
        return mined
    is_ranked = details["view"]["clause"] == "RELATED TO" or bool(statement.clauses.order_by)
    table = pivot(mined.table, _labels(mined), label, keeps_order=is_ranked)
    metadata = {**mined.table.schema.metadata, b"dmql.pivot": label}
    del metadata[b"dmql.labels"]
    return mined._replace(table=table.replace_schema_metadata(metadata), pivot=label.lower())


def _labels(mined: Mined) -> list[str]:
    details = mined.entry.details
    return [*details["partition_columns"], *details["view"]["labels"]]


def _label(mined: Mined, name: str) -> str | None:
    return next((label for label in _labels(mined) if label.lower() == name), None)

"""Navigation: each step writes the statement that it stands for, and runs that."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.arrays import to_arrow
from dmql.planner.context import Context
from dmql.planner.partitions import Partitioning
from dmql.planner.pivot import pivot
from dmql.statements.earlier import parse_mine, reopen
from dmql.statements.mining import Mined, mine
from dmql.statements.navigation import edits, moves
from dmql.statements.navigation.draft import Draft, last_name


def navigate(step: tree.Navigation, last: Mined | None, context: Context) -> Mined:
    if last is None:
        hint = "Run COMPUTE CUBE, GENERALIZE DATA or a MINE statement first."
        raise Error("There is no result to navigate from.", step.span, hint)
    statement, source, context = reopen(last.entry, context)
    draft, across = Draft(statement, last.entry.details["view"], source), last.pivot
    match step:
        case tree.ChangeLevel():
            moves.change_level(draft, step)
        case tree.Slice():
            edits.slice_by(draft, step)
        case tree.Add():
            edits.add(draft, step.attributes)
        case tree.Remove():
            edits.remove(draft, step)
        case tree.Pivot():
            across = last_name(step.target)
            across = across if _label(last, across) else edits.bring_in(draft, step.target)
    if not draft.shown and not draft.is_cuboid:
        raise Error("That would leave no attribute.", step.span)
    context.notices.clear()  # Whatever reopening the source had to say, the statement says again.
    # Cells that LIMIT cut from a pivot would show as NULL, as if they had no facts.
    is_generalized = "compares" in last.entry.details
    limit = statement.clauses.limit if across and (draft.is_cuboid or is_generalized) else None
    try:
        edited = parse_mine(draft.text())
        if limit is not None:
            edited = replace(edited, clauses=replace(edited.clauses, limit=None))
        mined = mine(edited, context)
    except Error as error:
        error.span = step.span  # The user never saw the statement that it points into.
        raise

    if across and (label := _label(mined, across) or _label(mined, draft.successors.get(across))):
        is_ranked = not draft.is_cuboid or bool(statement.clauses.order_by)
        table = pivot(mined.table, mined.labels, label, keeps_order=is_ranked)
        table = _first_rows(table, limit, [name for name in mined.partitions if name != label])
        metadata = {k: v for k, v in mined.table.schema.metadata.items() if k != b"dmql.labels"}
        metadata[b"dmql.pivot"] = label.encode()
        return Mined(table.replace_schema_metadata(metadata), mined.entry, label.lower())
    if isinstance(step, tree.Pivot):
        raise unknown("column to pivot on", step.target.text, mined.labels, step.target)
    if limit is None:
        return mined
    return Mined(_first_rows(mined.table, limit, mined.partitions), mined.entry)


def _first_rows(table: pa.Table, limit: int | None, partitions: list[str]) -> pa.Table:
    """Of each partition."""
    if limit is None or not partitions:
        return table.slice(0, limit)
    partitioning = Partitioning(table.select(partitions).columns)
    firsts = [rows[:limit] for rows in partitioning.split(np.arange(len(table)), np.asarray)]
    return table.take(to_arrow(np.sort(np.concatenate(firsts))))


def _label(mined: Mined, name: str | None) -> str | None:
    return next((label for label in mined.labels if label.lower() == name), None)

"""DRILL THROUGH: the source rows behind one row of a result."""

import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.context import Context
from dmql.planner.source import Source
from dmql.sql import named_apart, quote_name
from dmql.statements.earlier import reopen, stored_request, task_of
from dmql.statements.mining import Mined
from dmql.wording import counted


def drill_through(statement: tree.DrillThrough, last: Mined | None, context: Context) -> pa.Table:
    engine = context.engine
    if statement.model:
        entry = context.models.get(statement.model)
        [(size,)] = engine.rows(f"SELECT count(*) FROM {quote_name(entry.name)}")
        _check_row(statement, size)
        row = engine.query(
            f"FROM {quote_name(entry.name)} ORDER BY rowid ASC LIMIT 1 OFFSET {statement.row - 1}"
        )
    elif last:
        if last.pivot and task_of(last.entry).drill:
            message = f"After PIVOT ON {last.pivot}, a row stands for several of the result's own."
            raise Error(message, statement.span, "Run the statement without it, and then this.")
        _check_row(statement, len(last.table))
        entry, row = last.entry, last.table.slice(statement.row - 1, 1)
    else:
        hint = "Run a MINE statement by itself first, or name a stored result before ROW."
        raise Error("There is no result to drill through.", statement.span, hint)

    task = task_of(entry)
    if task.drill:
        return task.drill(stored_request(entry, context), entry, row)
    assert task.rows_behind
    _, source, _ = reopen(entry, context)
    conditions = [
        *in_partition_of(row, source, entry),
        task.rows_behind(source, entry.details, row),
    ]
    table = source.context.read(source.rows(*conditions))
    return table.rename_columns(named_apart(table.column_names, ()))


def in_partition_of(row: pa.Table, source: Source, entry: Entry) -> list[str]:
    """The conditions that keep a source to the partition of one row of a result."""
    values = source.context.engine.expose(row)
    return [
        f"{partition.sql} IS NOT DISTINCT FROM (SELECT {quote_name(name)} FROM {values})"
        for partition, name in zip(
            source.partitions, entry.details["partition_columns"], strict=True
        )
        if name in row.column_names
    ]


def _check_row(statement: tree.DrillThrough, size: int) -> None:
    if not 1 <= statement.row <= size:
        message = f"There is no row {statement.row}: the result has {counted(size, 'row')}."
        raise Error(message, statement.span, "Rows count from 1.")

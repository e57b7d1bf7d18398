"""Fetches the rows that a chart shows behind a result, by reopening its statement."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.language import tree
from dmql.planner.context import Context
from dmql.statements.drill_through import in_partition_of
from dmql.statements.earlier import stored_request, task_of
from dmql.statements.stored import use_in_place

Fetch = Callable[[pa.Table, Context], pa.Table]
"""From one partition's rows of the result."""


def of_mined(entry: Entry) -> Fetch | None:
    return partial(_behind_mined, entry) if task_of(entry).backdrop else None


def _behind_mined(entry: Entry, rows: pa.Table, context: Context) -> pa.Table:
    request, backdrop = stored_request(entry, context), task_of(entry).backdrop
    assert backdrop
    request.source.conditions += in_partition_of(rows.slice(0, 1), request.source, entry)
    return backdrop(request, entry, rows)


def of_evaluation(statement: tree.Evaluate, context: Context) -> Fetch | None:
    use = task_of(context.models.get(statement.model)).evaluate
    if not (use and use.backdrop):
        return None

    def fetch(_: pa.Table, later: Context) -> pa.Table:
        rows = use_in_place(statement, later, for_backdrop=True)
        assert isinstance(rows, pa.Table)
        return rows

    return fetch

"""What lies behind a result about series: source rows for DRILL THROUGH, and values for a chart."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.planner.classes import statement_of
from dmql.planner.partitions import rows_by_partition
from dmql.planner.source import Source
from dmql.planner.task import Request
from dmql.sql import quote_name
from dmql.tasks.shared.series.reader import SeriesData, the_time
from dmql.tasks.shared.series.times import Times


def rows_at_time(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    times = Times(the_time(statement_of(details), source), source)
    value = (
        f"(SELECT {quote_name(details['time_column'])} FROM {source.context.engine.expose(row)})"
    )
    return f"{times.label(f'({times.sql})')} = {value}"


def history(request: Request, entry: Entry, rows: pa.Table) -> pa.Table:
    """The series of these rows' partition, for a chart to draw behind them."""
    source = request.source
    # Its step and its end depend on the other partitions, so the narrowing to this one is undone.
    del source.conditions[len(source.conditions) - len(source.partitions) :]
    data = SeriesData(request)
    is_own = np.ones(data.size, np.bool_)
    if data.partitions:
        wanted = rows.select(entry.details["partition_columns"]).slice(0, 1)
        is_own = np.array([len(own) > 0 for own in rows_by_partition(wanted, data.partitions)])
    kept = is_own[data.series.owners]
    return data.table(data.series.times[kept], {"value": data.series.values[kept]})


def whole_series(*_: object) -> str:
    return "true"

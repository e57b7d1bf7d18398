"""MINE PATHS: the runs of steps that visitors often take, or how far they follow a given one."""

from typing import Any

import pyarrow as pa

from dmql.planner.bins import BINS
from dmql.planner.classes import statement_of
from dmql.planner.clock import duration
from dmql.planner.options import Option, Settings
from dmql.planner.source import Source
from dmql.planner.task import Task
from dmql.tasks.paths.funnel import COLUMNS, FunnelMiner, funnel_rows


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    settings = Settings(TASK.options, statement_of(details).clauses.options, TASK.main_threshold)
    return funnel_rows(source, details, row, settings)


TASK = Task(
    names=("PATHS",),
    summary="With `MATCHING`, a funnel.",
    columns=COLUMNS,
    options=(
        Option("min_gap", duration, "Steps must be more than this apart."),
        Option("max_gap", duration, "Steps may be at most this far apart."),
        Option("max_span", duration, "The last step may be at most this long after the first."),
        BINS,
    ),
    main_threshold="max_span",
    clauses=frozenset({"sequence_by", "template"}),
    miner=FunnelMiner,
    rows_behind=_rows_behind,
)

"""MINE SUMMARY."""

from dmql.planner.task import Task
from dmql.tasks.summary.measures import DESCRIPTION, OPTIONS, USUAL
from dmql.tasks.summary.miner import Summarizer, rows_behind

TASK = Task(
    names=("SUMMARY", "PROFILE"),
    summary="A row of exact statistics for each attribute. `ANALYZE` adds `count`, `mode`, "
    "`zeros`, `variance`, `rms`, `skewness`, `whiskers` or `jackknife`, and `ANALYZE *` all.",
    columns=("attribute", "type", "missing", *(own.name for own in (*USUAL, DESCRIPTION))),
    options=OPTIONS,
    main_threshold=None,
    clauses=frozenset({"analyze"}),
    miner=Summarizer,
    example="MINE SUMMARY FROM customers;",
    rows_behind=rows_behind,
)

"""MINE DRIVERS: the segments that explain why a measure differs between two groups."""

from dmql.planner.task import Task
from dmql.tasks.drivers.miner import COLUMNS, OPTIONS, DriverMiner, rows_behind

TASK = Task(
    names=("DRIVERS", "KEY DRIVERS"),
    summary="The segments that explain why a measure differs between two groups or periods.",
    columns=COLUMNS,
    options=OPTIONS,
    main_threshold="unexpected",
    clauses=frozenset({"analyze", "classes"}),
    miner=DriverMiner,
    rows_behind=rows_behind,
)

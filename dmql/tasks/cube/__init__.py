"""COMPUTE CUBE."""

from dmql.planner.summaries.summary import TOTALS, rows_behind
from dmql.planner.task import Task
from dmql.tasks.cube.compute import OPTIONS, Computation

TASK = Task(
    names=("COMPUTE CUBE",),
    is_statement=True,
    summary="Measures for each combination of the members of some levels.",
    example="COMPUTE CUBE customers BY region, plan ANALYZE count(*), avg(income);",
    columns=("the levels", "the measures", TOTALS),
    options=OPTIONS,
    main_threshold="count",
    clauses=frozenset({"analyze", "by", "having"}),
    miner=lambda request: Computation(request).summary(),
    rows_behind=rows_behind,
)

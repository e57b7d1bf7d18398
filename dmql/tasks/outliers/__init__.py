"""MINE OUTLIERS."""

from dmql.planner.method import discover
from dmql.planner.task import Task, Use
from dmql.tasks.models.options import SEED
from dmql.tasks.outliers import methods
from dmql.tasks.outliers.miner import COLUMNS, SCORE, Scorer, apply, rows_behind

TASK = Task(
    names=("OUTLIERS", "ANOMALIES"),
    summary="The source's rows, most unusual first, each followed by these columns.",
    columns=COLUMNS,
    options=(SCORE, SEED),
    main_threshold="score",
    clauses=frozenset({"method"}),
    methods=discover(methods.__name__, "METHOD", default="ensemble"),
    miner=Scorer,
    rows_behind=rows_behind,
    apply=Use(apply),
)

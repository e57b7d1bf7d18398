"""MINE OUTLIERS."""

from dmql.planner.method import discover
from dmql.planner.task import Task
from dmql.tasks.outliers import methods, uses
from dmql.tasks.outliers.miner import COLUMNS, SCORE, Scorer
from dmql.tasks.shared.models.options import SEED

TASK = Task(
    names=("OUTLIERS", "ANOMALIES"),
    summary="The source's rows, most unusual first, each followed by these columns.",
    example="MINE OUTLIERS RELATED TO age, income FROM customers LIMIT 3;",
    columns=COLUMNS,
    options=(SCORE, SEED),
    in_time="SERIES ANOMALIES",
    main_threshold="score",
    clauses=frozenset({"method"}),
    methods=discover(methods.__name__, "METHOD", default="ensemble"),
    miner=Scorer,
    rows_behind=uses.rows_behind,
    backdrop=uses.usual_rows,
    apply=uses.APPLY,
    evaluate=uses.EVALUATE,
)

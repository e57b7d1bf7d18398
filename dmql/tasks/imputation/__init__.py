"""MINE IMPUTATION."""

from dmql.planner.task import Task, Use
from dmql.tasks.imputation.fillers import METHODS
from dmql.tasks.imputation.filling import FILLED
from dmql.tasks.imputation.miner import Imputer, apply, rows_behind

TASK = Task(
    names=("IMPUTATION", "MISSING VALUES"),
    summary="The source's rows with their missing values filled, in the columns after `ANALYZE` "
    "or else in all. `APPLY` fills other rows in the same way.",
    columns=("the source's", FILLED),
    options=(),
    main_threshold=None,
    clauses=frozenset({"analyze", "method"}),
    methods=METHODS,
    miner=Imputer,
    example="MINE IMPUTATION FROM (SELECT age, nullif(income, 60000) AS income FROM customers)\n"
    "ORDER BY len(filled) DESC LIMIT 5;",
    rows_behind=rows_behind,
    apply=Use(apply),
)

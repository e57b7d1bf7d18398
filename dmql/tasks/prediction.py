"""MINE PREDICTION."""

from functools import partial

from dmql.planner.method import discover
from dmql.planner.task import Task
from dmql.tasks.shared.models.options import BINS, SEED
from dmql.tasks.shared.supervised import methods, uses
from dmql.tasks.shared.supervised.evaluation import EVALUATE
from dmql.tasks.shared.supervised.learner import Learner

TASK = Task(
    names=("PREDICTION", "REGRESSION"),
    summary="A model that tells a number, which follows `ANALYZE`, from other columns.",
    example="MINE PREDICTION ANALYZE income RELATED TO age, segment FROM customers;",
    columns=(),
    options=(BINS, SEED),
    main_threshold=None,
    clauses=frozenset({"analyze", "method", "assignments"}),
    methods=discover(methods.__name__, "REGRESSOR", default="tree"),
    miner=partial(Learner, is_class=False),
    drill=uses.drill,
    apply=uses.APPLY,
    evaluate=EVALUATE,
    export=uses.export,
)

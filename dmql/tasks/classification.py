"""MINE CLASSIFICATION."""

from functools import partial

from dmql.planner.task import Task
from dmql.tasks.shared.models.options import BINS, SEED
from dmql.tasks.shared.supervised import uses
from dmql.tasks.shared.supervised.evaluation import EVALUATE
from dmql.tasks.shared.supervised.learner import Learner
from dmql.tasks.shared.supervised.members import classifiers

TASK = Task(
    names=("CLASSIFICATION", "CLASSIFICATION RULES", "CLASSIFIER"),
    summary="A model that tells each row's class, which follows `ANALYZE`, from its other columns.",
    example="MINE CLASSIFICATION ANALYZE churned RELATED TO age, plan, segment, support_calls\n"
    "FROM customers;",
    columns=(),
    options=(BINS, SEED),
    main_threshold=None,
    clauses=frozenset({"analyze", "method"}),
    methods=classifiers(),
    miner=partial(Learner, is_class=True),
    drill=uses.drill,
    apply=uses.APPLY,
    evaluate=EVALUATE,
    export=uses.export,
)

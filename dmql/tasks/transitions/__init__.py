"""MINE TRANSITIONS: a first-order Markov model, and the scores that it gives to sequences."""

from dmql.planner.task import Task
from dmql.tasks.transitions.miner import COLUMNS, OPTIONS, TransitionMiner, moves_behind
from dmql.tasks.transitions.scores import APPLY

TASK = Task(
    names=("TRANSITIONS", "MARKOV MODEL", "MARKOV CHAIN"),
    summary="How often each item is directly followed by each other: a Markov model.",
    example="MINE TRANSITIONS RELATED TO page FROM clicks GROUP BY visitor SEQUENCE BY time;",
    columns=COLUMNS,
    options=OPTIONS,
    main_threshold="probability",
    clauses=frozenset({"sequence_by"}),
    miner=TransitionMiner,
    rows_behind=moves_behind,
    apply=APPLY,
)

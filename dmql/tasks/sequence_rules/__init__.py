"""MINE [NONREDUNDANT] SEQUENCE RULES, and the predictions that stored ones give."""

from dmql.planner.task import Task
from dmql.tasks.associations.standards import COLUMNS, SIDES
from dmql.tasks.sequence_rules.miner import OPTIONS, SequenceRuleMiner
from dmql.tasks.sequence_rules.predict import APPLY, EVALUATE
from dmql.tasks.sequences.stored import sequences_behind

TASK = Task(
    names=("SEQUENCE RULES", "SEQUENTIAL RULES", "SEQUENCE ASSOCIATION RULES"),
    modifiers=("NONREDUNDANT",),
    summary="Rules that say what tends to follow a sequence of events.",
    example="MINE SEQUENCE RULES RELATED TO page FROM clicks GROUP BY visitor SEQUENCE BY time\n"
    "WITH support THRESHOLD = 10% WITH contiguous = true LIMIT 5;",
    columns=COLUMNS,
    options=OPTIONS,
    main_threshold="support",
    clauses=frozenset({"analyze", "sequence_by"}),
    miner=SequenceRuleMiner,
    rows_behind=sequences_behind(*SIDES),
    apply=APPLY,
    evaluate=EVALUATE,
)

"""MINE [NONREDUNDANT] ASSOCIATIONS, and the recommendations that stored rules give."""

from dmql.planner.task import Task
from dmql.tasks.associations.chance import AssociationMiner
from dmql.tasks.associations.miner import OPTIONS
from dmql.tasks.associations.recommend import APPLY, EVALUATE
from dmql.tasks.associations.standards import COLUMNS
from dmql.tasks.shared.patterns.miner import baskets_behind

TASK = Task(
    names=("ASSOCIATIONS", "ASSOCIATION RULES", "RULES"),
    modifiers=("NONREDUNDANT",),
    summary="Rules that say which items a basket tends to hold, given others.",
    example="MINE ASSOCIATIONS RELATED TO item FROM baskets GROUP BY basket\n"
    "WITH support THRESHOLD = 4% WITH confidence THRESHOLD = 80%;",
    columns=COLUMNS,
    options=OPTIONS,
    main_threshold="support",
    clauses=frozenset({"analyze", "metapattern"}),
    table_function="mine_rules",
    miner=AssociationMiner,
    rows_behind=baskets_behind("antecedent", "consequent"),
    apply=APPLY,
    evaluate=EVALUATE,
)

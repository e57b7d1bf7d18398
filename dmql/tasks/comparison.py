"""MINE COMPARISON."""

from dmql.planner.task import Task
from dmql.tasks.shared.induction.induction import rows_behind
from dmql.tasks.shared.induction.relation import D_WEIGHT, OPTIONS, RELEVANCE, Relation

_WEIGHTS = ("t_weight", "d_weight")

TASK = Task(
    names=("COMPARISON", "DISCRIMINANT RULES", "DISCRIMINATION"),
    summary="Classes side by side, generalized to the levels of the first.",
    example="MINE COMPARISON RELATED TO plan, segment FROM customers\n"
    "FOR churners WHERE churned = 'yes' VERSUS loyal WHERE churned = 'no';",
    columns=("class", "the attributes", "count", "the measures", *_WEIGHTS),
    options=(*OPTIONS, D_WEIGHT, RELEVANCE),
    main_threshold="attribute",
    clauses=frozenset({"analyze", "classes"}),
    miner=lambda request: Relation(request, _WEIGHTS).summary(),
    rows_behind=rows_behind,
)

"""MINE CHARACTERISTICS."""

from dmql.planner.task import Task
from dmql.tasks.shared.induction.induction import rows_behind
from dmql.tasks.shared.induction.relation import OPTIONS, RELEVANCE, Relation

_WEIGHTS = ("t_weight",)

TASK = Task(
    names=("CHARACTERISTICS", "CHARACTERISTIC RULES", "CHARACTERIZATION"),
    summary="What the rows of one class are like: a generalized relation with each row's share.",
    example="MINE CHARACTERISTICS RELATED TO plan, segment FROM customers WHERE churned = 'yes';",
    columns=("the attributes", "count", "the measures", *_WEIGHTS),
    options=(*OPTIONS, RELEVANCE),
    main_threshold="attribute",
    clauses=frozenset({"analyze", "classes"}),
    miner=lambda request: Relation(request, _WEIGHTS).summary(),
    rows_behind=rows_behind,
)

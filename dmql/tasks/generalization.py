"""GENERALIZE DATA."""

from dmql.planner.task import Task
from dmql.tasks.shared.induction.induction import rows_behind
from dmql.tasks.shared.induction.relation import OPTIONS, Relation

TASK = Task(
    names=("GENERALIZE DATA",),
    is_statement=True,
    summary="Rows with their attributes lifted to few values each, and equal rows merged.",
    example="GENERALIZE DATA RELATED TO age, plan FROM customers;",
    columns=("the attributes", "count", "the measures"),
    options=OPTIONS,
    main_threshold="attribute",
    clauses=frozenset({"analyze", "classes"}),
    miner=lambda request: Relation(request, weights=()).summary(),
    rows_behind=rows_behind,
)

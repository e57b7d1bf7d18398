"""MINE RECOMMENDATIONS."""

from dmql.planner.method import discover
from dmql.planner.task import Task
from dmql.tasks.recommendations import methods, uses
from dmql.tasks.recommendations.miner import COLUMNS, RecommendationMiner, user_behind
from dmql.tasks.recommendations.model import LIKED

TASK = Task(
    names=("RECOMMENDATIONS",),
    summary="For each group, such as a customer, the best items that it lacks.",
    columns=("the keys", *COLUMNS),
    options=(uses.TOP, LIKED),
    main_threshold="top",
    clauses=frozenset({"analyze", "method"}),
    methods=discover(methods.__name__, "METHOD", default="items"),
    miner=RecommendationMiner,
    example="MINE RECOMMENDATIONS ANALYZE rating RELATED TO product FROM reviews "
    "GROUP BY customer_id LIMIT 10",
    rows_behind=user_behind,
    apply=uses.APPLY,
    evaluate=uses.EVALUATE,
)

"""MINE NEAREST ROWS."""

from dmql.planner.options import Option, at_most
from dmql.planner.task import Task
from dmql.tasks.nearest_rows.distances import BETWEEN_POINTS, BETWEEN_STRINGS
from dmql.tasks.nearest_rows.miner import Matcher, rows_behind
from dmql.tasks.nearest_rows.similarities import SIMILARITIES

TASK = Task(
    names=("NEAREST ROWS", "SIMILAR ROWS"),
    summary="Each row beside its nearest others, whose columns begin with `other_`. "
    "`FOR` and `VERSUS` choose the two sides. With `SET`, the rows nearest to those values.",
    columns=("the source's", "the neighbour's", "rank", "the distance or the similarity"),
    options=(Option("k", at_most(1_000), "How many neighbours each row gets.", 5),),
    main_threshold="k",
    clauses=frozenset({"method", "classes", "assignments"}),
    methods=(*BETWEEN_POINTS, *SIMILARITIES, *BETWEEN_STRINGS),
    miner=Matcher,
    example="MINE NEAREST ROWS FOR one WHERE customer_id = 7\n"
    "RELATED TO age, support_calls, plan FROM customers;",
    rows_behind=rows_behind,
)

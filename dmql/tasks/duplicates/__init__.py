"""MINE DUPLICATES."""

from dmql.planner.options import Option, positive_whole, share
from dmql.planner.task import Task
from dmql.tasks.duplicates.miner import COLUMNS, Finder, drill

TASK = Task(
    names=("DUPLICATES",),
    summary="The source's rows that are equal to others, or `NEAR` them, the largest group first.",
    columns=("the source's", *COLUMNS),
    options=(
        Option("similarity", share, "The share of trigrams that links two rows; 70% for `NEAR`."),
        Option("count", positive_whole, "The fewest rows of a group. With 1, all rows come.", 2),
    ),
    main_threshold="similarity",
    modifiers=("NEAR",),
    miner=Finder,
    example="MINE DUPLICATES RELATED TO age, income, region, support_calls FROM customers;",
    drill=drill,
)

"""MINE [SERIAL | PARALLEL] EPISODES."""

from dmql.planner.task import Task
from dmql.tasks.episodes.miner import EpisodeMiner
from dmql.tasks.episodes.occurrences import events_behind
from dmql.tasks.episodes.windows import OPTIONS
from dmql.tasks.sequences.miner import COLUMNS

TASK = Task(
    names=("EPISODES",),
    modifiers=("SERIAL", "PARALLEL"),
    summary="The events that often come close together in a long stream, in order or not.",
    example="MINE EPISODES RELATED TO page FROM clicks SEQUENCE BY time\n"
    "WITH window = 5 MINUTES, min_length = 3 LIMIT 3;",
    columns=COLUMNS,
    options=OPTIONS,
    main_threshold="support",
    clauses=frozenset({"sequence_by"}),
    miner=EpisodeMiner,
    rows_behind=events_behind("sequence"),
)

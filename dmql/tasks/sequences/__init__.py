"""MINE [CLOSED | MAXIMAL] SEQUENCES."""

from dmql.planner.task import Task
from dmql.tasks.sequences.miner import COLUMNS, StreamingSequenceMiner
from dmql.tasks.sequences.options import SEQUENCE_OPTIONS
from dmql.tasks.sequences.stored import features, sequences_behind

TASK = Task(
    names=("SEQUENCES", "SEQUENTIAL PATTERNS", "SEQUENCE PATTERNS"),
    modifiers=("CLOSED", "MAXIMAL"),
    summary="The orders of events that sequences often have in common.",
    example="MINE SEQUENCES RELATED TO product FROM sales JOIN products USING (product_id)\n"
    "GROUP BY customer_id SEQUENCE BY time_id\n"
    "WITH containing = ('descaler'), min_length = 2 LIMIT 3;",
    columns=COLUMNS,
    options=SEQUENCE_OPTIONS,
    main_threshold="support",
    clauses=frozenset({"sequence_by"}),
    table_function="mine_sequences",
    miner=StreamingSequenceMiner,
    rows_behind=sequences_behind("sequence"),
    apply=features("sequence"),
)

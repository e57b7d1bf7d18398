"""MINE [MINIMAL] [JUMPING] CONTRASTS."""

from dmql.planner.task import Task
from dmql.tasks.contrasts.miner import ContrastMiner, rows_behind
from dmql.tasks.contrasts.partition import COLUMNS
from dmql.tasks.contrasts.thresholds import THRESHOLDS
from dmql.tasks.sequences.options import TIME_OPTIONS
from dmql.tasks.sequences.stored import features
from dmql.tasks.shared.patterns.options import SHAPE_OPTIONS

TASK = Task(
    names=("CONTRASTS", "CONTRAST SETS", "CONTRAST PATTERNS", "EMERGING PATTERNS"),
    modifiers=("MINIMAL", "JUMPING", "MINIMAL JUMPING"),
    summary="The sets or sequences of items that are commoner in one class than in the others.",
    example="MINE MINIMAL CONTRASTS FOR churners WHERE churned = 'yes' FROM customers\n"
    "WITH growth THRESHOLD = 5 LIMIT 3;",
    columns=COLUMNS,
    options=(*THRESHOLDS, *SHAPE_OPTIONS, *TIME_OPTIONS),
    main_threshold="support",
    clauses=frozenset({"analyze", "classes", "sequence_by"}),
    miner=ContrastMiner,
    rows_behind=rows_behind,
    apply=features("items"),
)

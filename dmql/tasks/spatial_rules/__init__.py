"""MINE SPATIAL RULES (Koperski and Han 1995)."""

from dataclasses import replace

from dmql.planner.task import Task
from dmql.tasks.associations.miner import OPTIONS
from dmql.tasks.associations.standards import COLUMNS
from dmql.tasks.shared.distances.options import RADIUS
from dmql.tasks.shared.spatial.options import KIND, PLACING, PREDICATE
from dmql.tasks.shared.spatial.results import again
from dmql.tasks.spatial_rules.miner import SpatialRuleMiner, rows_holding

_PREDICATES = (
    "Those that give items. If absent, `close_to`, and where shapes allow them `intersects`, "
    "`inside` and `contains`."
)

TASK: Task = Task(
    names=("SPATIAL RULES", "SPATIAL ASSOCIATIONS", "SPATIAL ASSOCIATION RULES"),
    modifiers=("NONREDUNDANT",),
    summary="Rules over a row's attributes and what it is near, inside or next to.",
    columns=COLUMNS,
    options=(
        *PLACING,
        KIND,
        replace(RADIUS, summary=f"{RADIUS.summary} If absent, it is chosen."),
        replace(PREDICATE, summary=_PREDICATES),
        *OPTIONS,
    ),
    main_threshold="support",
    clauses=frozenset({"analyze", "metapattern"}),
    miner=SpatialRuleMiner,
    example="MINE SPATIAL RULES RELATED TO price, style FROM homes\n"
    "WITH features = places, radius = '400 m', confidence = 80% LIMIT 5",
    rows_behind=lambda source, details, row: rows_holding(
        again(TASK, source, details), details, row
    ),
)

"""MINE HIDDEN STATES: a hidden Markov model, and the states that it finds behind sequences."""

from typing import Any

import pyarrow as pa

from dmql.planner.event_rows import saved_attributes
from dmql.planner.source import Source
from dmql.planner.task import Task
from dmql.sql import literal
from dmql.tasks.hidden_states.decoding import APPLY
from dmql.tasks.hidden_states.miner import OPTIONS, HiddenStateMiner
from dmql.tasks.hidden_states.model import COLUMNS


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Any row may come from any state, so only an emission narrows them: to its symbol."""
    if row["kind"][0].as_py() != "emission":
        return "true"
    items = saved_attributes(source, details)[0].items_sql()
    symbol = f"try(cast_to_type([{literal(row['target'][0].as_py())}], {items}))"
    return f"list_has_any({items}, {symbol})"


TASK = Task(
    names=("HIDDEN STATES", "HIDDEN MARKOV MODEL", "HMM"),
    summary="A hidden Markov model: states that cannot be seen, and the symbols that each emits.",
    columns=COLUMNS,
    options=OPTIONS,
    main_threshold=None,
    clauses=frozenset({"sequence_by"}),
    miner=HiddenStateMiner,
    example="MINE HIDDEN STATES RELATED TO page FROM clicks GROUP BY visitor SEQUENCE BY time "
    "WITH k = 3",
    rows_behind=_rows_behind,
    apply=APPLY,
)

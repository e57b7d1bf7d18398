"""MINE PATHS: the runs of steps that visitors often take, or how far they follow a given one."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from dmql.planner.classes import saved_settings
from dmql.planner.options import Option
from dmql.planner.source import Source
from dmql.planner.task import Miner, Request, Task
from dmql.tasks.paths.funnel import FunnelMiner, funnel_rows
from dmql.tasks.paths.runs import PathMiner, counting, references_behind
from dmql.tasks.paths.steps import with_step
from dmql.tasks.sequences.miner import COLUMNS
from dmql.tasks.sequences.options import SEQUENCE_OPTIONS
from dmql.tasks.sequences.stored import sequences_behind

_SUMMARIES = {
    "support": "The share of what is counted that must hold a path.",
    "count": "How many of those must hold a path.",
}
_OPTIONS = (
    Option("counting", counting, "`sessions` (the default), forward `references` or `clicks`."),
    *(
        replace(option, summary=_SUMMARIES.get(option.name, option.summary))
        for option in SEQUENCE_OPTIONS
        if option.name not in ("window", "contiguous")
    ),
)


def _miner(request: Request) -> Miner:
    return (FunnelMiner if request.clauses.template else PathMiner)(with_step(request))


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    if "counting" not in details:
        return funnel_rows(source, details, row, saved_settings(details, _OPTIONS, "support"))
    if details["counting"] == "references":
        return references_behind(source, details, row)
    return sequences_behind("sequence")(source, details, row)


TASK = Task(
    names=("PATHS",),
    modifiers=("CLOSED", "MAXIMAL"),
    summary="The runs of consecutive steps that sequences often have. With `MATCHING`, a funnel: "
    "`step`, `item`, `count` and `conversion`.",
    example="MINE PATHS MATCHING 'home' * 'cart' 'pay'\n"
    "RELATED TO page FROM clicks GROUP BY visitor SEQUENCE BY time;",
    columns=COLUMNS,
    options=_OPTIONS,
    main_threshold="support",
    clauses=frozenset({"sequence_by", "template"}),
    miner=_miner,
    rows_behind=_rows_behind,
)

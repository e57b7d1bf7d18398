"""MINE FORWARD REFERENCES: each session's paths without the steps back (Chen et al., 1998)."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.bins import BINS
from dmql.planner.event_rows import Reread, grouping_of, is_among
from dmql.planner.events import Sequences, read_events
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.planner.vocabulary import Speller
from dmql.tasks.paths.references import Tracer
from dmql.tasks.paths.steps import with_step

_COLUMNS = ("reference", "path", "length")


class ReferenceMiner:
    def __init__(self, request: Request) -> None:
        source = request.source
        self.data = read_events(with_step(request), ["reference", "path"])
        self._tracer = Tracer(self.data, source)
        self._speller = Speller(self.data.vocabulary.items)
        names, keys, self._ranks = self.data.baskets.sorted_keys(source)
        own = slice(len(source.partitions), -1 if self.data.clock and not source.keys else None)
        self._names, self._keys = names[own], keys[own]

    def mine(self, part: Sequences) -> Outcome:
        references, sessions, notices = self._tracer.references(part.timeline)
        ranks = self._ranks[sessions if part.numbers is None else part.numbers[sessions]]
        order = np.argsort(ranks, kind="stable")
        references, ranks = references.take(order), ranks[order]
        columns = (
            arrays.to_arrow(np.arange(1, len(ranks) + 1) - np.searchsorted(ranks, ranks)),
            self._speller.lists(references.starts, references.items),
            arrays.to_arrow(np.diff(references.starts).astype(np.int64)),
        )
        keys = [key.take(arrays.to_arrow(ranks)) for key in self._keys]
        table = led_by(pa.Table.from_arrays(list(columns), list(_COLUMNS)), self._names, keys)
        return Outcome(table, notices=notices, why_empty="There are no clicks to follow.")


def _session_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The whole session, whose steps back explain the reference."""
    split = len(source.partitions)
    if source.keys:
        return is_among(
            source, grouping_of(source)[split:], row.columns[split:][: len(source.keys)]
        )
    if details["times"]:
        return "true"
    reread = Reread(source, details)
    chosen = []
    for part in reread.data.parts():
        numbers = np.arange(len(part)) if part.numbers is None else part.numbers
        chosen.append((part, np.flatnonzero(numbers + 1 == row.column(split)[0].as_py())))
    return reread.condition(chosen)


TASK = Task(
    names=("FORWARD REFERENCES", "MAXIMAL FORWARD REFERENCES"),
    summary="Each sequence's paths from its first item to where it turned back or ended.",
    example="MINE FORWARD REFERENCES RELATED TO page FROM clicks\n"
    "GROUP BY visitor SEQUENCE BY time LIMIT 5;",
    columns=("the keys", *_COLUMNS),
    options=(BINS,),
    main_threshold=None,
    clauses=frozenset({"sequence_by"}),
    miner=ReferenceMiner,
    rows_behind=_session_behind,
)

"""Frequent paths: sequential patterns with no step between their own."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.event_rows import Reread
from dmql.planner.events import Sequences
from dmql.planner.options import choices
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.paths.references import Tracer
from dmql.tasks.paths.steps import tie_notices
from dmql.tasks.sequences.miner import SequenceMiner
from dmql.tasks.sequences.search import without
from dmql.tasks.sequences.stored import Matcher
from dmql.tasks.shared.patterns.support import Support

COUNTINGS = ("sessions", "references", "clicks")


def counting(name: str, value: tree.Values) -> str:
    if len(chosen := choices(COUNTINGS)(name, value)) != 1:
        raise Error(f"{name} is one of {', '.join(COUNTINGS)}.", value.span)
    return chosen[0]


class PathMiner(SequenceMiner):
    noun = "paths"

    def __init__(self, request: Request) -> None:
        self._counting = request.settings["counting"] or "sessions"
        super().__init__(request)
        self.timing = self.timing._replace(is_contiguous=True)
        self.data.details |= {"timing": self.timing.saved(), "counting": self._counting}
        self._tracer = Tracer(self.data, request.source) if self._counting == "references" else None

    def check(self, request: Request) -> None:
        """One long session has many clicks and references to count."""
        if self._counting == "sessions":
            super().check(request)

    def mine(self, part: Sequences) -> Outcome:
        timeline = without(part.timeline, self._constraints.allowed)
        if self._tracer:
            timeline, _, notices = self._tracer.references(timeline)
        else:
            notices = tie_notices(self.data, timeline, "are one step")
        by_click = self._counting == "clicks"
        total = len(timeline.times) if by_click else timeline.size
        support = Support(self.request, total, self._counting.removesuffix("s"))
        outcome = self.mine_timeline(timeline, support, counts_matches=by_click)
        outcome.notices += notices
        return outcome


def references_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The sessions with a forward reference that holds a path."""
    reread, chosen = Reread(source, details), []
    matcher = Matcher(row["sequence"], reread.data, details, source)
    tracer = Tracer(reread.data, source)
    for part in reread.data.parts():
        references, sessions, _ = tracer.references(without(part.timeline, matcher.allowed))
        chosen.append(
            (part, arrays.distinct(sessions[matcher.holders(np.arange(1), references)[1]]))
        )
    return reread.condition(chosen)

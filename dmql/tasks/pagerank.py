"""MINE PAGERANK (Brin and Page 1998)."""

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.links import Inflow
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import Option, share
from dmql.planner.ranking import best_first
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.links.graph import CLAUSES, OPTIONS, GraphData, links_behind

_COLUMNS = ("node", "score", "in_links", "out_links")
_ERROR = 1e-9
"""The most by which the scores, all together, may be off."""
_MOST_DAMPING = 0.999


class PageRanker:
    def __init__(self, request: Request) -> None:
        self._damping = float(request.settings["damping"])
        self._rounds = request.settings["iterations"]
        given = request.settings.given("damping")
        if given and self._damping > _MOST_DAMPING and not self._rounds:
            message = f"With damping above {_MOST_DAMPING}, the scores may never settle."
            raise Error(message, given.span, "Lower it, or add WITH iterations = 100.")
        self.data = GraphData(request)
        request.context.engine.note("Pass each node's score along its links until all settle.")

    def mine(self, part: pa.Table) -> Outcome:
        notices: list[str] = []
        graph = self.data.between_sites(self.data.graph_of(part, notices), notices)
        why_empty, jumps = "There are no links.", np.ones(len(graph))
        if (chosen := self.data.chosen(graph)) is not None:
            why_empty, jumps = "No node passes the condition.", chosen.astype(np.float64)
            if not chosen.any():
                graph, jumps = graph.among(chosen), jumps[:0]
        inflow, out_links = graph.inflow(), graph.out_links()
        totals = out_links
        if graph.weights is not None:
            totals = np.bincount(graph.sources, graph.weights, len(graph))
        scores = self._scores(inflow, totals, jumps / max(jumps.sum(), 1))
        order = best_first(scores, graph.nodes)
        numbers = (scores, np.diff(inflow.starts).astype(np.int64), out_links)
        columns = [graph.nodes, *map(arrays.to_arrow, numbers)]
        table = pa.Table.from_arrays(columns, list(_COLUMNS)).take(arrays.to_arrow(order))
        return Outcome(table, {"damping": self._damping}, notices, why_empty)

    def _scores(self, inflow: Inflow, totals: Array, jumps: Array) -> Array:
        """Whatever the links do not pass on, as from a node that has none, goes with the jumps."""
        damping = self._damping
        passed = np.divide(damping, totals, out=np.zeros(len(totals)), where=totals > 0)
        # Each round shrinks the error by the damping at least, which bounds the rounds.
        most = self._rounds or 1 + int(np.log(_ERROR / 2) / np.log(max(damping, _ERROR)))
        scores, spare = jumps.copy(), np.empty(len(jumps))
        for _ in range(most):
            following = inflow.received(np.multiply(scores, passed, out=spare))
            following += np.multiply(jumps, max(1 - following.sum(), 0), out=spare)
            change = np.abs(np.subtract(following, scores, out=spare), out=spare).sum()
            scores = following
            if not self._rounds and change * damping <= _ERROR * (1 - damping):
                break
        return scores


TASK = Task(
    names=("PAGERANK", "PAGE RANK"),
    summary="The nodes of a table of links, by how often a random walk along those visits each.",
    columns=_COLUMNS,
    options=(
        Option("damping", share, "The chance of following a link, and not jumping.", 0.85),
        *OPTIONS,
    ),
    main_threshold=None,
    clauses=CLAUSES,
    miner=PageRanker,
    example="MINE PAGERANK RELATED TO source, target FROM links",
    rows_behind=links_behind,
)

"""MINE PAGERANK (Brin and Page 1998)."""

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.links import Inflow
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import Option, share
from dmql.planner.ranking import best_first
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.links.graph import CLAUSES, OPTIONS, GraphData, links_behind, links_between

_COLUMNS = ("node", "score", "in_links", "out_links")
_ERROR = 1e-9
"""The most by which the scores, all together, may be off."""
_MOST_DAMPING = 0.999
_MOVES_A_LEAP = 6


class PageRanker:
    def __init__(self, request: Request) -> None:
        self._damping = float(request.settings["damping"])
        self._rounds = request.settings["passes"]
        given = request.settings.given("damping")
        if given and self._damping > _MOST_DAMPING and not self._rounds:
            message = f"With damping above {_MOST_DAMPING}, the scores may never settle."
            raise Error(message, given.span, "Lower it, or add WITH passes = 100.")
        self.data = GraphData(request)
        request.context.engine.note("Pass each node's score along its links until all settle.")

    @one_blas_thread()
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
        # Each round shrinks the change by the damping at least, which bounds the rounds.
        enough = _ERROR * (1 - damping)
        most = self._rounds or 2 + int(np.log(enough / 2) / np.log(max(damping, _ERROR)))
        scores, moves = jumps.copy(), np.empty((_MOVES_A_LEAP, len(jumps)))
        for done in range(most):
            move = moves[done % _MOVES_A_LEAP]
            following = inflow.received(np.multiply(scores, passed, out=move))
            following += np.multiply(jumps, 1 - following.sum(), out=move)
            change = np.abs(np.subtract(following, scores, out=move), out=scores).sum()
            scores = following
            if self._rounds:
                continue
            if change * damping <= enough:
                break
            if done % _MOVES_A_LEAP == _MOVES_A_LEAP - 1:
                scores -= _leap_back(moves, change)
        return scores.clip(0)


def _leap_back(moves: Array, change: float) -> Array | float:
    """From the latest scores to the mix of the last few that the next round would move the least.

    This is reduced rank extrapolation. It is 0 if that mix is no better than the latest scores.
    """
    products = moves @ moves.T
    shares = np.linalg.lstsq(products / products.max(), np.ones(len(moves)), rcond=1e-12)[0]
    if not (total := shares.sum()) or np.abs(shares / total @ moves).sum() >= change:
        return 0
    return np.asarray((np.cumsum(shares) - shares) / total @ moves)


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
    backdrop=links_between,
)

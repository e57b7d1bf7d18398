"""MINE AUTHORITIES: HITS (Kleinberg 1999)."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.ranking import best_first
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.links.graph import (
    CLAUSES,
    OPTIONS,
    Graph,
    GraphData,
    links_behind,
    links_between,
)

_COLUMNS = ("node", "authority", "hub", "in_links", "out_links")
_RESIDUAL = 1e-13
_DIGITS = 12
_BASIS, _KEPT, _MOST_STEPS = 16, 5, 24_000


class HitsMiner:
    def __init__(self, request: Request) -> None:
        self._rounds = request.settings["passes"]
        assert isinstance(request.statement, tree.Mine)
        self._by_hub = request.statement.kind[-1].text.upper().startswith("HUB")
        self.data = GraphData(request)
        request.context.engine.note("Score hubs and authorities by each other until both settle.")

    @one_blas_thread()
    def mine(self, part: pa.Table) -> Outcome:
        notices: list[str] = []
        graph, why_empty = self.data.graph_of(part, notices), "There are no links."
        if (roots := self.data.chosen(graph)) is not None:
            graph, why_empty = _around(roots, graph), "No node passes the condition."
        graph = self.data.between_sites(graph, notices)
        inflow, outflow = graph.inflow(), graph.reversed().inflow()

        def step(authorities: Array) -> Array:
            return inflow.received(outflow.received(authorities))

        authorities = _unit(inflow.received(np.ones(len(graph))))
        if self._rounds:
            for _ in range(self._rounds - 1):
                authorities = _unit(step(authorities))
        elif authorities.any():
            authorities = _limit(step, authorities)
        hubs = _unit(outflow.received(authorities))
        # Scores that tend to 0 would otherwise be ordered by what rounding has left of them.
        scores = [own.round(_DIGITS).clip(0) + 0.0 for own in (authorities, hubs)]
        degrees = (np.diff(own.starts).astype(np.int64) for own in (inflow, outflow))
        columns = [graph.nodes, *map(arrays.to_arrow, (*scores, *degrees))]
        order = arrays.to_arrow(best_first(scores[self._by_hub].round(_DIGITS - 2), graph.nodes))
        table = pa.Table.from_arrays(columns, list(_COLUMNS)).take(order)
        return Outcome(table, notices=notices, why_empty=why_empty)


def _around(roots: Array, graph: Graph) -> Graph:
    """The roots, and the nodes one link away from them in either direction."""
    kept = roots.copy()
    kept[graph.targets[roots[graph.sources]]] = True
    kept[graph.sources[roots[graph.targets]]] = True
    return graph.among(kept)


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1)


def _limit(step: Callable[[Array], Array], vector: Array) -> Array:
    """Where repeating a symmetric step leads, by Lanczos's method, which takes far fewer steps.

    Where communities tie, the limit depends on the start. SciPy's solver would not keep to that,
    since it goes on from a random vector whenever it has exhausted the start's.
    """
    basis, projected = np.empty((_BASIS, len(vector))), np.zeros((_BASIS, _BASIS))
    basis[0], size, first = vector, 1, 0
    for _ in range(_MOST_STEPS):
        known, rest = basis[:size], step(basis[size - 1])
        # Earlier vectors have no part in the rest, but for what rounding leaves.
        projected[size - 1, first:size] = known[first:] @ rest
        rest -= projected[size - 1, first:size] @ known[first:]
        rest -= (known @ rest) @ known
        values, mixes = np.linalg.eigh(projected[:size, :size])
        if (length := np.linalg.norm(rest)) * abs(mixes[-1, -1]) <= _RESIDUAL * values[-1]:
            limit = mixes[:, -1] @ known
            return _unit(limit * np.sign(limit @ vector))
        first = size - 1
        if size == _BASIS:  # It goes on from the best few directions (a thick restart).
            basis[:_KEPT], size, first = mixes[:, -_KEPT:].T @ known, _KEPT, 0
            projected[:] = 0
            projected[:_KEPT, :_KEPT] = np.diag(values[-_KEPT:])
        np.divide(rest, length, out=basis[size])
        size += 1
    hint = "Add WITH passes = 100 for the scores after so many rounds."
    raise Error("The scores do not settle, as many parts of the graph nearly tie.", hint=hint)


TASK = Task(
    names=("AUTHORITIES", "HUBS", "HITS", "HUBS AND AUTHORITIES"),
    summary="Nodes that good hubs link to, and hubs that link to good authorities. "
    "`MINE HUBS` orders them by `hub`.",
    columns=_COLUMNS,
    options=OPTIONS,
    main_threshold=None,
    clauses=CLAUSES,
    miner=HitsMiner,
    example="MINE AUTHORITIES RELATED TO source, target FROM links",
    rows_behind=links_behind,
    backdrop=links_between,
)

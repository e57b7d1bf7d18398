"""MINE STATE PROBABILITIES: where a Markov chain is after some steps, or in the long run."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.blas import one_blas_thread
from dmql.kernels.workers import abandonable, check_stop
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode, sort_codes
from dmql.planner.event_rows import saved_attributes
from dmql.planner.events import Sequences
from dmql.planner.options import Option, Settings, at_most, listed
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.transitions import miner
from dmql.wording import counted

_SHARED = tuple(own for own in miner.OPTIONS if own.name in ("smoothing", "exits", "bins"))
_MOST_STATES = 5000
_COLUMNS = ("state", "probability")
_MANY_STATES = 100
"""Among so many, some are dead ends by accident."""
_COMMON = 0.02
"""The share of the sequences that must end in a closed set, or of the transitions that must lie
in it, to show that it really is never left."""
_CHANCE_OF_ACCIDENT = 0.05


class StateMiner(miner.TransitionMiner):
    def __init__(self, request: Request) -> None:
        shared = {option.name for option in _SHARED}
        given = [s for s in request.clauses.options if s.name and s.name.text.lower() in shared]
        options = [replace(o, default=True) if o.name == "entries" else o for o in miner.OPTIONS]
        super().__init__(replace(request, settings=Settings(options, given, None)))
        self._own = request.settings
        self.data.baskets.view["labels"] = ["state"]
        request.context.engine.note("Move the probabilities along the transitions.")

    def mine(self, part: Sequences) -> Outcome:
        from scipy.sparse import csr_array, diags_array

        counted_moves = super().mine(part)
        sources, targets, counts, chances = counted_moves.table.columns
        codes, states = encode(pa.chunked_array(sources.chunks + targets.chunks, sources.type))
        # NULL comes last. As a source it is the start, and as a target the end.
        [states] = sort_codes(codes, [pa.concat_arrays([states, pa.nulls(1, states.type)])])
        size, (rows, columns) = len(states), np.split(codes.astype(np.int64), 2)
        shares, is_entry = arrays.to_numpy(chances, np.float64), rows == len(states) - 1
        start = np.bincount(columns[is_entry], shares[is_entry], size)
        moves = csr_array((shares * ~is_entry, (rows, columns)), (size, size))
        moves.eliminate_zeros()
        is_dead_end = moves.sum(axis=1) == 0
        moves += diags_array(is_dead_end * 1.0)
        notices, steps, restarts = counted_moves.notices, self._own["steps"], np.zeros(size)
        if not steps:
            _check_solvable(size - 1)
        if size > _MANY_STATES and not (steps or "smoothing" in self._own):
            restarts = _restarts(moves, rows, columns, arrays.to_numpy(counts))
        if dead_ends := int((is_dead_end & (restarts == 0))[:-1].sum()):
            notices.append(
                f"Nothing ever follows {counted(dead_ends, 'state')}, so the chain stays there."
            )
        if rare := int(np.count_nonzero(restarts)):
            notices.append(
                f"No way leads on from {counted(rare, 'rare state')}, so there the chain starts "
                "again as the sequences do. To have it stay, add WITH smoothing = 0."
            )
            again = csr_array(restarts[:, None]) @ csr_array(start[None])
            moves = diags_array(1 - restarts) @ moves + again
        start = self._start(states, start)
        found = _after(start, moves, steps) if steps else _in_the_long_run(start, moves)
        order = np.argsort(-found.round(12), kind="stable")
        order = order[(order < size - 1) | (bool(self._own["exits"]) and size > 1)]
        table = [states.take(arrays.to_arrow(order)), arrays.to_arrow(found[order])]
        return Outcome(
            pa.Table.from_arrays(table, list(_COLUMNS)),
            {"steps": steps} if steps else {},
            notices,
            "There are no sequences.",
        )

    def _start(self, states: pa.Array, usual: Array) -> Array:
        if not (given := self._own.given("start")) or len(states) == 1:
            return usual
        names = states.cast(pa.string()).to_pylist()
        match given.value.elements:
            case [tree.Scalar(text=text)] if text in names:
                return (np.arange(len(names)) == names.index(text)) * 1.0
        raise Error(f"There is no state {given.span.text} to start from.", given.span)


def _check_solvable(states: int) -> None:
    if states > _MOST_STATES:
        message = f"The long run is solved for at most {_MOST_STATES:,} states"
        hint = "Ask for WITH steps = 100, or mine at a coarser level with AT."
        raise Error(f"{message}, and there are {states:,}.", hint=hint)


def _closed_sets(moves: Any) -> Array:
    """By state, the number of the set of states that is never left and holds it, or -1."""
    from scipy.sparse.csgraph import connected_components

    _, sets = connected_components(moves, connection="strong")
    sources, targets = moves.nonzero()
    return np.where(np.isin(sets, sets[sources[sets[sources] != sets[targets]]]), -1, sets)


def _restarts(moves: Any, sources: Array, targets: Array, counts: Array) -> Array:
    """By state, the chance of starting again.

    In time a closed set takes all the probability, even if it is only the page at which one
    visitor happened to stop. So such a set is left as often as sequences ended in it, unless
    the real ends take most of the probability anyway.
    """
    sets, is_entry = _closed_sets(moves) + 1, sources == moves.shape[0] - 1
    is_within, size = (sets[sources] == sets[targets]) & ~is_entry, len(sets) + 1
    stays, arrivals, entries = (
        np.bincount(sets[targets], counts * flags, size)
        for flags in (is_within, ~is_within, is_entry)
    )
    sequences, steps = counts[is_entry].sum(), counts[~is_entry].sum()
    is_real = (arrivals >= max(2, _COMMON * sequences)) | (stays >= _COMMON * steps)
    # Any state may be the last. Those who start at one are often of a kind that takes no step.
    is_real |= size * (sequences / counts.sum()) ** (arrivals - entries) < _CHANCE_OF_ACCIDENT
    arrivals[[0, sets[-1]]] = 0  # The states that are left, and having ended.
    is_restarted = ~is_real & (arrivals[~is_real].sum() > arrivals[is_real].sum())
    return np.where(is_restarted, arrivals / np.maximum(arrivals + stays, 1), 0)[sets]


def _after(chances: Array, moves: Any, steps: int) -> Array:
    backwards = moves.T.tocsr()
    for _ in range(steps):
        check_stop()
        chances = backwards @ chances
    return chances


def _in_the_long_run(start: Array, moves: Any) -> Array:
    """The share of the time spent in each state. A set of states that is never left keeps what
    flows into it, and spreads that by its own stationary distribution.
    """
    sets = _closed_sets(moves)
    is_left, staying = sets < 0, np.eye(len(start)) - moves.toarray()
    visits = _solved(staying[np.ix_(is_left, is_left)], start[is_left])
    arriving, found = start - visits @ staying[is_left], np.zeros(len(start))
    for number in np.unique(sets[~is_left]):
        own = np.flatnonzero(sets == number)
        # Adding one throughout makes the balance equations say that the shares add up to 1.
        shares = _solved(staying[np.ix_(own, own)] + 1, np.ones(len(own))) if own[1:].size else 1
        found[own] = shares * arriving[own].sum()
    return found.clip(0, 1)


def _solved(matrix: Array, right: Array) -> Array:
    """The row that gives `right` when it is multiplied by the matrix."""
    with one_blas_thread():
        return abandonable(lambda: np.linalg.solve(matrix.T, right))


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    items = saved_attributes(source, details)[0].items_sql()
    return f"list_contains({items}, (SELECT state FROM {source.context.engine.expose(row)}))"


TASK = Task(
    names=("STATE PROBABILITIES", "STATIONARY DISTRIBUTION"),
    summary="Where the Markov model of MINE TRANSITIONS is after some steps, or in the long run.",
    columns=_COLUMNS,
    options=(
        Option("steps", at_most(100_000), "How many transitions. By default the long run."),
        Option("start", listed, "The state to start from. By default as the sequences do."),
        *_SHARED,
    ),
    main_threshold=None,
    clauses=frozenset({"sequence_by"}),
    miner=StateMiner,
    example="MINE STATE PROBABILITIES RELATED TO page FROM clicks GROUP BY visitor "
    "SEQUENCE BY time WITH start = 'home', steps = 3",
    rows_behind=_rows_behind,
)

"""A hidden Markov model, and the rows that stand for it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error, Span
from dmql.kernels.series.hidden_markov import Chain
from dmql.planner.arrays import Array
from dmql.planner.elements import is_plain
from dmql.planner.events import EventData, Sequences
from dmql.sql import literal

COLUMNS = ("kind", "state", "target", "probability")
READ_COLUMNS = "lower(kind::VARCHAR), state::VARCHAR, target::VARCHAR, probability::DOUBLE"
MOST_STATES = 100

_KINDS = ("start", "transition", "emission")


class Model(NamedTuple):
    states: list[str]
    symbols: list[str]
    chain: Chain

    def rows(self) -> pa.Table:
        """Each state's emissions come likeliest first."""
        start, transitions, emissions = (
            own.tolist() for own in (*self.chain[:2], self.chain.emissions.T)
        )
        rows: list[tuple[str, str, str | None, float]] = [
            ("start", state, None, own) for state, own in zip(self.states, start, strict=True)
        ]
        for state, own in zip(self.states, transitions, strict=True):
            rows += [("transition", state, *pair) for pair in zip(self.states, own, strict=True)]
        for state, own in zip(self.states, emissions, strict=True):
            ranked = sorted(zip(self.symbols, own, strict=True), key=lambda pair: -pair[1])
            rows += [("emission", state, *pair) for pair in ranked]
        types = [pa.string()] * 3 + [pa.float64()]
        columns = [pa.array([row[n] for row in rows], kind) for n, kind in enumerate(types)]
        return pa.Table.from_arrays(columns, list(COLUMNS))

    @staticmethod
    def of(table: pa.Table, span: Span) -> "Model":
        """From rows of `READ_COLUMNS`. What is missing is zero, but no start means any."""
        rows = list(zip(*(column.to_pylist() for column in table.columns[:4]), strict=True))
        for kind, state, target, chance in rows:
            if kind not in _KINDS:
                raise Error(f"A kind is start, transition or emission, not {literal(kind)}.", span)
            if state is None or (target is None and kind != "start"):
                raise Error(f"A row of the kind {kind} lacks its state or its target.", span)
            if chance is None or not 0 <= chance <= 1:
                raise Error(
                    f"A probability is from 0 to 1, not {'NULL' if chance is None else chance}.",
                    span,
                )
        names = {row[1] for row in rows} | {row[2] for row in rows if row[0] == "transition"}
        if len(names) > MOST_STATES:
            raise Error(f"A model has at most {MOST_STATES} states, not {len(names):,}.", span)
        states = {name: n for n, name in enumerate(sorted(names, key=lambda s: (len(s), s)))}
        symbols = {s: n for n, s in enumerate(sorted({r[2] for r in rows if r[0] == "emission"}))}
        start, moves, emissions = (
            np.zeros((len(states), n)) for n in (1, len(states), len(symbols))
        )
        for kind, state, target, chance in rows:
            if kind == "start":
                start[states[state]] += chance
            elif kind == "transition":
                moves[states[state], states[target]] += chance
            else:
                emissions[states[state], symbols[target]] += chance
        if not start.any():
            start += 1 / max(len(states), 1)
        totals = {"The starts": start.sum() if states else 1}
        for state, n in states.items():
            totals[f"The transitions of {state}"] = moves[n].sum()
            totals[f"The emissions of {state}"] = emissions[n].sum()
        for what, total in totals.items():
            if abs(total - 1) > 0.011:  # Which allows for thirds written as 0.33.
                raise Error(f"{what} add up to {total:.4g}, and not to 1.", span)
        chain = Chain(start.ravel(), moves, emissions.T.copy())
        return Model(list(states), list(symbols), chain)


def symbol_names(data: EventData) -> list[str]:
    """By code."""
    return [str(name) for name in data.vocabulary.items.cast(pa.string()).to_pylist()]


def observed(part: Sequences, span: Span) -> tuple[Array, Array]:
    """The codes of the symbols, and where each sequence starts."""
    if not is_plain(part.timeline):
        hint = "Add a tie-break to SEQUENCE BY, or tell the sequences apart with GROUP BY."
        raise Error("Several symbols share a time, so their order is unknown.", span, hint)
    return part.timeline.items, part.timeline.starts.astype(np.int64)


def places_of(names: list[str], symbols: list[str]) -> Array:
    """Among a model's symbols. One that it lacks comes after them all."""
    known = {symbol: place for place, symbol in enumerate(symbols)}
    return np.array([known.get(name, len(known)) for name in names], np.uint32)

"""Counts the transitions, and turns the counts into probabilities."""

from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.timeline import Timeline
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.bins import BINS
from dmql.planner.elements import ascending_codes, holding, renumbered
from dmql.planner.event_rows import Reread
from dmql.planner.events import Sequences, read_events
from dmql.planner.options import Option, boolean, number, positive_whole, share
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.paths import steps
from dmql.tasks.transitions.moves import moves_of

COLUMNS = ("source", "target", "count", "probability")
_BYTES_PER_ROW = 96


def _pseudocount(name: str, value: tree.Values) -> Fraction:
    if (parsed := number(name, value)) < 0:
        raise Error(f"{name} is a number from 0 up, not {value.span.text}.", value.span)
    return parsed


OPTIONS = (
    Option("probability", share, "The least probability of a transition that is listed."),
    Option("count", positive_whole, "The least count of a transition that is listed."),
    Option("smoothing", _pseudocount, "Is added to the count of every pair of states.", 0),
    Option("entries", boolean, "Adds how sequences start, with a NULL source."),
    Option("exits", boolean, "Adds how sequences end, with a NULL target."),
    BINS,
    Option("max_patterns", positive_whole, "More transitions than this are an error.", 50_000_000),
)


class TransitionMiner:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self.data = read_events(steps.with_step(request), ["source", "target"])
        steps.require_one_attribute(self.data, "Transitions")
        order, self._numbers = ascending_codes(self.data.vocabulary)
        states = self.data.vocabulary.items.take(arrays.to_arrow(order))
        self._states = pa.concat_arrays([states, pa.nulls(1, states.type)])
        self._ends = {name: bool(self._settings[name]) for name in ("entries", "exits")}
        self._listed = 0
        request.context.engine.note("Count how often each item is followed by each other.")

    def mine(self, part: Sequences) -> Outcome:
        """A transition is known by its source's number times the width, plus its target's."""
        timeline, width = renumbered(part.timeline, self._numbers), len(self._states)
        pairs, counts = self._count(timeline)
        smoothing = Fraction(self._settings["smoothing"])
        if smoothing:
            pairs, counts = self._with_unseen(pairs, counts, timeline)
        self._listed += len(pairs)
        # Whole numbers, so that a probability compares exactly with its threshold.
        is_small = smoothing.denominator * smoothing.numerator < 2**20
        weights = counts.astype(np.int64 if is_small else object) * smoothing.denominator
        weights += smoothing.numerator
        sources, targets = np.divmod(pairs, width)
        firsts = np.flatnonzero(np.diff(sources, prepend=-1))
        totals = np.repeat(np.add.reduceat(weights, firsts), np.diff(firsts, append=len(pairs)))
        kept = np.flatnonzero(counts >= (self._settings["count"] or 0))
        if bound := self._settings["probability"]:
            above, below = weights[kept].astype(object), totals[kept].astype(object)
            kept = kept[above * bound.denominator >= below * bound.numerator]
        order = kept[np.argsort(-counts[kept], kind="stable")]
        columns = [self._states.take(arrays.to_arrow(own[order])) for own in (sources, targets)]
        probabilities = (weights[order] / totals[order]).astype(np.float64)
        columns += map(arrays.to_arrow, (counts[order], probabilities))
        given = [name for name in ("count", "probability") if name in self._settings]
        thresholds = {name: float(self._settings[name]) for name in [*given, "smoothing"]}
        return Outcome(
            pa.Table.from_arrays(columns, list(COLUMNS)),
            thresholds | self._ends,
            steps.tie_notices(self.data, timeline, "each leads to every item of the next"),
            f"No transition reaches {' and '.join(map(self._settings.describe, given))}."
            if len(pairs)
            else "No sequence has two steps.",
        )

    def _count(self, timeline: Timeline) -> tuple[Array, Array]:
        """The transitions that occur, in ascending order, and how often each does."""
        width = len(self._states)
        pairs = counts = np.zeros(0, np.int64)
        for moves in moves_of(timeline, width - 1, **self._ends):
            keys = moves.sources.astype(np.int64) * width + moves.targets
            if width * width <= len(keys):
                tally = np.bincount(keys)
                seen, times = np.flatnonzero(tally), tally[tally > 0]
            else:
                seen, times = np.unique(keys, return_counts=True)
            pairs, counts = _merged(pairs, counts, seen, times)
            self._check_size(len(pairs))
        return pairs, counts

    def _with_unseen(self, pairs: Array, counts: Array, timeline: Timeline) -> tuple[Array, Array]:
        states, outside = np.unique(timeline.items).astype(np.int64), len(self._states) - 1
        self._check_size(len(states) ** 2)
        sources, targets = (np.append(states, [outside] * on) for on in self._ends.values())
        every = np.add.outer(sources * len(self._states), targets).astype(np.int64).ravel()
        every = every[every != len(self._states) ** 2 - 1]  # No sequence is empty.
        return _merged(every, np.zeros(len(every), np.int64), pairs, counts)

    def _check_size(self, rows: int) -> None:
        most, memory = self._settings["max_patterns"], self._request.context.engine.settings.memory
        if self._listed + rows > most:
            message = f"There are more than {most:,} transitions (max_patterns)."
        elif (self._listed + rows) * _BYTES_PER_ROW > memory:
            message = "The transitions do not fit in the memory limit."
        else:
            return
        hint = "Mine at a coarser level with AT, or leave rare items out with WHERE."
        if self._settings["smoothing"]:
            hint = f"Smoothing lists every pair of states. {hint}"
        raise Error(message, self._request.statement.span, hint)


def _merged(pairs: Array, counts: Array, others: Array, more: Array) -> tuple[Array, Array]:
    keys = np.concatenate([pairs, others])
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[firsts]], np.add.reduceat(np.concatenate([counts, more])[order], firsts)


def moves_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The rows at both ends of each such transition."""
    reread = Reread(source, details)
    vocabulary, engine = reread.data.vocabulary, source.context.engine
    sides = [side for side in COLUMNS[:2] if row[side][0].is_valid]
    chosen: dict[str, list[tuple[Sequences, Array]]] = {side: [] for side in sides}
    flags = {side: arrays.to_flags(pc.is_in(vocabulary.items, row[side])) for side in sides}
    for part in reread.data.parts():
        # A move is known by the element that it leads to. NULL is the edge of a sequence.
        edges = part.timeline.starts.astype(np.int64)
        arrivals = [holding(part.timeline, flags[s]) + (s == "source") for s in sides]
        own = np.intersect1d(arrivals[0], edges if len(sides) == 1 else arrivals[1])
        own = own if len(sides) == 1 else np.setdiff1d(own, edges)
        for side in sides:
            chosen[side].append((part, own - (side == "source")))
    items, values = vocabulary.attributes[0].items_sql(), engine.expose(row)
    return " OR ".join(
        f"{reread.condition(chosen[side], of_elements=True)} "
        f"AND list_contains({items}, (SELECT {side} FROM {values}))"
        for side in sides
    )

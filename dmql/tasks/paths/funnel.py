"""MINE PATHS MATCHING: how many sequences get how far along a template (MINT's g-sequences)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.timeline import Timeline
from dmql.kernels.workers import check_stop
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.classes import statement_of
from dmql.planner.elements import holding
from dmql.planner.event_rows import Reread
from dmql.planner.events import EventData, Sequences, read_events
from dmql.planner.levelled import named_items
from dmql.planner.options import UNLIMITED, Settings
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request
from dmql.tasks.paths.steps import tie_notices
from dmql.tasks.sequences.miner import require_keys

COLUMNS = ("step", "item", "count", "conversion")
_TIME_LIMITS = ("min_gap", "max_gap", "max_span")


class _Skip(NamedTuple):
    """How many steps may be passed over."""

    least: int
    most: int


_NONE, _ANY = _Skip(0, 0), _Skip(0, UNLIMITED)


class Template:
    def __init__(
        self, statement: tree.Query, data: EventData, source: Source, settings: Settings
    ) -> None:
        self._data = data
        self._limits = {name: settings[name] for name in _TIME_LIMITS if name in settings}
        for given in self._limits.values():
            data.check(given)
        steps: list[tree.Values] = []
        skips: list[_Skip | None] = [None]
        for part in statement.clauses.template:
            if isinstance(part, tree.Values):
                steps.append(_as_items(part))
                skips.append(None)
            else:
                least, most = skips[-1] or _NONE
                more = UNLIMITED if part.most is None else part.most
                skips[-1] = _Skip(least + part.least, most + more)
        if not steps:
            hint = "Write it as in MATCHING 'home' * 'pay'."
            head = statement.clauses.heads["template"]
            raise Error("The template has no step to count.", head, hint)
        self._before, self._after = skips[0] or _ANY, skips[-1] or _ANY
        self._between = [skip or _NONE for skip in skips[1:-1]]
        self._flags = [named_items(step, data.vocabulary, source) for step in steps]
        self.names = [" or ".join(map(_name, step.elements)) for step in steps]

    def reached(self, timeline: Timeline) -> Iterator[Array]:
        """For each step, the sequences that have it and all before it."""
        for step, (elements, sequences) in enumerate(self._matches(timeline), 1):
            if step == len(self.names):
                remaining = timeline.starts[sequences + 1] - 1 - elements
                sequences = sequences[_allows(self._after, remaining)]
            yield sequences[np.diff(sequences, prepend=-1) > 0]

    def _matches(self, timeline: Timeline) -> Iterator[tuple[Array, Array]]:
        """For each step, every element at which some match of it ends, and that one's sequence.

        All matches go on at once, so none is ever taken back. A later one starts no earlier and
        reaches no less far, so an element need only be tried after the last that it can follow.
        """
        starts = timeline.starts.astype(np.int64)
        sequence_of = np.repeat(np.arange(timeline.size, dtype=np.int32), np.diff(starts))
        lasts = {
            name: timeline.last_until(self._data.after(timeline.times, given))
            for name, given in self._limits.items()
        }
        elements = holding(timeline, self._flags[0])
        elements = elements[_allows(self._before, elements - starts[sequence_of[elements]])]
        firsts = elements
        yield elements, sequence_of[elements]
        for skip, flags in zip(self._between, self._flags[1:], strict=True):
            check_stop()
            ends = starts[sequence_of[elements] + 1]
            opens = np.minimum(elements + 1 + skip.least, ends)
            closes = np.minimum(elements + 1 + skip.most, ends - 1)
            if "min_gap" in lasts:
                opens = np.maximum(opens, lasts["min_gap"][elements] + 1)
            if "max_gap" in lasts:
                closes = np.minimum(closes, lasts["max_gap"][elements])
            if "max_span" in lasts:
                closes = np.minimum(closes, lasts["max_span"][firsts])
            candidates = holding(timeline, flags)
            previous = np.searchsorted(opens, candidates, side="right") - 1
            follows = np.append(closes, -1)[previous] >= candidates
            elements, firsts = candidates[follows], firsts[previous[follows]]
            yield elements, sequence_of[elements]


def _allows(skip: _Skip, steps: Array) -> Array:
    return (steps >= skip.least) & (steps <= skip.most)


def _as_items(step: tree.Values) -> tree.Values:
    """Books leave the quotes off, and an attribute would be no step."""
    if not step.elements:
        raise Error("This step names no item.", step.span)
    items = (replace(e, kind="text") if isinstance(e, tree.Scalar) else e for e in step.elements)
    return replace(step, elements=tuple(items))


def _name(item: tree.Scalar | tree.Labelled) -> str:
    return (
        item.text if isinstance(item, tree.Scalar) else f"{item.attribute.text}={item.value.text}"
    )


class FunnelMiner:
    def __init__(self, request: Request) -> None:
        _check_plain(request)
        require_keys(request)
        self.data = read_events(request, ["step", "item"])
        self._template = Template(request.statement, self.data, request.source, request.settings)
        request.context.engine.note("Follow the template through each sequence.")

    def mine(self, part: Sequences) -> Outcome:
        counts = np.array([len(part), *map(len, self._template.reached(part.timeline))])
        columns = (
            arrays.to_arrow(np.arange(1, len(counts))),
            arrays.strings(self._template.names),
            arrays.to_arrow(counts[1:]),
            arrays.to_arrow(counts[1:] / np.maximum(counts[:-1], 1), nulls=counts[:-1] == 0),
        )
        table = pa.Table.from_arrays(list(columns), list(COLUMNS))
        if self.data.partitions and not len(part):
            return Outcome(table.slice(0, 0), why_empty="There are no partitions to follow.")
        return Outcome(table, notices=tie_notices(self.data, part.timeline, "are one step"))


def _check_plain(request: Request) -> None:
    """A funnel has a row for each step, so nothing that selects patterns applies."""
    hint = "Remove that, or else MATCHING."
    for modifier in request.modifiers:
        raise Error(f"A funnel cannot be {modifier}.", request.clauses.heads["template"], hint)
    for setting in request.clauses.options:
        name = setting.name.text.lower() if setting.name else "threshold"
        if name not in (*_TIME_LIMITS, "bins"):
            raise Error(f"A funnel counts every step, so it takes no {name}.", setting.span, hint)


def funnel_rows(source: Source, details: dict[str, Any], row: pa.Table, settings: Settings) -> str:
    """The sequences that reach a row's step."""
    reread = Reread(source, details)
    template = Template(statement_of(details), reread.data, source, settings)
    step = row["step"][0].as_py() - 1
    return reread.condition(
        [(part, list(template.reached(part.timeline))[step]) for part in reread.data.parts()]
    )

"""Reads a source as sequences: a group's rows in the order of SEQUENCE BY, or else a row's list."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.layout import Pairs
from dmql.kernels.timeline import Timeline, arrange
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import (
    Attribute,
    choose_attributes,
    listed_attributes,
    view_of_attributes,
)
from dmql.planner.baskets import BasketData
from dmql.planner.classes import without_class_columns
from dmql.planner.clock import Clock, Duration, later
from dmql.planner.encoding import encodable, encode_rows, sort_codes
from dmql.planner.expression import Expression
from dmql.planner.source import Source
from dmql.planner.task import Request


@dataclass(frozen=True)
class Sequences:
    """The sequences of one partition."""

    timeline: Timeline
    numbers: Array | None
    """Each one's number among all partitions', if there are partitions."""

    def __len__(self) -> int:
        return self.timeline.size


def times_of(clauses: tree.Clauses, source: Source) -> list[Expression]:
    """The time and its tie-breaks."""
    return [source.expression(tree.Selection(span)) for span in clauses.sequence_by]


def listed_events(statement: tree.Query, source: Source) -> list[Expression]:
    """What RELATED TO names. A star leaves out the time."""
    listed = listed_attributes(statement.clauses.attributes, source, across=True)
    return without_class_columns(listed, statement, source)


def read_events(
    request: Request,
    labels: list[str],
    measures: Sequence[str] = (),
    label: str | None = None,
    kind: "type[EventData] | None" = None,
) -> "EventData":
    """`labels` and `measures` are those of the result's view."""
    source = request.source
    listed = listed_events(request.statement, source)
    attributes = choose_attributes(listed, source, request.settings)
    data = (kind or EventData)(source, attributes, times_of(request.clauses, source), label)
    data.baskets.view = view_of_attributes(listed, attributes, list(measures), labels)
    return data


class EventData:
    unit = "sequences"
    reader = BasketData

    def __init__(
        self,
        source: Source,
        attributes: list[Attribute],
        times: list[Expression],
        label: str | None = None,
    ) -> None:
        """With times and no GROUP BY, a partition is one sequence. A `label` splits groups too."""
        self.details: dict[str, Any] = {"times": [time.saved() for time in times]}
        self.clock = Clock(times[0], source) if times else None
        if self.clock:
            inputs = {"time": self.clock.sql}
            inputs |= {f"tie_{n}": sortable(tie) for n, tie in enumerate(times[1:])}
            self.baskets = self.reader(source, attributes, inputs, label, shape="timed")
            source.note_left_out(self.baskets.timeless, times[0].name)
        else:
            self._read_lists(source, attributes, label)
        self._keep_times()
        self.vocabulary, self.size = self.baskets.vocabulary, self.baskets.size
        self.partitions = self.baskets.partitions
        source.context.engine.note("Put each sequence's events in order.")

    def _read_lists(self, source: Source, attributes: list[Attribute], label: str | None) -> None:
        """An element's time is its place in the list."""
        bases = {a.expression.base.sql: a.expression.base for a in attributes}
        listed, *others = bases.values()
        if source.keys or others or not listed.element_type:
            hint = "Add SEQUENCE BY and a time, or mine one list column with no GROUP BY."
            raise Error("This statement needs the order of the events.", source.span, hint)
        inputs = {}
        if listed.element.element_type:
            inputs["sizes"] = f"list_transform({listed.sql}, lambda own: coalesce(len(own), 0))"
            flat = replace(listed, sql=f"flatten({listed.sql})", type=listed.element_type)
            attributes = [replace(attributes[0], expression=flat)]
        self.baskets = self.reader(source, attributes, inputs, label, shape="listed")

    def _keep_times(self) -> None:
        inputs = self.baskets.inputs
        if self.clock:
            self._ticks = self.clock.ticks(inputs.pop("time"))
        else:
            self._ticks = places_in_lists(self.baskets.row_count, inputs.pop("sizes", None))
        self._ties = [tie_ranks(inputs.pop(name)) for name in list(inputs)]

    def parts(self) -> Iterator[Sequences]:
        for part in self.baskets.parts():
            pairs, rows = part.pairs, part.rows
            if len(pairs.items) and pairs.items.max() == len(self.vocabulary):
                kept = np.flatnonzero(pairs.items < len(self.vocabulary))
                pairs = Pairs(pairs.baskets[kept], pairs.items[kept], pairs.basket_count)
                rows = kept if rows is None else rows[kept]
            times, *ties = (
                key if rows is None else key[rows] for key in (self._ticks, *self._ties)
            )
            yield Sequences(arrange(pairs, times, ties), part.numbers)

    @property
    def ticks(self) -> Array:
        """Every event's time, in no order."""
        return self._ticks

    def check(self, given: Duration) -> None:
        """Refuses a duration that does not suit the time."""
        self.after(np.zeros(0, np.int64), given)

    def after(self, ticks: Array, given: Duration) -> Array:
        """The last tick that is at most so long after each."""
        return self.adding(given)(ticks)

    def adding(self, given: Duration) -> Callable[[Array], Array]:
        """That as a function, which can be pickled."""
        if self.clock:
            return partial(self.clock.after, length=self.clock.length(given))
        if isinstance(given.value, str):
            hint = "Write a number of places in the list, or use rows and SEQUENCE BY."
            raise Error(
                f"A list has no times, so {given.span.text} has no meaning.", given.span, hint
            )
        return partial(later, length=given.value)

    def exclude(self, allowed: Array) -> None:
        """Saves the other items, for patterns to be matched without them later too."""
        others = self.vocabulary.items.filter(arrays.to_arrow(~allowed))
        self.details["excluded"] = others.cast(pa.string()).to_pylist() if len(others) else []

    def saved(self) -> dict[str, Any]:
        return self.baskets.saved() | self.details


def sortable(tie: Expression) -> str:
    return f"enum_code({tie.sql})" if tie.type.startswith("ENUM") else encodable(tie.sql, tie.type)


def places_in_lists(count: int, sizes: pa.ChunkedArray | None = None) -> Array:
    """Times for so many elements of lists. With the sizes of inner lists, each of those has one."""
    if sizes is None:
        return np.arange(count)
    inner = arrays.to_numpy(pc.list_flatten(sizes))
    return np.repeat(np.arange(len(inner)), inner)


def tie_ranks(column: pa.ChunkedArray) -> Array:
    codes, values = encode_rows([column])
    if len(codes):
        sort_codes(codes, values)
    return codes

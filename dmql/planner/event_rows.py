"""Reads sequences again as a result's were read, for APPLY and DRILL THROUGH."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute, renamed_attributes
from dmql.planner.encoding import encodable
from dmql.planner.events import EventData, Sequences, times_of
from dmql.planner.source import Source
from dmql.planner.task import Request


def grouping_of(source: Source) -> list[str]:
    """SQL for the partition columns and the keys, as they are read."""
    return [encodable(e.sql, e.type) for e in source.partitions + source.keys]


def is_among(source: Source, terms: list[str], values: list[Any]) -> str:
    """The condition that a row's terms are those of some row of these columns."""
    names = [f"_dmql_term_{index}" for index in range(len(terms))]
    table = source.context.engine.expose(pa.Table.from_arrays(values, names))
    same = (f"{n} IS NOT DISTINCT FROM ({term})" for n, term in zip(names, terms, strict=True))
    return f"EXISTS (FROM {table} WHERE {' AND '.join(same)})"


def saved_attributes(source: Source, details: dict[str, Any]) -> list[Attribute]:
    return [Attribute.restored(saved, source.require(saved)) for saved in details["attributes"]]


class Reread:
    """A result's sequences, as its source holds them now."""

    def __init__(self, source: Source, details: dict[str, Any]) -> None:
        self._source = source
        attributes = saved_attributes(source, details)
        times = list(map(source.require, details["times"]))
        # A list has no key, but equal lists hold the same patterns.
        self._label = None if times else f"CAST({attributes[0].expression.base.sql} AS VARCHAR)"
        self.data = EventData(source, attributes, times, self._label)

    def condition(self, chosen: list[tuple[Sequences, Array]], *, of_elements: bool = False) -> str:
        """That a row is in one of the chosen sequences of its part, or in a chosen element."""
        numbers, ticks = [], []
        for part, own in chosen:
            if of_elements:
                ticks.append(part.timeline.times[own])
                own = np.searchsorted(part.timeline.starts, own, side="right") - 1
            numbers.append(own if part.numbers is None else part.numbers[own])
        sequences, baskets = np.concatenate(numbers), self.data.baskets
        terms = grouping_of(self._source)
        columns = baskets.describe_baskets()[: len(terms)]
        values = [column.take(arrays.to_arrow(sequences)) for column in columns]
        if self._label:
            terms.append(self._label)
            values.append(baskets.label_values.take(arrays.to_arrow(baskets.labels[sequences])))
        elif of_elements and (clock := self.data.clock):
            terms.append(clock.sql)
            values.append(clock.column(np.concatenate(ticks)))
        among = is_among(self._source, terms, values) if terms else str(len(sequences) > 0)
        return f"({among}) AND {self.data.clock.sql} IS NOT NULL" if self.data.clock else among


def restored_events(request: Request, model: Entry) -> EventData:
    """The sequences that APPLY is given. What it does not name is named as it was when mined."""
    source, clauses = request.source, request.clauses
    attributes = (
        renamed_attributes(model.details["attributes"], clauses.attributes, source, model.name)
        if clauses.attributes
        else saved_attributes(source, model.details)
    )
    times = times_of(clauses, source)
    if not times and (source.keys or not attributes[0].expression.base.element_type):
        times = list(map(source.require, model.details["times"]))
    return EventData(source, attributes, times)

"""Matches a result's patterns against sequences again: for DRILL THROUGH, and as features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.kernels.sequences.course import Course
from dmql.kernels.sequences.searches import all_holders
from dmql.kernels.timeline import Timeline
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode, places_among, sort_codes
from dmql.planner.event_rows import Reread, restored_events
from dmql.planner.events import EventData
from dmql.planner.partitions import rows_by_partition
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.task import Request, Use
from dmql.sql import named_apart, quote_name
from dmql.tasks.sequences.options import Timing
from dmql.tasks.sequences.search import without
from dmql.tasks.sequences.spelling import as_patterns, items_of

MOST_FEATURES = 10_000


class Matcher:
    """A result's patterns beside other sequences, under the limits that they were mined with."""

    def __init__(
        self, sequences: pa.ChunkedArray, data: EventData, details: dict[str, Any], source: Source
    ) -> None:
        codes, items = encode(items_of(sequences))
        if len(codes):
            [items] = sort_codes(codes, [items])
        self.patterns, self.item_count = as_patterns(sequences, codes), len(items)
        self.numbers = places_among(data.vocabulary.items, items)
        self.timing = Timing.restored(details["timing"], data, source.span)
        excluded = arrays.strings(details.get("excluded", []))
        self.allowed = places_among(data.vocabulary.items, excluded) == len(excluded)

    def holders(self, rows: Array, timeline: Timeline) -> tuple[Array, Array]:
        """Some of these rows, each with a sequence that holds it."""
        timeline = without(timeline, self.allowed)
        course = Course.of(timeline, self.numbers, self.item_count)
        return all_holders(
            self.patterns.take(rows.astype(np.uint32)), course, self.timing.limits(timeline)
        )


def sequences_behind(*columns: str) -> Callable[[Source, dict[str, Any], pa.Table], str]:
    """DRILL THROUGH for results whose pattern stands in these columns."""

    def condition(source: Source, details: dict[str, Any], row: pa.Table) -> str:
        shown = [name for name in columns if name in row.column_names]
        if not shown:
            return "true"
        wanted = shown if details.get("is_unordered") else [f"list_concat({', '.join(shown)})"]
        engine = source.context.engine
        patterns = engine.query(f"SELECT unnest([{', '.join(wanted)}]) FROM {engine.expose(row)}")
        reread = Reread(source, details)
        matcher, chosen = Matcher(patterns[0], reread.data, details, source), []
        for part in reread.data.parts():
            _, holders = matcher.holders(np.arange(len(wanted)), part.timeline)
            chosen.append((part, np.flatnonzero(np.bincount(holders) == len(wanted))))
        return reread.condition(chosen)

    return condition


def features(column: str) -> Use:
    """APPLY gives each sequence a column for each pattern."""

    def apply(request: Request, model: Entry) -> pa.Table:
        source, engine = request.source, request.context.engine
        if "timing" not in model.details:
            message = f"{model.name} holds sets of items, and only sequences become features."
            raise Error(message, request.statement.span, "To classify by sets, write USING caep.")
        selected = ", ".join(map(quote_name, [column, *model.details["partition_columns"]]))
        elements = f"list_transform({column}, lambda own: array_to_string(own, ', '))"
        stored = engine.query(
            f"SELECT array_to_string({elements}, ' -> '), {selected} FROM {quote_name(model.name)} "
            f"ORDER BY rowid ASC LIMIT {MOST_FEATURES + 1}"
        )
        if len(stored) > MOST_FEATURES:
            message = f"{model.name} has over {MOST_FEATURES:,} patterns, too many for columns."
            raise Error(message, request.statement.span, "Store the best of them, with LIMIT.")
        data = restored_events(request, model)
        matcher, titles = Matcher(stored[1], data, model.details, source), stored[0].to_pylist()
        places = {title: place for place, title in enumerate(dict.fromkeys(titles))}
        columns_of_rows = np.array([places[title] for title in titles], np.int64)
        engine.note("Find the sequences that hold each pattern.")
        flags = np.zeros((len(places), data.size), np.bool_)
        own_rows = rows_by_partition(stored.select(range(2, stored.num_columns)), data.partitions)
        for part, rows in zip(data.parts(), own_rows, strict=True):
            held, holders = matcher.holders(rows, part.timeline)
            flags[
                columns_of_rows[rows[held]],
                holders if part.numbers is None else part.numbers[holders],
            ] = True
        names, keys, ranks = data.baskets.sorted_keys(source)
        order = np.argsort(ranks)
        table = pa.Table.from_arrays(
            [arrays.to_arrow(own[order]) for own in flags], named_apart(places, ())
        )
        return led_by(table, names, keys)

    return Use(apply)

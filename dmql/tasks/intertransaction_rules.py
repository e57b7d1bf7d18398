"""MINE INTERTRANSACTION RULES: what comes a given number of periods later (Tung et al., 1999)."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.kernels.itemsets.rules import ANTECEDENT, CONSEQUENT
from dmql.kernels.layout import Pairs
from dmql.kernels.timeline import arrange
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute, choose_attributes, view_of_attributes
from dmql.planner.baskets import MOST_PAIRS, BasketData
from dmql.planner.classes import without_class_columns
from dmql.planner.clock import duration, later
from dmql.planner.elements import owners
from dmql.planner.event_rows import grouping_of, is_among, saved_attributes
from dmql.planner.expression import Expression
from dmql.planner.options import UNLIMITED, Option
from dmql.planner.source import Source
from dmql.planner.task import Request, Task
from dmql.planner.vocabulary import Under, Vocabulary
from dmql.tasks.associations.miner import RuleMiner
from dmql.tasks.associations.standards import COLUMNS
from dmql.tasks.shared.patterns.search import Constraints, Found
from dmql.tasks.shared.temporal.periods import RULE_OPTIONS, Periods, refuse_aggregates

_BYTES_PER_ITEM = 48


@dataclass(frozen=True)
class _OffsetVocabulary(Vocabulary):
    """An option names an item at every offset."""

    events: Vocabulary

    def select(
        self, references: tree.Values, notices: list[str], under: Under | None = None
    ) -> Array:
        return np.resize(self.events.select(references, notices, under), len(self))


class Windows(BasketData):
    """A basket for each period that has rows. It holds `item@n` for each item n periods later."""

    unit = "windows"

    def __init__(
        self, source: Source, attributes: list[Attribute], periods: Periods, width: int
    ) -> None:
        super().__init__(source, attributes, {"time": periods.sql}, shape="timed")
        source.note_left_out(self.timeless, periods.time.name)
        self._source, self._periods, self._width = source, periods, width
        times = arrays.joined(self.inputs.pop("time"), np.int64)
        timeline = arrange(self._pairs, times if self._rows is None else times[self._rows], [])
        self.events, self._times = self.vocabulary, timeline.times
        self._groups = owners(timeline.starts)
        lasts = timeline.last_until(later(timeline.times, Fraction(width)))
        self.reach = int((timeline.times[lasts] - timeline.times).max(initial=0))
        """The largest offset."""
        is_item = timeline.items < len(self.events)
        items, elements = timeline.items[is_item], owners(timeline.firsts)[is_item]
        earliest = np.searchsorted(lasts, np.arange(len(lasts)))[elements]
        fans = elements - earliest + 1
        size = int(fans.sum()) + len(self.events) * (self.reach + 1)
        if size > min(MOST_PAIRS, source.context.engine.settings.memory / _BYTES_PER_ITEM):
            message = f"The windows hold {size:,} items in all, too many for the memory limit."
            raise Error(message, source.span, "Narrow the window, or use longer periods.")
        windows = np.arange(fans.sum()) + np.repeat(earliest - (np.cumsum(fans) - fans), fans)
        offsets = np.repeat(self._times[elements], fans) - self._times[windows]
        codes = offsets * len(self.events) + np.repeat(items, fans)
        self._keys_by_group = self.describe_baskets()[: len(grouping_of(source))]
        self.size, self._needs_rows = len(self._times), False
        self._pairs = Pairs(windows.astype(np.uint32), codes.astype(np.uint32), self.size)
        if self.partitions:
            self._partition_of = self._partition_of[self._groups]
        self._name_items()

    def _name_items(self) -> None:
        offsets, count = np.arange(self.reach + 1), len(self.events)
        self.offsets = np.repeat(offsets, count)
        """By item."""
        events = self.events
        names = _as_text(events.items, self._source.context.engine)
        names = names.take(arrays.to_arrow(np.tile(np.arange(count), len(offsets))))
        suffixes = arrays.to_arrow(self.offsets).cast(pa.string())
        items = pc.binary_join_element_wise(names, suffixes, arrays.strings(["@"])[0])
        ancestry = np.add.outer(offsets * count, events.ancestry).reshape(-1, 2)
        self.vocabulary = _OffsetVocabulary(
            events.attributes, events.starts, events.values, items, ancestry, events
        )

    def holding(self, items: pa.Array) -> str:
        """The condition that a row gives one of these items to a window that holds them all."""
        codes = np.flatnonzero(arrays.to_flags(pc.is_in(self.vocabulary.items, items)))
        if len(codes) < len(items):
            return "false"
        holders = np.arange(self.size)
        for code in codes:
            holders = np.intersect1d(holders, self._pairs.baskets[self._pairs.items == code])
        groups = [key.take(arrays.to_arrow(self._groups[holders])) for key in self._keys_by_group]
        terms, engine = [*grouping_of(self._source), self._periods.sql], self._source.context.engine
        own = f"list_concat({', '.join(a.items_sql() for a in self.events.attributes)})"
        tests = []
        for offset, item in (divmod(int(code), len(self.events)) for code in codes):
            times = arrays.to_arrow(self._times[holders] + offset)
            named = engine.expose(arrays.table_of({"item": self.events.items[item : item + 1]}))
            tests.append(
                f"list_contains({own}, (FROM {named})) "
                f"AND {is_among(self._source, terms, [*groups, times])}"
            )
        return " OR ".join(tests)

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"time": self._periods.time.saved(), "window": self._width}


def _as_text(items: pa.Array, engine: Engine) -> pa.Array:
    """As SQL spells them, which Arrow does not for times and bytes."""
    if items.type == pa.string():
        return items
    numbered = arrays.table_of({"item": items, "n": arrays.to_arrow(np.arange(len(items)))})
    query = f"SELECT item::VARCHAR FROM {engine.expose(numbered)} ORDER BY n ASC"
    return arrays.whole(engine.query(query)[0])


class IntertransactionMiner(RuleMiner):
    data: Windows

    def __init__(self, request: Request) -> None:
        refuse_aggregates(request)
        super().__init__(request)

    def read(self, listed: list[Expression], measures: list[str]) -> Windows:
        request, source = self.request, self.request.source
        periods, given = Periods.of(request), self.settings["window"]
        if given is None:
            hint = "Add WITH window = 3 to look three periods ahead."
            raise Error("These rules need a window.", request.statement.span, hint)
        if not (width := min(periods.within(given), UNLIMITED)):
            hint = "Use shorter periods, as in SEQUENCE BY time AT hour, or epoch(time) // 60."
            message = f"The window must reach at least the next {periods.unit or 'period'}."
            raise Error(message, given.span, hint if periods.unit in ("day", "hour") else None)
        listed = without_class_columns(listed, request.statement, source)
        attributes = choose_attributes(listed, source, self.settings)
        data = Windows(source, attributes, periods, width)
        data.view = view_of_attributes(listed, attributes, measures, list(self.labels))
        source.context.engine.note("Make a basket of each period and those in its window.")
        return data

    def may_stand(self, side: str) -> Array | bool:
        offsets = self.data.offsets
        return offsets > 0 if side == "consequent" else offsets < self.data.reach

    def constrain(self) -> Constraints:
        """Without an item at offset 0, a rule would be another one shifted in time."""
        constraints = super().constrain()
        return replace(constraints, required=(*constraints.required, self.data.offsets == 0))

    def select(self, rules: Array, found: Found) -> Array:
        if not len(rules):
            return rules
        offsets = self.data.offsets[found.codes]
        left, right = (
            found.patterns.take(rules[:, side].copy()) for side in (ANTECEDENT, CONSEQUENT)
        )
        ends = np.maximum.reduceat(offsets[left.items], left.offsets[:-1])
        return rules[ends < np.minimum.reduceat(offsets[right.items], right.offsets[:-1])]


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    periods = Periods(source.require(details["time"]), source)
    windows = Windows(source, saved_attributes(source, details), periods, details["window"])
    return windows.holding(pa.concat_arrays([row[side][0].values for side in COLUMNS[:2]]))


TASK = Task(
    names=("INTERTRANSACTION RULES", "INTERTRANSACTION ASSOCIATION RULES"),
    modifiers=("NONREDUNDANT",),
    summary="Rules across periods, such as a@0, b@1 => c@3. A basket is a period with its window.",
    example="MINE INTERTRANSACTION RULES RELATED TO product\n"
    "FROM sales JOIN products USING (product_id) JOIN calendar USING (time_id)\n"
    "GROUP BY customer_id SEQUENCE BY date AT month\n"
    "WITH window = 2, count = 20, confidence = 10%;",
    columns=COLUMNS,
    options=(Option("window", duration, "The largest offset, in periods."), *RULE_OPTIONS),
    main_threshold="support",
    clauses=frozenset({"analyze", "sequence_by"}),
    miner=IntertransactionMiner,
    rows_behind=_rows_behind,
)

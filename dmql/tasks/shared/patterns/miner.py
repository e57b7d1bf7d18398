"""The steps that every miner of baskets takes, from the statement to one partition's table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sized
from functools import cached_property, partial
from itertools import chain, repeat
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from dmql.catalog.plain import from_plain
from dmql.kernels.patterns import ALL, MAXIMAL, Allowance, ExcessError
from dmql.kernels.workers import parallel_map
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.attributes import (
    Attribute,
    choose_attributes,
    listed_attributes,
    view_of_attributes,
)
from dmql.planner.baskets import BasketData, Baskets, holding
from dmql.planner.expression import Expression
from dmql.planner.measures import bind_aggregate, detach, is_aggregate, is_count
from dmql.planner.options import UNLIMITED
from dmql.planner.scan import TooManyRowsError
from dmql.planner.source import Source
from dmql.planner.streamed import Streamed, StreamingBaskets
from dmql.planner.task import Outcome, Request
from dmql.planner.vocabulary import Speller
from dmql.sql import named_apart
from dmql.tasks.shared.patterns.aggregates import aggregate
from dmql.tasks.shared.patterns.descent import Probe
from dmql.tasks.shared.patterns.incremental import Base, IncrementalSearch, hash_items
from dmql.tasks.shared.patterns.limits import allowance_of, constraints_of
from dmql.tasks.shared.patterns.search import FEWEST_PAIRS, Constraints, Found, Search
from dmql.tasks.shared.patterns.streamed import StreamedStore
from dmql.tasks.shared.patterns.support import Counter, Support, as_count, probe_of


class Mined(Protocol):
    """What a search gave, before it is sorted and spelled out."""

    @property
    def found(self) -> Found: ...

    @property
    def counts(self) -> Array: ...

    def itemsets(self, rows: Array) -> Array:
        """The itemset that each of these rows is about."""


Rows = TypeVar("Rows", bound=Mined)


class PatternMiner(ABC, Generic[Rows]):
    noun: str
    ways_out: str
    labels: tuple[str, ...]
    """The result's columns that hold items."""

    def __init__(self, request: Request) -> None:
        self.request, self.settings = request, request.settings
        source = request.source
        related = [s for s in request.clauses.attributes if not is_count(s, source)]
        analyzed = [s for s in request.clauses.analyze if not is_count(s, source)]
        measured = [s for s in related if is_aggregate(s.expression, source, columns_first=True)]
        listed = listed_attributes([s for s in related if s not in measured], source, across=True)
        kept = [s.text for s in measured + analyzed]
        measured += [s for s in analyzed if is_aggregate(s.expression, source)]
        self.choose_measures([s for s in analyzed if s not in measured])
        self._aggregates = detach([bind_aggregate(selection, source) for selection in measured])
        self.data = self.read(listed, kept)
        self.constraints = self.constrain()
        self._own_thresholds = [
            (name, self.data.vocabulary.select(targets, request.context.notices), given.value)
            for name in ("support", "count")
            for targets, given in self.settings.targeted(name)
        ]
        self._remaining = allowance_of(request, self.data.vocabulary)
        self._earlier = chain(request.earlier, repeat(None))
        """By partition. One that has come to stand for another is found out by its baskets."""
        self.explain()

    def read(self, listed: list[Expression], measures: list[str]) -> BasketData:
        attributes = choose_attributes(listed, self.request.source, self.settings)
        reader = BasketData if self._aggregates.measures else StreamingBaskets
        try:
            data = reader(self.request.source, attributes, self._aggregates.inputs)
        except TooManyRowsError as error:
            error.hint = f"Only the aggregates need them all in memory. {error.hint}"
            raise
        data.view = view_of_attributes(listed, attributes, measures, list(self.labels))
        return data

    @abstractmethod
    def choose_measures(self, names: list[tree.Selection]) -> None:
        """Takes what ANALYZE names besides aggregates."""

    @abstractmethod
    def find(self, search: Search, count: int, allowance: Callable[[int], Allowance]) -> Rows:
        """`allowance` gives one for the result at 1, and for larger numbers more generous ones."""

    @abstractmethod
    def find_best(self, search: Search, floor: int, limit: int) -> tuple[int, Rows] | None:
        """Rows that include the first `limit`, and the count reached, if the order allows that."""

    @abstractmethod
    def tabulate(self, rows: Rows, baskets: Sized) -> tuple[pa.Table, Array]:
        """The sorted table, and where each of its rows stands in `rows`."""

    @abstractmethod
    def why_empty(self, rows: Rows, search: Search, count: int, threshold: str) -> str: ...

    @abstractmethod
    def explain(self) -> None: ...

    def thresholds(self) -> dict[str, Any]:
        return {}

    def least_chosen_count(self, baskets: int) -> int:
        return 2

    def constrain(self) -> Constraints:
        return constraints_of(self.request, self.data.vocabulary)

    def mine(self, part: Any) -> Outcome:
        """The part is of the kind that `read` gives."""
        own_counts, support = self._own_counts(part), Support(self.request, len(part), "basket")
        base = from_plain(Base, earlier := next(self._earlier))
        search = self._search(part, support, own_counts, base)
        if support.given is None and own_counts is not None and own_counts[search.counts > 0].all():
            support.given = int(own_counts.min(where=own_counts > 0, initial=UNLIMITED))
        try:
            count, rows = self._find_rows(search, support)
        except ExcessError as excess:
            raise support.too_large(excess, self.noun, self.ways_out) from None
        self._remaining.patterns -= len(rows.counts)
        table, order = self.tabulate(rows, part)
        self._remaining.memory -= table.get_total_buffer_size()
        if isinstance(part, Baskets):
            table = self._with_aggregates(table, rows, order, part)
        outcome = support.outcome(
            table, count, partial(self.why_empty, rows, search, count), self.thresholds()
        )
        if isinstance(search, IncrementalSearch):
            outcome.model = earlier if search.base is base else search.base
            outcome.notices += search.notices
        return outcome

    def _search(
        self, part: Any, support: Support, own_counts: Array | None, base: Base | None
    ) -> Search:
        items, clauses = self.data.vocabulary.items, self.request.clauses
        if isinstance(part, Streamed):
            return Search(StreamedStore(part), items, self.constraints, own_counts)
        is_fixed = support.given and not clauses.limit and own_counts is None
        is_large = len(part.pairs.items) >= FEWEST_PAIRS
        if clauses.name and is_fixed and is_large and self.constraints.kind == ALL:
            return IncrementalSearch(part.pairs, items, self.constraints, self._item_hashes, base)
        return Search(part.pairs, items, self.constraints, own_counts)

    @cached_property
    def _item_hashes(self) -> Array:
        return hash_items(self.data.vocabulary.items, self.constraints, self.request.context.engine)

    def _find_rows(self, search: Search, support: Support) -> tuple[int, Rows]:
        limit, given = self.request.clauses.limit, support.given
        search.will_descend = given is None
        rereads = self._aggregates.measures or self.constraints.required or self._own_thresholds
        search.may_use_up_pairs = not (given is None or limit or rereads)
        is_nested = self.constraints.kind != MAXIMAL
        can_descend = is_nested and not self._own_thresholds
        if limit and can_descend and (best := self.find_best(search, given or 1, limit)):
            return given or best[0], best[1]
        if given is None:
            counter, floor = self._counter(search), self.least_chosen_count(support.total)
            given = support.choose(
                counter, self._remaining, search.ceiling, is_nested=is_nested, floor=floor
            )
        return given, self.find(search, given, self.allowance)

    def allowance(self, _: int = 1) -> Allowance:
        return self._remaining.copy()

    def _counter(self, search: Search) -> Counter:
        return lambda count, allowance: self.find(search, count, allowance).counts

    def probe(self, search: Search, most: int) -> Probe:
        return probe_of(self._counter(search), self._remaining, most)

    def _own_counts(self, baskets: Sized) -> Array | None:
        if not self._own_thresholds:
            return None
        by_option = {
            name: np.zeros(len(self.data.vocabulary), np.int64) for name in ("support", "count")
        }
        for name, flags, value in self._own_thresholds:
            by_option[name][flags] = (
                as_count(value, len(baskets)) if name == "support" else min(value, 2**31)
            )
        return np.maximum(*by_option.values())

    def _with_aggregates(
        self, table: pa.Table, rows: Rows, order: Array, part: Baskets
    ) -> pa.Table:
        measures = self._aggregates.measures
        if measures:
            columns = aggregate(
                self.request.context, measures, self.data, part, rows.found, rows.itemsets(order)
            )
            names = named_apart((measure.name for measure in measures), table.column_names)
            table = pa.Table.from_arrays(table.columns + columns, table.column_names + names)
        return table

    def kept_rows(self, rows: Rows) -> int:
        """Spares spelling out the rows that LIMIT will drop."""
        clauses, size = self.request.clauses, len(rows.counts)
        return size if clauses.order_by or not clauses.limit else min(size, clauses.limit)


def build_table(
    found: Found, length: int, columns: Callable[[slice, Speller], dict[str, pa.Array]]
) -> pa.Table:
    """Builds the rows in chunks, on all threads."""
    speller = Speller(found.items)
    # Finding the longest pattern takes a pass over them all, and matters only for long text.
    longest = (
        len(found.items)
        if speller.widest * len(found.items) < 1 << 15
        else found.patterns.longest()
    )
    chunks = parallel_map(lambda rows: columns(rows, speller), speller.pieces(length, longest))
    return pa.Table.from_batches(
        pa.RecordBatch.from_arrays(list(c.values()), list(c)) for c in chunks
    )


def baskets_behind(*columns: str) -> Callable[[Source, dict[str, Any], pa.Table], str]:
    """DRILL THROUGH for results whose items stand in these columns."""

    def condition(source: Source, details: dict[str, Any], row: pa.Table) -> str:
        attributes = [
            Attribute.restored(saved, source.require(saved)) for saved in details["attributes"]
        ]
        shown = [name for name in columns if name in row.column_names]
        items = f"(SELECT list_concat({', '.join(shown)}) FROM {source.context.engine.expose(row)})"
        return holding(source, attributes, items) if shown else "true"

    return condition

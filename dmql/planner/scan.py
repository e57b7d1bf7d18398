"""Reads the columns of baskets once: into memory, or into chunks on disk or on a cluster."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches, Chunks, Dealt, lots
from dmql.engines.disk_chunks import DiskChunks
from dmql.errors import Error
from dmql.kernels.bags import Bags
from dmql.planner import arrays
from dmql.planner.budget import Budget
from dmql.planner.encoding import encodable, hash_keys
from dmql.planner.source import Source

if TYPE_CHECKING:
    from dmql.engines.spark.rows import ClusterRows

Shape: TypeAlias = Literal["plain", "timed", "listed"]

MOST_PAIRS = 2**31 - 1
FIRST_CHUNKS = 64
"""How many the rows are dealt to while their number is unknown."""

_BYTES_PER_PAIR, _BYTES_PER_EVENT = 16, 56
_CHUNKS_PER_CORE, _BYTES_PER_SHUFFLED = 2, 1 << 24
_MOST_HELD = _BYTES_PER_PAIR * MOST_PAIRS


class TooManyRowsError(Error):
    pass


class _Cost(NamedTuple):
    """The memory that it takes to encode rows and lay them out."""

    selected: range
    bytes_per_value: float

    def of(self, batch: pa.RecordBatch) -> int:
        columns = map(batch.column, self.selected)
        values = sum(len(own.flatten() if pa.types.is_list(own.type) else own) for own in columns)
        return int(2 * batch.nbytes + self.bytes_per_value * values)


@dataclass
class _Tally:
    """Leaves out the rows that lack a key or a time, and counts them."""

    keys: range
    times: list[int]
    keyless: int = 0
    timeless: int = 0
    needs: Counter[int] = field(default_factory=Counter)
    """The cost of each chunk."""

    def complete(self, table: pa.Table) -> pa.Table:
        keyed = _without_nulls(table, self.keys)
        timed = _without_nulls(keyed, self.times)
        self.keyless += len(table) - len(keyed)
        self.timeless += len(keyed) - len(timed)
        return timed

    def deal(self, batches: Batches, ways: int, lot_size: float, cost: _Cost) -> Dealt:
        for turn, lot in enumerate(lots(batches, lot_size, cost.of)):
            for number, batch in _cut(self.complete(lot), self.keys, ways, 1, turn):
                self.needs[number] += cost.of(batch)
                yield number, batch


class Scan:
    """The partition columns, the keys, the selected columns and the inputs, in that order."""

    def __init__(
        self, source: Source, selected: list[str], inputs: list[str], shape: Shape, levels: float
    ) -> None:
        """Each selected value gives about `levels` items."""
        self.source, self.budget = source, Budget.of(source.context)
        grouping = [encodable(e.sql, e.type) for e in source.partitions + source.keys]
        self._sql = source.select([*grouping, *selected, *inputs])
        self._keys = range(len(source.partitions), len(grouping))
        own = range(len(grouping), len(grouping) + len(selected))
        self._tally = _Tally(self._keys, [own.stop] if shape == "timed" else [])
        self._cost = _Cost(
            own, levels * (_BYTES_PER_PAIR if shape == "plain" else _BYTES_PER_EVENT)
        )
        self.shape: Shape = shape
        self.chunk_count = FIRST_CHUNKS

    @property
    def timeless(self) -> int:
        return self._tally.timeless

    def read(self, *, may_stream: bool, coded: str = "baskets and items") -> pa.Table | Chunks:
        """The rows that have their keys and their time. A chunk holds whole baskets."""
        context = self.source.context
        remote = context.on_cluster(self._sql) if may_stream else None
        rows = self._spread(remote) if remote else self._read_here(may_stream=may_stream)
        context.engine.note(f"Number the {coded}.")
        self.source.note_keyless(self._tally.keyless)
        return rows

    def _read_here(self, *, may_stream: bool) -> pa.Table | Chunks:
        with self.source.context.stream(self._sql) as reader:
            most = min(self.budget.held, _MOST_HELD) if may_stream else self.budget.held
            held, fits = self._hold(reader, most)
            if fits:
                return self._tally.complete(pa.Table.from_batches(held, reader.schema))
            if not may_stream:
                hint = "Mine fewer rows with WHERE or USING SAMPLE, or raise memory_limit."
                raise TooManyRowsError(
                    "The rows do not fit in the memory limit.", self.source.span, hint
                )
            chunks = DiskChunks(self.source.context.engine)
            batches = chain((held.pop() for _ in range(len(held))), reader)
            chunks.add(self._tally.deal(batches, self.chunk_count, self.budget.chunk, self._cost))
            return self._small_enough(chunks, reader.schema)

    def _hold(self, batches: Batches, most: float) -> tuple[list[pa.RecordBatch], bool]:
        held, needed = [], 0.0
        for batch in batches:
            held.append(batch)
            needed += self._cost.of(batch)
            if needed > most:
                return held, False
        return held, True

    def _spread(self, rows: "ClusterRows") -> pa.Table | Chunks:
        self.budget = Budget.on_cluster(self.source.context, rows.cores, rows.memory)
        self.chunk_count = ways = _CHUNKS_PER_CORE * rows.cores
        lot_size = min(self.budget.chunk, ways * _BYTES_PER_SHUFFLED)
        chunks = rows.chunks().deal(partial(_deal, self._tally, ways, lot_size, self._cost))
        for own in chain.from_iterable(chunks.between(ways, ways + 1).map(_tallies)):
            self._tally.keyless += own["keyless"]
            self._tally.timeless += own["timeless"]
            self._tally.needs.update(dict(zip(own["numbers"], own["needs"], strict=True)))
        return self._small_enough(chunks.between(0, ways), rows.schema)

    def _small_enough(self, chunks: Chunks, schema: pa.Schema) -> pa.Table | Chunks:
        if not self._tally.needs:
            return pa.Table.from_batches([], schema)
        used, ways = self.chunk_count, int(max(self._tally.needs.values()) // self.budget.chunk) + 1
        if ways == 1:
            return chunks
        self.chunk_count *= ways
        smaller = chunks.deal(partial(_cut_again, self._keys, used, ways, self.budget, self._cost))
        chunks.close()
        for needed in smaller.map(partial(_measure, self._cost)):
            if needed > self.budget.most:
                hint = "Group by a key that gives smaller groups, or raise memory_limit."
                message = "The rows of one group do not fit in the memory limit."
                raise Error(message, self.source.span, hint)
        return smaller


def _deal(
    blank: _Tally, ways: int, lot_size: float, cost: _Cost, _: int, batches: Batches
) -> Dealt:
    """One more chunk takes the tallies."""
    own = _Tally(blank.keys, blank.times)
    yield from own.deal(batches, ways, lot_size, cost)
    counts = {"keyless": own.keyless, "timeless": own.timeless, "numbers": list(own.needs)}
    yield ways, pa.RecordBatch.from_pylist([{**counts, "needs": list(own.needs.values())}])


def _tallies(_: int, batches: Batches) -> list[dict[str, Any]]:
    return [row for batch in batches for row in batch.to_pylist()]


def _measure(cost: _Cost, _: int, batches: Batches) -> int:
    return sum(map(cost.of, batches))


def _without_nulls(table: pa.Table, columns: Iterable[int]) -> pa.Table:
    for column in columns:
        if table.column(column).null_count:
            table = table.filter(table.column(column).is_valid())
    return table


def _cut(rows: pa.Table, keys: range, ways: int, used: int, turn: int) -> Dealt:
    """By the part of the keys' hash that a cut into `used` chunks has not settled."""
    for batch in rows.combine_chunks().to_batches():
        places = np.arange(len(batch), dtype=np.uint32)
        if keys:
            numbers = hash_keys([batch.column(key) for key in keys], used, ways)
        else:
            numbers = (places + np.uint32(turn)) % np.uint32(ways)
        starts, order = Bags.of(numbers, places, ways)
        ordered = batch.take(arrays.to_arrow(order))
        for number in np.flatnonzero(np.diff(starts)).tolist():
            yield number, ordered[int(starts[number]) : int(starts[number + 1])]


def _cut_again(
    keys: range, used: int, ways: int, budget: Budget, cost: _Cost, number: int, batches: Batches
) -> Dealt:
    for turn, lot in enumerate(lots(batches, budget.chunk, cost.of)):
        for own, batch in _cut(lot, keys, ways, used, turn):
            yield number * ways + own, batch

"""Baskets and sequences that stay in chunks if they do not fit in the memory limit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches, Chunks
from dmql.errors import Error, Span
from dmql.kernels import memory
from dmql.kernels.codes import histogram
from dmql.planner import coding
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute
from dmql.planner.baskets import BasketData, Baskets, Reader, encode_items, singletons
from dmql.planner.budget import Budget
from dmql.planner.coding import Coder, Field, Lookup
from dmql.planner.encoding import encode_rows, sort_codes
from dmql.planner.events import EventData, Sequences
from dmql.planner.levelled import Members, Section
from dmql.planner.scan import MOST_PAIRS, Scan

BYTES_PER_PAIR, BYTES_PER_BASKET, BYTES_PER_EVENT = 20, 40, 80
"""What the searches need."""
_BYTES_PER_CHUNK = 400  # To know where it lies and what it holds.
_BYTES_PER_ITEM = 200  # Besides its text, in the tables that have an entry for each.


@dataclass(frozen=True)
class Streamed:
    """The baskets or sequences of one partition, as `coding` has them."""

    chunks: Chunks
    sizes: dict[int, tuple[int, int]]
    """By chunk: its baskets, and their items."""
    budget: Budget
    span: Span

    def __len__(self) -> int:
        return sum(baskets for baskets, _ in self.sizes.values())

    def with_chunks(self, chunks: Chunks) -> "Streamed":
        return replace(self, chunks=chunks, sizes=dict(chunks.map(_size)))

    def needs(self, bytes_per_item: int) -> list[int]:
        return [
            BYTES_PER_BASKET * own + bytes_per_item * items for own, items in self.sizes.values()
        ]

    def fits(self, bytes_per_item: int) -> bool:
        return sum(self.needs(bytes_per_item)) <= min(self.budget.held, self.budget.shard)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return chain.from_iterable(self.chunks.map(_listed))

    def item_counts(self, item_count: int) -> Array:
        """Repeats count."""
        return sum(self.chunks.map(partial(_count, item_count)), np.zeros(item_count, np.int64))


def _listed(_: int, batches: Batches) -> list[pa.RecordBatch]:
    return list(batches)


def _count(item_count: int, _: int, batches: Batches) -> Array:
    counts = (histogram(memory.joined([coding.items_in(own)]), item_count) for own in batches)
    return sum(counts, np.zeros(item_count, np.int64))


def _size(number: int, batches: Batches) -> tuple[int, tuple[int, int]]:
    baskets, items = np.sum([(len(own), len(coding.items_in(own))) for own in batches], axis=0)
    return number, (int(baskets), int(items))


class StreamingBaskets(BasketData):
    """Its parts may be `Streamed`. Then it has no inputs, and cannot describe its baskets."""

    may_stream = True
    has_label = False
    """If so, the label is read as the last of the partition columns."""
    streamed: list[Streamed] | None = None

    def _read_chunks(
        self, scan: Scan, chunks: Chunks, attributes: list[Attribute], readers: list[Reader]
    ) -> None:
        source, split = scan.source, len(scan.source.partitions)
        grouping = split + len(source.keys) + self.has_label
        parting = [*range(split), *[grouping - 1] * self.has_label]
        bounds = accumulate((len(r.columns) for r in readers), initial=grouping)
        fields = [
            Field(range(*own), reader.is_list)
            for own, reader in zip(pairwise(bounds), readers, strict=True)
        ]
        distinct = _survey(scan, chunks, fields + [Field(parting, False)] * bool(parting))
        self.partitions = distinct.pop() if parting else []
        if parting and (count := len(self.partitions[0])):
            if count * scan.chunk_count * _BYTES_PER_CHUNK > scan.budget.most:
                message = f"Beyond the memory limit, {count:,} partitions are too many."
                raise Error(message, source.span, "Mine some at a time, or raise memory_limit.")
            self.partitions = sort_codes(np.zeros(count, np.uint32), self.partitions)
        lookups = self._look_up(attributes, readers, fields, distinct)
        coder = Coder(
            scan.shape,
            self.partitions,
            parting,
            grouping if source.keys else 0,
            lookups,
            len(self.vocabulary),
            scan.chunk_count,
        )
        self._coded = coded = chunks.deal(partial(coding.encode_chunk, coder))
        chunks.close()
        self.streamed = []
        for partition, sizes in groupby(coded.map(_size), lambda own: own[0] // scan.chunk_count):
            own = coded.between(partition * scan.chunk_count, (partition + 1) * scan.chunk_count)
            self.streamed.append(Streamed(own, dict(sizes), scan.budget, source.span))
        self.size, self.inputs = sum(map(len, self.streamed)), {}
        self.streamed = self.streamed or [Streamed(coded, {}, scan.budget, source.span)]
        if max(map(len, self.streamed)) > MOST_PAIRS:
            hint = "Mine fewer rows with WHERE or USING SAMPLE."
            raise Error(f"There are over {MOST_PAIRS:,} groups to count.", source.span, hint)

    def _look_up(
        self,
        attributes: list[Attribute],
        readers: list[Reader],
        fields: list[Field],
        distinct: list[list[pa.Array]],
    ) -> list[Lookup]:
        """The distinct values give the same items as all rows would."""
        columns = [
            pa.chunked_array([singletons(column) if field.is_list and not index else column])
            for field, values in zip(fields, distinct, strict=True)
            for index, column in enumerate(values)
        ]
        self.vocabulary, sections = encode_items(attributes, readers, columns)
        bounds = pairwise(accumulate((reader.attribute_count for reader in readers), initial=0))
        return [
            Lookup(field, values, self._members(sections[slice(*own)], len(values[0])))
            for field, values, own in zip(fields, distinct, bounds, strict=True)
        ]

    def _members(self, sections: list[Section], size: int) -> Members:
        codes = np.concatenate([section.codes for section in sections])
        rows = np.concatenate([np.arange(size) if s.rows is None else s.rows for s in sections])
        order = np.argsort(rows, kind="stable")
        order = order[codes[order] < len(self.vocabulary)]
        return Members(pa.nulls(0), np.searchsorted(rows[order], np.arange(size + 1)), codes[order])

    def parts(self) -> Iterator[Any]:
        if self.streamed is None:
            yield from super().parts()
        for part in self.streamed or ():
            fits = part.fits(BYTES_PER_PAIR)
            yield Baskets(coding.bags_in(part.batches()).pairs(), None, None) if fits else part


def _survey(scan: Scan, chunks: Chunks, fields: list[Field]) -> list[list[pa.Array]]:
    """Each field's distinct rows."""
    known: list[list[pa.Array]] = []
    for found in chunks.map(partial(coding.distinct_values, fields)):
        known = [
            encode_rows([pa.chunked_array(pair) for pair in zip(old, new, strict=True)])[1]
            for old, new in zip(known or found, found, strict=True)
        ]
        columns = list(chain.from_iterable(known))
        if sum(4 * own.nbytes + _BYTES_PER_ITEM * len(own) for own in columns) > scan.budget.most:
            hint = "Leave out attributes that are keys, or raise memory_limit."
            message = "The distinct items do not fit in the memory limit."
            raise Error(message, scan.source.span, hint)
    return known


class StreamingEvents(EventData):
    """Its parts may be `Streamed`. Then it has no ticks."""

    reader = StreamingBaskets
    baskets: StreamingBaskets

    def _keep_times(self) -> None:
        if self.baskets.streamed is None:
            super()._keep_times()

    def parts(self) -> Iterator[Any]:
        if self.baskets.streamed is None:
            yield from super().parts()
        for part in self.baskets.streamed or ():
            fits = part.fits(BYTES_PER_EVENT)
            yield Sequences(coding.timeline_in(part.batches()), None) if fits else part

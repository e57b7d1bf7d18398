"""Turns a chunk of a source's rows into baskets or sequences of item codes, wherever it lies."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches, Dealt
from dmql.kernels import memory
from dmql.kernels.bags import Bags
from dmql.kernels.codes import rename
from dmql.kernels.layout import Pairs
from dmql.kernels.timeline import Timeline, arrange
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.baskets import split_lists
from dmql.planner.clock import ticks_of
from dmql.planner.encoding import encode_rows, inverse, places_in
from dmql.planner.events import places_in_lists, tie_ranks
from dmql.planner.levelled import Members, flattened
from dmql.planner.scan import Shape


class Field(NamedTuple):
    """Columns that give items, or a partition, together. The first may be a list."""

    columns: Sequence[int]
    is_list: bool

    def values(self, columns: list[pa.ChunkedArray]) -> tuple[list[pa.ChunkedArray], Array | None]:
        own = [columns[index] for index in self.columns]
        return flattened(own) if self.is_list else (own, None)


def distinct_values(fields: list[Field], _: int, batches: Batches) -> list[list[pa.Array]]:
    columns = pa.Table.from_batches(batches).columns
    return [encode_rows(field.values(columns)[0])[1] for field in fields]


class Lookup(NamedTuple):
    field: Field
    distinct: list[pa.Array]
    items: Members
    """Those of each distinct row."""

    def codes(self, columns: list[pa.ChunkedArray], null: int) -> tuple[Array, Array | None]:
        """Items or `null`, and each one's row, unless that is its own place."""
        values, rows = self.field.values(columns)
        places, sizes = places_in(self.distinct, values), np.diff(self.items.starts)
        if sizes.max(initial=0) > 1:
            codes, own = self.items.expand(places)
            return codes, own if rows is None else rows[own]
        only = np.full(len(sizes), null, np.uint32)
        only[sizes > 0] = self.items.codes
        rename(places, only)
        return places, rows


class Coder(NamedTuple):
    shape: Shape
    partitions: list[pa.Array]
    parting: list[int]
    """The columns that give those."""
    key_count: int
    """So many columns tell the baskets apart, or else none if each row is one."""
    lookups: list[Lookup]
    item_count: int
    chunk_count: int


def encode_chunk(coder: Coder, number: int, batches: Batches) -> Dealt:
    """Each partition's chunks are numbered after those of the one before."""
    columns = pa.Table.from_batches(batches).columns
    if not (size := len(columns[0])):
        return
    if coder.key_count:
        baskets, keys = encode_rows(columns[: coder.key_count])
        size, grouping = len(keys[0]), [pa.chunked_array([keys[at]]) for at in coder.parting]
    else:
        baskets, grouping = np.arange(size, dtype=np.uint32), [columns[at] for at in coder.parting]
    partitions, firsts = np.zeros(1, np.int64), np.zeros(1, np.int64)
    if grouping:
        partition_of = places_in(coder.partitions, grouping)
        order = np.argsort(partition_of, kind="stable")
        rename(baskets, inverse(order))
        partitions, firsts = np.unique(partition_of[order], return_index=True)
    whole = _arranged(coder, columns, baskets, size)
    for partition, own in zip(
        partitions.tolist(), np.split(np.arange(size), firsts[1:]), strict=True
    ):
        yield partition * coder.chunk_count + number, whole[int(own[0]) : int(own[-1]) + 1]


def _arranged(
    coder: Coder, columns: list[pa.ChunkedArray], baskets: Array, size: int
) -> pa.RecordBatch:
    first, stop = coder.lookups[0].field.columns[0], coder.lookups[-1].field.columns[-1] + 1
    inputs = columns[stop:]
    if coder.shape == "listed":
        own = columns[first:stop]
        baskets = baskets[split_lists(own)]
        columns[first:stop] = own
    found = [lookup.codes(columns, coder.item_count) for lookup in coder.lookups]
    items = memory.joined([codes for codes, _ in found])
    if coder.shape == "plain":
        owners = memory.joined([baskets if rows is None else baskets[rows] for _, rows in found])
        return bags_batch(Bags.of(owners, items, size, coder.item_count))
    is_item = items < coder.item_count
    every = np.arange(len(baskets), dtype=np.uint32)
    rows = memory.joined([every if rows is None else rows for _, rows in found])[is_item]
    if coder.shape == "listed":
        times, ties = places_in_lists(len(baskets), *inputs), []
    else:
        times, ties = ticks_of(inputs[0]), inputs[1:]
    pairs = Pairs(baskets[rows], items[is_item], size)
    timeline = arrange(pairs, times[rows], [tie_ranks(tie)[rows] for tie in ties])
    elements = _lists(timeline.starts, _lists(timeline.firsts, arrays.to_arrow(timeline.items)))
    moments = _lists(timeline.starts, arrays.to_arrow(timeline.times))
    return pa.RecordBatch.from_arrays([elements, moments], ["elements", "times"])


def _lists(starts: Array, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(arrays.to_arrow(starts.view(np.int32)), values)


def _unlisted(lists: Iterable[pa.Array]) -> tuple[Array, list[pa.Array]]:
    """The starts of lists that are put end to end, and their values."""
    starts, values = [np.zeros(1, np.uint32)], []
    for own in filter(len, lists):
        offsets = arrays.view(own, np.uint32, extra=1)
        starts.append(offsets[1:] - offsets[0] + starts[-1][-1])
        values.append(own.flatten())
    return memory.joined(starts), values


def _numbers(values: list[pa.Array], dtype: type) -> Array:
    return arrays.joined(pa.chunked_array(values, pa.from_numpy_dtype(dtype)), dtype)


def bags_batch(bags: Bags) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(
        [_lists(bags.starts, arrays.to_arrow(bags.members))], ["items"]
    )


def bags_in(batches: Iterable[pa.RecordBatch]) -> Bags:
    starts, items = _unlisted(batch.column(0) for batch in batches)
    return Bags(starts, _numbers(items, np.uint32))


def timeline_in(batches: Iterable[pa.RecordBatch]) -> Timeline:
    held = list(batches)
    starts, elements = _unlisted(batch.column(0) for batch in held)
    firsts, items = _unlisted(elements)
    times = [batch.column(1).flatten() for batch in held]
    return Timeline(starts, firsts, _numbers(items, np.uint32), _numbers(times, np.int64))


def items_in(batch: pa.RecordBatch) -> Array:
    """Of baskets or of sequences."""
    values = batch.column(0)
    while pa.types.is_list(values.type):
        values = values.flatten()
    return arrays.view(values, np.uint32)

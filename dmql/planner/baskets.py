"""Reads a source as baskets: a group of rows each, or without GROUP BY a single row."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Chunks
from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.layout import Pairs
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute
from dmql.planner.encoding import (
    encode,
    encode_rows,
    encode_sorted,
    group_rows,
    inverse,
    sort_codes,
)
from dmql.planner.levelled import LevelReader, Section, flattened, unnested
from dmql.planner.scan import MOST_PAIRS as MOST_PAIRS
from dmql.planner.scan import Scan, Shape
from dmql.planner.source import Source
from dmql.planner.vocabulary import Vocabulary


@dataclass(frozen=True)
class Baskets:
    """The baskets of one partition."""

    pairs: Pairs
    rows: Array | None
    """Each pair's row of the inputs, unless that is its own place."""
    numbers: Array | None
    """Each basket's number among all partitions', if there are partitions."""

    def __len__(self) -> int:
        return self.pairs.basket_count


class BasketData:
    unit = "baskets"
    may_stream = False
    """Otherwise rows beyond the memory limit are refused."""

    def __init__(
        self,
        source: Source,
        attributes: list[Attribute],
        inputs: dict[str, str],
        label: str | None = None,
        shape: Shape = "plain",
    ) -> None:
        """`inputs` are further columns to keep, as SQL by name. A `label` splits groups too.

        When `timed`, rows whose first input is NULL are left out, and no GROUP BY means one group.
        When `listed`, each element of the first attribute is a row of its own.
        """
        self.view: dict[str, Any] = {}
        readers = self._readers(attributes)
        selected = [sql for reader in readers for sql in reader.columns]
        levels = len(attributes) / len(selected)
        scan = Scan(
            source, [label, *selected] if label else selected, [*inputs.values()], shape, levels
        )
        rows = scan.read(may_stream=self.may_stream)
        self.timeless = scan.timeless
        if not isinstance(rows, pa.Table):
            self._read_chunks(scan, rows, attributes, readers)
            return
        columns = rows.columns
        del rows
        if len(columns[0]) * len(attributes) > MOST_PAIRS:
            raise _too_large(source)
        self.inputs = {name: columns.pop(-len(inputs) + at) for at, name in enumerate(inputs)}
        baskets = self._group(source, columns, has_label=bool(label), is_whole=shape == "timed")
        if shape == "listed":
            baskets = baskets[split_lists(columns)]
        self.row_count = len(baskets)
        self.vocabulary, sections = encode_items(attributes, readers, columns)
        if sum(len(section.codes) for section in sections) > MOST_PAIRS:
            raise _too_large(source)
        owners = [baskets if rows is None else baskets[rows] for _, _, rows in sections]
        self._pairs = Pairs(_joined(owners), _joined([s.codes for s in sections]), self.size)
        self._needs_rows, self._rows = bool(inputs) or shape != "plain", None
        if self._needs_rows and (sections[1:] or sections[0].rows is not None):
            every = np.arange(len(baskets), dtype=np.uint32)
            self._rows = _joined(
                [every if s.rows is None else s.rows.astype(np.uint32) for s in sections]
            )
        memory.release_after(len(baskets))

    def _readers(self, attributes: list[Attribute]) -> list["Reader"]:
        return readers_of(attributes)

    def _read_chunks(
        self, scan: Scan, chunks: Chunks, attributes: list[Attribute], readers: list["Reader"]
    ) -> None:
        raise NotImplementedError

    def _group(
        self, source: Source, columns: list[pa.ChunkedArray], *, has_label: bool, is_whole: bool
    ) -> Array:
        """Each row's basket. Takes the partition columns, the keys and the label off `columns`."""
        split = len(source.partitions)
        grouping = [columns.pop(0) for _ in range(split + len(source.keys) + has_label)]
        self._keys: list[pa.Array] = []
        if source.keys or (is_whole and grouping):
            baskets, values = encode_rows(grouping)
            self.size, self._keys = len(values[0]), values[split : split + len(source.keys)]
            grouping = [pa.chunked_array([column]) for column in values]
        elif is_whole:
            baskets, self.size = np.zeros(len(columns[0]), np.uint32), min(len(columns[0]), 1)
        else:
            baskets, self.size = np.arange(len(columns[0]), dtype=np.uint32), len(columns[0])
        if has_label:
            self.labels, [self.label_values] = encode_sorted(grouping[-1:])
        self.partitions: list[pa.Array] = []
        """The values of each partition column, in ascending order."""
        if split:
            self._partition_of, self.partitions = encode_sorted(grouping[:split])
        return baskets

    def parts(self) -> Iterator[Baskets]:
        """One for each partition; or just one, perhaps empty, when there are no partitions."""
        if not self.partitions or not self._pairs.basket_count:
            yield Baskets(self._pairs, self._rows, None)
            return
        count = len(self.partitions[0])
        members = group_rows(self._partition_of, count)
        places = inverse(np.concatenate(members))
        first = 0
        for numbers, own in zip(
            members, group_rows(self._partition_of[self._pairs.baskets], count), strict=True
        ):
            baskets = places[self._pairs.baskets[own]] - np.uint32(first)
            rows = (own if self._rows is None else self._rows[own]) if self._needs_rows else None
            yield Baskets(Pairs(baskets, self._pairs.items[own], len(numbers)), rows, numbers)
            first += len(numbers)

    def describe_baskets(self) -> list[pa.Array]:
        """By basket: its partition columns, then its keys or else its row number."""
        numbers = np.arange(1, self._pairs.basket_count + 1)
        partitions = [
            column.take(arrays.to_arrow(self._partition_of)) for column in self.partitions
        ]
        return partitions + (self._keys or [arrays.to_arrow(numbers)])

    def sorted_keys(self, source: Source) -> tuple[list[str], list[pa.Array], Array]:
        """The names of those, their values in ascending order, and each basket's place there."""
        names = [own.name for own in source.partitions + source.keys] + ["row"] * (not source.keys)
        places, keys = np.arange(self.size, dtype=np.uint32), self.describe_baskets()
        return names, sort_codes(places, keys), places

    def saved(self) -> dict[str, Any]:
        return {
            "attributes": [attribute.saved() for attribute in self.vocabulary.attributes],
            "view": self.view,
        }


class _PlainReader:
    attribute_count = 1

    def __init__(self, attribute: Attribute) -> None:
        self.is_list = attribute.is_list
        self.columns = [attribute.values_sql()]

    def sections(self, columns: list[pa.ChunkedArray]) -> Iterator[Section]:
        column, rows = unnested(columns.pop()) if self.is_list else (columns.pop(), None)
        codes, values = encode(column)
        yield Section(values, codes, rows)

    def ancestry(self, firsts: list[int]) -> Iterator[Array]:
        yield from ()


class Reader(Protocol):
    """Turns some columns into the items of one or more attributes."""

    attribute_count: int
    is_list: bool
    columns: list[str]

    def sections(self, columns: list[pa.ChunkedArray]) -> Iterator[Section]: ...

    def ancestry(self, firsts: list[int]) -> Iterator[Array]: ...


def readers_of(attributes: list[Attribute]) -> list[Reader]:
    readers: list[Reader] = []
    for ladder, group in groupby(
        attributes, lambda a: a.expression.step and a.expression.step.ladder
    ):
        own = list(group)
        readers += [LevelReader(own)] if ladder else map(_PlainReader, own)
    return readers


def singletons(values: pa.Array) -> pa.Array:
    offsets = arrays.to_arrow(np.arange(len(values) + 1, dtype=np.int32))
    return pa.ListArray.from_arrays(offsets, values)


def split_lists(columns: list[pa.ChunkedArray]) -> Array:
    """Makes each element of the first column a list of its own. Returns each one's old row."""
    columns[:], rows = flattened(columns)
    columns[0] = pa.chunked_array([singletons(arrays.whole(columns[0]))])
    return rows


def _too_large(source: Source) -> Error:
    hint = "Mine fewer rows with WHERE or USING SAMPLE, or fewer attributes."
    return Error(f"The baskets hold over {MOST_PAIRS:,} items in all.", source.span, hint)


def encode_items(
    attributes: list[Attribute],
    readers: list[Reader],
    columns: list[pa.ChunkedArray],
) -> tuple[Vocabulary, list[Section]]:
    """Each attribute's items, with codes that run on from one to the next. Uses `columns` up."""
    sections, ancestry, size = [], [np.zeros((0, 2), np.int64)], 0
    for reader in readers:
        firsts = []
        for values, codes, rows in reader.sections([columns.pop(0) for _ in reader.columns]):
            # Among several attributes, NULL's code would be the next one's first.
            if len(attributes) > 1 and codes.max(initial=0) == len(values):
                present = np.flatnonzero(codes < len(values))
                codes, rows = codes[present], present if rows is None else rows[present]
            if size:
                codes += size
            firsts.append(size)
            size += len(values)
            sections.append(Section(values, codes, rows))
        ancestry += reader.ancestry(firsts)
    distinct = [section.values for section in sections]
    return Vocabulary.of(attributes, distinct, np.concatenate(ancestry)), sections


def _joined(parts: list[Array]) -> Array:
    return memory.joined(parts) if parts[1:] else parts[0]


def holding(source: Source, attributes: list[Attribute], items: str) -> str:
    """The condition that a row's basket holds all of a SQL list of items."""
    own = f"list_concat({', '.join(attribute.items_sql() for attribute in attributes)})"
    if not source.keys:
        return f"list_has_all({own}, {items})"
    has_all = f"list_has_all(flatten(list({own})), {items})"
    return source.in_groups(has_all, f"list_has_any({own}, {items})")

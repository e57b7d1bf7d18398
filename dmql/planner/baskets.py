"""Reads a source as baskets: a group of rows each, or without GROUP BY a single row."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.layout import Pairs
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute
from dmql.planner.encoding import encodable, encode, encode_rows, group_rows, inverse, sort_codes
from dmql.planner.levelled import LevelReader, Section, unnested
from dmql.planner.source import Source
from dmql.planner.vocabulary import Vocabulary

MOST_PAIRS = 2**31 - 1


@dataclass(frozen=True)
class Baskets:
    """The baskets of one partition."""

    pairs: Pairs
    rows: Array | None
    """Each pair's source row, if there are inputs to aggregate."""
    numbers: Array | None
    """Each basket's number among all partitions', if there are partitions."""

    def __len__(self) -> int:
        return self.pairs.basket_count


class BasketData:
    unit = "baskets"

    def __init__(self, source: Source, attributes: list[Attribute], inputs: dict[str, str]) -> None:
        """`inputs` are further columns to keep, as SQL by name."""
        self.view: dict[str, Any] = {}
        readers = _readers(attributes)
        columns = _fetch(source, [c for reader in readers for c in reader.columns], inputs)
        if len(columns[0]) * len(attributes) > MOST_PAIRS:
            raise _too_large(source)
        self.inputs = {name: columns.pop() for name in reversed(inputs)}
        split = len(source.partitions)
        grouping = [columns.pop(0) for _ in range(split + len(source.keys))]
        self._keys: list[pa.Array] = []
        if source.keys:
            baskets, values = encode_rows(grouping)
            basket_count, self._keys = len(values[0]), values[split:]
            grouping = [pa.chunked_array([column]) for column in values[:split]]
        else:
            basket_count = len(columns[0])
            baskets = np.arange(basket_count, dtype=np.uint32)
        self.partitions: list[pa.Array] = []
        """The values of each partition column, in ascending order."""
        if split:
            self._partition_of, values = encode_rows(grouping)
            self.partitions = sort_codes(self._partition_of, values)
        self.vocabulary, sections = _encode_items(attributes, readers, columns)
        if sum(len(section.codes) for section in sections) > MOST_PAIRS:
            raise _too_large(source)
        owners = [baskets if rows is None else baskets[rows] for _, _, rows in sections]
        self._pairs = Pairs(_joined(owners), _joined([s.codes for s in sections]), basket_count)
        self.size, self._rows = basket_count, None
        if inputs:
            self._rows = _joined(
                [np.arange(len(baskets)) if s.rows is None else s.rows for s in sections]
            )
        memory.release_after(len(baskets))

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
            rows = None if self._rows is None else self._rows[own]
            yield Baskets(Pairs(baskets, self._pairs.items[own], len(numbers)), rows, numbers)
            first += len(numbers)

    def describe_baskets(self) -> list[pa.Array]:
        """By basket: its partition columns, then its keys or else its row number."""
        numbers = np.arange(1, self._pairs.basket_count + 1)
        partitions = [
            column.take(arrays.to_arrow(self._partition_of)) for column in self.partitions
        ]
        return partitions + (self._keys or [arrays.to_arrow(numbers)])

    def saved(self) -> dict[str, Any]:
        return {
            "attributes": [attribute.saved() for attribute in self.vocabulary.attributes],
            "view": self.view,
        }


class _PlainReader:
    def __init__(self, attribute: Attribute) -> None:
        self._is_list = attribute.is_list
        self.columns = [attribute.values_sql()]

    def sections(self, columns: list[pa.ChunkedArray]) -> Iterator[Section]:
        column, rows = unnested(columns.pop()) if self._is_list else (columns.pop(), None)
        codes, values = encode(column)
        yield Section(values, codes, rows)

    def ancestry(self, firsts: list[int]) -> Iterator[Array]:
        yield from ()


def _readers(attributes: list[Attribute]) -> list[_PlainReader | LevelReader]:
    readers: list[_PlainReader | LevelReader] = []
    for ladder, group in groupby(
        attributes, lambda a: a.expression.step and a.expression.step.ladder
    ):
        own = list(group)
        readers += [LevelReader(own)] if ladder else map(_PlainReader, own)
    return readers


def _fetch(source: Source, attributes: list[str], inputs: dict[str, str]) -> list[pa.ChunkedArray]:
    """The partition columns, the keys, the attributes and the inputs."""
    grouping = [encodable(e.sql, e.type) for e in source.partitions + source.keys]
    selected = [*grouping, *attributes, *inputs.values()]
    table = source.context.read(source.select(selected))
    source.context.engine.note("Number the baskets and items.")
    total = len(table)
    for key in range(len(source.partitions), len(grouping)):
        if table.column(key).null_count:
            table = table.filter(table.column(key).is_valid())
    source.note_keyless(total - len(table))
    return list(table.columns)


def _too_large(source: Source) -> Error:
    hint = "Mine fewer rows with WHERE or USING SAMPLE, or fewer attributes."
    return Error(f"The baskets hold over {MOST_PAIRS:,} items in all.", source.span, hint)


def _encode_items(
    attributes: list[Attribute],
    readers: list[_PlainReader | LevelReader],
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

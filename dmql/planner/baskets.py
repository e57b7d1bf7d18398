"""Reads a source as baskets: a group of rows each, or without GROUP BY a single row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.layout import Pairs
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute
from dmql.planner.context import counted
from dmql.planner.encoding import encodable, encode, encode_rows, group_rows, inverse, sort_codes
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
        columns = _fetch(source, attributes, inputs)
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
        self.vocabulary, items, rows = _encode_items(attributes, columns)
        self._pairs = Pairs(baskets if rows is None else baskets[rows], items, basket_count)
        self._rows = None if not inputs else np.arange(len(items)) if rows is None else rows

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
        return {"attributes": [attribute.saved() for attribute in self.vocabulary.attributes]}


def _fetch(
    source: Source, attributes: list[Attribute], inputs: dict[str, str]
) -> list[pa.ChunkedArray]:
    """The partition columns, the keys, the attributes and the inputs."""
    grouping = [encodable(e.sql, e.type) for e in source.partitions + source.keys]
    selected = [*grouping, *(attribute.values_sql() for attribute in attributes), *inputs.values()]
    table = source.context.read(source.select(selected))
    source.context.engine.note("Number the baskets and items.")
    total = len(table)
    for key in range(len(source.partitions), len(grouping)):
        if table.column(key).null_count:
            table = table.filter(table.column(key).is_valid())
    if len(table) < total:
        names = " or ".join(key.name for key in source.keys)
        source.context.notices.append(
            f"Left out {counted(total - len(table), 'row')} with a NULL {names}."
        )
    if len(table) * len(attributes) > MOST_PAIRS:
        raise _too_large(source)
    return list(table.columns)


def _too_large(source: Source) -> Error:
    hint = "Mine fewer rows with WHERE or USING SAMPLE, or fewer attributes."
    return Error(f"The baskets hold over {MOST_PAIRS:,} items in all.", source.span, hint)


def _encode_items(
    attributes: list[Attribute], columns: list[pa.ChunkedArray]
) -> tuple[Vocabulary, Array, Array | None]:
    """Each pair's item, and its row unless each row gives one pair. Uses `columns` up."""
    row_numbers = np.arange(
        len(columns[0]) * (len(columns) > 1 or attributes[0].is_list), dtype=np.uint32
    )
    values: list[pa.Array] = []
    items, rows = [], []
    for attribute in attributes:
        column, own_rows = columns.pop(0), row_numbers
        if attribute.is_list:
            lengths = pc.list_value_length(column)
            present = arrays.to_flags(lengths.is_valid())
            own_rows = np.repeat(row_numbers[present], arrays.to_numpy(lengths.drop_null()))
            column = pc.list_flatten(column)
        codes, distinct = encode(column)
        if len(attributes) > 1:
            if column.null_count:
                own_rows, codes = own_rows[codes < len(distinct)], codes[codes < len(distinct)]
            codes += sum(len(earlier) for earlier in values)
        values.append(distinct)
        items.append(codes)
        rows.append(own_rows)
    vocabulary = Vocabulary.of(attributes, values)
    if len(attributes) > 1:
        return vocabulary, memory.joined(items), memory.joined(rows)
    return vocabulary, items[0], rows[0] if attributes[0].is_list else None


def holding(source: Source, attributes: list[Attribute], items: str) -> str:
    """The condition that a row's basket holds all of a SQL list of items."""
    own = f"list_concat({', '.join(attribute.items_sql() for attribute in attributes)})"
    if not source.keys:
        return f"list_has_all({own}, {items})"
    has_all = f"list_has_all(flatten(list({own})), {items})"
    return source.in_groups(has_all, f"list_has_any({own}, {items})")

"""Sorts rows into the partitions that PARTITION BY makes."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode_rows, encode_sorted, group_rows

Rows = TypeVar("Rows")


class Partitioning:
    def __init__(self, columns: list[pa.ChunkedArray]) -> None:
        """With no columns, or no rows, there is just one part."""
        self.values: list[pa.Array] = []
        """For each column, its value in each partition. Partitions ascend."""
        self._numbers = np.zeros(0, np.uint32)
        if columns:
            self._numbers, self.values = encode_sorted(columns)

    def split(self, whole: Rows, take: Callable[[Array], Rows]) -> Iterator[Rows]:
        """`take` gives some rows of the whole, from their places."""
        if not len(self._numbers):
            return iter([whole])
        return map(take, group_rows(self._numbers, len(self.values[0])))

    def split_table(self, table: pa.Table) -> Iterator[pa.Table]:
        # Each take would otherwise join the chunks anew.
        whole = table.combine_chunks() if self.values else table
        return self.split(whole, lambda rows: whole.take(arrays.to_arrow(rows)))


def rows_by_partition(stored: pa.Table, partitions: list[pa.Array]) -> list[Array]:
    """Each part's own rows of a result, whose partition columns are `stored`."""
    if not partitions:
        return [np.arange(len(stored))]
    codes, values = encode_rows(stored.columns)
    rows = dict(zip(_as_tuples(values), group_rows(codes, len(values[0])), strict=True))
    return [rows.get(key, np.zeros(0, np.int64)) for key in _as_tuples(partitions) or [()]]


def _as_tuples(columns: list[pa.Array]) -> list[tuple[object, ...]]:
    """Numbers compare by value, and all else as text."""
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    own = (c if any(test(c.type) for test in numeric) else c.cast(pa.string()) for c in columns)
    return list(zip(*(column.to_pylist() for column in own), strict=True))

"""Sorts rows into the partitions that PARTITION BY makes."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode_sorted, group_rows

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

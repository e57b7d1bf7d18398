"""A column as its distinct values and their counts, from which all its statistics follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode


@dataclass(frozen=True)
class Numbers:
    """The finite values, ascending."""

    values: Array
    counts: Array

    @staticmethod
    def of(column: pa.ChunkedArray, weights: Array | None) -> "Numbers":
        if weights is not None:
            weights = weights[arrays.to_flags(column.is_valid())]
        letter = "u" if pa.types.is_unsigned_integer(column.type) else "i"
        letter = "f" if pa.types.is_floating(column.type) else letter
        dtype = np.dtype(f"{letter}{column.type.byte_width}").type
        values = arrays.joined(column.drop_null() if column.null_count else column, dtype)
        if values.itemsize < 4:  # NumPy's vectorized sort takes none of these on most machines.
            values = values.astype(np.int32)
        if weights is None:
            values.sort()
        else:
            order = values.argsort()
            values, weights = values[order], weights[order]
        finite = slice(None)
        if letter == "f":  # NaN sorts last.
            low, high = values.dtype.type(-np.inf), values.dtype.type(np.inf)
            finite = slice(values.searchsorted(low, "right"), values.searchsorted(high))
        values = values[finite]
        is_edge = np.ones(len(values) + 1, np.bool_)
        np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        counts = np.diff(edges) if weights is None else np.add.reduceat(weights[finite], edges[:-1])
        return Numbers(values if len(counts) == len(values) else values[edges[:-1]], counts)

    @cached_property
    def _ends(self) -> Array:
        return np.cumsum(self.counts)

    @property
    def size(self) -> int:
        return int(self._ends[-1]) if len(self.counts) else 0

    @cached_property
    def floats(self) -> Array:
        return self.values.astype(np.float64, copy=False)

    def quantile(self, share: float) -> float:
        """Linear between the two nearest ranks: type 7 of Hyndman and Fan."""
        rank, fraction = divmod((self.size - 1) * share, 1)
        ranks = [int(rank), int(rank) + bool(fraction)]
        low, high = self.floats[self._ends.searchsorted(ranks, "right")].tolist()
        return low if low == high else low * (1 - fraction) + high * fraction

    def below(self, places: Array | list[int]) -> Array:
        """How many rows come before each of these places among the values."""
        return np.where(np.equal(places, 0), 0, self._ends[np.subtract(places, 1)])

    def commonest(self, most: int) -> list[tuple[int | float, int]]:
        places = _at_least_as_common(self.counts, most)
        chosen = places[np.argsort(-self.counts[places], kind="stable")[:most]]
        values = self.values[chosen] + 0  # Adding makes a negative zero plain.
        if values.dtype == np.float32:  # 0.1 is the shortest text that reads back as that FLOAT.
            values = values.astype(str).astype(np.float64)
        return list(zip(values.tolist(), self.counts[chosen].tolist(), strict=True))


@dataclass(frozen=True)
class Labels:
    """Values that are only told apart, in no order."""

    values: pa.Array
    counts: Array

    @staticmethod
    def of(column: pa.ChunkedArray, weights: Array | None) -> "Labels":
        codes, values = encode(column)
        counts = np.bincount(codes, weights, len(values))[: len(values)]
        return Labels(values, counts.astype(np.int64, copy=False))

    @cached_property
    def size(self) -> int:
        return int(self.counts.sum())

    def commonest(self, most: int) -> list[tuple[str, int]]:
        """Among equals, the least come first."""
        if not len(self.counts):
            return []
        places = _at_least_as_common(self.counts, most)
        table = arrays.table_of(
            {
                "value": self.values.take(arrays.to_arrow(places)),
                "count": arrays.to_arrow(self.counts[places]),
            }
        )
        order = [("count", "descending"), ("value", "ascending")]
        table = table.take(pc.select_k_unstable(table, most, order))
        texts = table["value"].cast(pa.string()).to_pylist()
        return list(zip(texts, table["count"].to_pylist(), strict=True))


def _at_least_as_common(counts: Array, rank: int) -> Array:
    """The places of the counts that reach the one of that rank."""
    if len(counts) <= rank:
        return np.arange(len(counts))
    repeated = counts[counts > 1]
    least = np.partition(repeated, -rank)[-rank] if len(repeated) >= rank else 1
    return np.flatnonzero(counts >= least)

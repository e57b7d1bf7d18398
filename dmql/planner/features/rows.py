"""Features' values as one array, and how they get there from Arrow."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels import memory
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode, inverse
from dmql.planner.features.feature import Feature

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""An odd multiplier that scatters bits well."""


@dataclass(frozen=True)
class Rows:
    features: list[Feature]
    values: Array
    """By feature and then row, as contiguous float64. NULL, NaN and infinity are all NaN.

    A category is its place in the feature's `categories`, or their number if it is a new one.
    """

    def __len__(self) -> int:
        return self.values.shape[1]

    def take(self, rows: Array) -> "Rows":
        return Rows(self.features, self.values.take(rows, axis=1))

    def fixed_order(self, target: Array) -> Array:
        """An order that follows the values alone, however the rows came."""
        keys = np.zeros(len(self), np.uint64)
        for values in (target.astype(np.float64), *self.values):
            keys = (keys ^ values.view(np.uint64)) * _GOLDEN
            keys ^= keys >> 32
        return np.argsort(keys)

    def between(self, rows: slice) -> "Rows":
        return Rows(self.features, np.ascontiguousarray(self.values[:, rows]))

    def split(self, count: int) -> tuple["Rows", "Rows"]:
        """The first features, and the rest."""
        first, rest = self.features[:count], self.features[count:]
        return Rows(first, self.values[:count]), Rows(rest, self.values[count:])

    def codes(self, feature: int) -> Array:
        """A feature's categories as whole numbers. After the code for new ones comes NULL's."""
        null = len(self.features[feature].categories) + 1
        return np.fmin(self.values[feature], null).astype(np.int32)


def learn_rows(features: Sequence[Feature], table: pa.Table) -> Rows:
    """From a column for each feature. The features come back with the categories found there."""
    values = memory.empty((len(features), len(table)), np.float64)

    def fill(index: int) -> Feature:
        feature, column = features[index], table.column(index)
        if not feature.is_category:
            _fill_numbers(column, values[index])
            return feature
        codes, distinct = encode(column)
        order = category_order(feature, distinct)
        places = np.append(inverse(order), np.nan)
        places.take(codes, out=values[index], mode="clip")
        texts = distinct.take(arrays.to_arrow(order)).cast(pa.string())
        return replace(feature, categories=texts.to_pylist())

    return Rows(parallel_map(fill, range(len(features))), values)


def category_order(feature: Feature, distinct: pa.Array) -> Array:
    if feature.bins:
        labels = feature.bins.labels
        return np.argsort([labels.index(label) for label in distinct.to_pylist()]).astype(np.int64)
    is_fraction = (
        feature.type.startswith(("FLOAT", "DOUBLE", "DECIMAL")) and "[" not in feature.type
    )
    return arrays.to_numpy(
        pc.sort_indices(distinct.cast(pa.float64()) if is_fraction else distinct)
    )


class Decoder:
    """Reads further rows by the categories that the features already have."""

    def __init__(self, features: list[Feature], unused: Container[int] = ()) -> None:
        """The lines of unused features are left as they happen to be."""
        self._features, self._unused = features, unused
        self._categories = [arrays.strings(feature.categories) for feature in features]

    def rows(self, table: pa.Table) -> Rows:
        values = memory.empty((len(self._features), len(table)), np.float64)
        for index, (feature, known) in enumerate(
            zip(self._features, self._categories, strict=True)
        ):
            if index in self._unused:
                continue
            column, out = table.column(index), values[index]
            if not feature.is_category:
                _fill_numbers(column, out)
                continue
            places = pc.index_in(column, known.cast(column.type))
            _fill_numbers(places, out)
            if places.null_count > column.null_count:
                out[np.isnan(out) & arrays.to_flags(column.is_valid())] = len(known)
        return Rows(self._features, values)


def _fill_numbers(column: pa.ChunkedArray, out: Array) -> None:
    is_float = pa.types.is_floating(column.type)
    letter = "f" if is_float else "u" if pa.types.is_unsigned_integer(column.type) else "i"
    start = 0
    for chunk in column.chunks:
        own = out[start : start + len(chunk)]
        own[:] = arrays.view(chunk, f"{letter}{column.type.byte_width}")
        if chunk.null_count:
            own[arrays.to_flags(chunk.is_null())] = np.nan
        if is_float and (infinite := np.isinf(own)).any():
            own[infinite] = np.nan
        start += len(chunk)

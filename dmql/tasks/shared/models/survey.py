"""The first pass over rows on a cluster: their number, their categories and their extent."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches, Chunks
from dmql.errors import Error
from dmql.kernels.matrix import extent
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Decoder, learn_rows
from dmql.tasks.shared.models.data import FeatureData, Part
from dmql.tasks.shared.models.spread import SpreadRows, tables_of

MOST_VALUES = 1_000_000
"""Of a category. The driver holds them all."""


class _Values(NamedTuple):
    """One column's. A number lists none."""

    distinct: pa.Array
    counts: Array
    known: int
    low: float = np.nan
    high: float = np.nan


class _Survey(NamedTuple):
    rows: int
    columns: list[_Values]


class SpreadData(FeatureData):
    """Leaves the rows on their cluster, if they are on one and the method can learn there."""

    _spread: SpreadRows | None = None
    _cluster: str | None = None
    """Under EXPLAIN, the warehouse that would keep the rows."""

    def _read(self, shows_rows: bool) -> None:
        request, context = self._request, self._request.context
        if request.method and request.method.spreads and not request.source.partitions:
            query = self.reader.select(map(self.reader.value_sql, self.wanted))
            if context.engine.is_explaining:
                self._cluster = context.cluster_of(query)
            elif rows := context.on_cluster(query):
                chunks = rows.chunks().keep(_as_they_are)
                context.engine.close_later(chunks.close)
                self._spread = self._surveyed(chunks)
                return
        if not self._cluster:
            super()._read(shows_rows)
            return
        context.read(query)
        context.engine.note("Keep those rows there, and list their categories.", self._cluster)
        self.settle_size(0, 0)
        self.settle_layout([feature for feature, _ in self.wanted], [[]])

    def _surveyed(self, chunks: Chunks) -> SpreadRows:
        wanted = [feature for feature, _ in self.wanted]
        surveys = list(filter(None, chunks.map(partial(_survey, wanted))))
        if not surveys:
            self.settle_size(0, 0)
        rows, columns = reduce(partial(_added, wanted), surveys)
        size = columns[-1].known if self._target else rows
        self.settle_size(size, rows - size)
        class_sizes: Array = np.zeros(0)
        for index, values in enumerate(columns):
            if wanted[index].is_category:
                learned = learn_rows([wanted[index]], arrays.table_of({"": values.distinct}))
                [wanted[index]] = learned.features
                if self._target and index == len(wanted) - 1:
                    class_sizes = np.bincount(learned.codes(0), values.counts)
        self.settle_layout(wanted, [[]])
        lows, highs = np.array([(own.low, own.high) for own in columns]).T
        features, target = self.layout.features, self.layout.target
        return SpreadRows(chunks, len(surveys), size, features, target, lows, highs, class_sizes)

    def parts(self) -> Iterator[Part | SpreadRows | str]:  # type: ignore[override]
        """Under EXPLAIN, the cluster's name stands for its rows."""
        whole = self._cluster or self._spread
        return iter([whole]) if whole else super().parts()


def _as_they_are(_: int, batches: Batches) -> Batches:
    return batches


def _survey(features: list[Feature], _: int, batches: Batches) -> _Survey | None:
    surveys = (
        _Survey(len(table), list(map(_values, features, table.columns)))
        for table in tables_of(batches)
    )
    first = next(surveys, None)
    return first and reduce(partial(_added, features), surveys, first)


def _values(feature: Feature, column: pa.ChunkedArray, weights: Array | None = None) -> _Values:
    if not feature.is_category:
        count, *ends = extent(Decoder([feature]).rows(arrays.table_of({"": column})).values[0])
        return _Values(pa.nulls(0), np.zeros(0), count, *(ends if count else ()))
    codes, distinct = encode(column)
    if len(distinct) > MOST_VALUES:
        message = (
            f"{feature.name} has over {MOST_VALUES:,} values, which is the limit on a cluster."
        )
        raise Error(message, hint="Leave it out, or group its values.")
    counts = np.bincount(codes, weights, len(distinct))[: len(distinct)]
    return _Values(distinct, counts, int(counts.sum()))


def _added(features: list[Feature], one: _Survey, other: _Survey) -> _Survey:
    def add(feature: Feature, first: _Values, second: _Values) -> _Values:
        if feature.is_category:
            both = pa.chunked_array([first.distinct, second.distinct])
            return _values(feature, both, np.append(first.counts, second.counts))
        low, high = np.fmin(first.low, second.low), np.fmax(first.high, second.high)
        return first._replace(known=first.known + second.known, low=low, high=high)

    return _Survey(one.rows + other.rows, list(map(add, features, one.columns, other.columns)))

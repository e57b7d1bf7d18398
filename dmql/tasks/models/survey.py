"""The first pass over rows on a cluster: their number, their categories and their extent."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Batches
from dmql.errors import Error
from dmql.kernels.matrix import extent
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.features.rows import Decoder, learn_rows
from dmql.planner.task import Request
from dmql.tasks.models.data import Inputs
from dmql.tasks.models.spread import SpreadRows, tables_of

MOST_VALUES = 1_000_000
"""Of a category. The driver holds them all."""


def can_spread(request: Request, features: list[Bound]) -> bool:
    """Whether the rows are on a cluster, and the method can leave them there."""
    source = request.source
    if not (request.method and request.method.spreads) or source.keys or source.partitions:
        return False
    return Reader(source).is_spread(features)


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


class SpreadData(Inputs):
    """Has one part, which the cluster keeps until the statement ends."""

    def __init__(
        self, request: Request, target: Bound | None = None, *, features: Sequence[Bound]
    ) -> None:
        super().__init__(request, target, features)
        wanted, chunks = [feature for feature, _ in self.wanted], self.reader.spread(self.wanted)
        note(request.context.engine, "Keep the rows, and list their categories and extents.")
        nothing = [_Values(pa.nulls(0), np.zeros(0), 0)] * len(wanted)
        survey, chunk_count = _Survey(0, nothing), 0
        for own in () if request.context.engine.is_explaining else chunks.map(partial(_survey, wanted)):
            if own:
                survey = _added(wanted, survey, own) if chunk_count else own
                chunk_count += 1
        size = survey.columns[-1].known if target else survey.rows
        self.settle_size(size, survey.rows - size)
        class_sizes = np.zeros(0)
        for index, values in enumerate(survey.columns):
            if wanted[index].is_category and values.known:
                learned = learn_rows([wanted[index]], arrays.table_of({"": values.distinct}))
                [wanted[index]] = learned.features
                if target and index == len(wanted) - 1:
                    class_sizes = np.bincount(learned.codes(0), values.counts)
        self.settle_layout(wanted, [[]])
        lows, highs = np.array([(own.low, own.high) for own in survey.columns]).T
        layout = self.layout
        self._rows = SpreadRows(
            chunks, chunk_count, size, layout.features, layout.target, lows, highs, class_sizes
        )

    def parts(self) -> Iterator[SpreadRows]:
        yield self._rows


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
        message = f"{feature.name} has over {MOST_VALUES:,} values, which is the limit on a cluster."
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

"""Reads which users have which items, and perhaps how they rated them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode_sorted, places_among
from dmql.planner.expression import Expression
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import learn_rows
from dmql.planner.levelled import unnested
from dmql.planner.parted import PartedRows
from dmql.planner.source import Source
from dmql.planner.sparse import Sparse, kept_values, of_pairs, row_numbers, with_values
from dmql.wording import counted

_LARGEST_RATING = 1e100


@dataclass(frozen=True)
class Ratings:
    users: list[pa.Array]
    """Their keys, in ascending order."""
    item: Feature
    matrix: Sparse
    """By user and item. A stored 0 is a rating. Where there are no ratings, all values are 1."""
    is_rated: bool
    has_keys: bool
    """Otherwise `users` are the numbers of rows."""

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def take(self, users: Array) -> "Ratings":
        keys = [key.take(arrays.to_arrow(users)) for key in self.users]
        return replace(self, users=keys, matrix=self.matrix[users])

    def only(self, kept: Array) -> "Ratings":
        """There is a flag for each stored value."""
        return replace(self, matrix=kept_values(self.matrix, kept))

    def places_in(self, item: Feature) -> Array:
        """Each of its items among others, or their number if they lack it."""
        return places_among(*(arrays.strings(own.categories) for own in (self.item, item)))

    def of_items(self, item: Feature) -> "Ratings":
        """With a column for each of other items, in place of its own."""
        if item.categories == self.item.categories:
            return self
        columns, width = self.places_in(item)[self.matrix.indices], len(item.categories)
        known = columns < width
        cells = row_numbers(self.matrix)[known], columns[known], self.matrix.data[known]
        return replace(self, item=item, matrix=of_pairs(*cells, (len(self), width)))

    def is_liked(self, least: float | None) -> Array:
        """By stored value."""
        return np.asarray(
            self.matrix.data >= (-np.inf if least is None or not self.is_rated else least)
        )

    def liked(self, least: float | None) -> Sparse:
        matrix = kept_values(self.matrix, self.is_liked(least))
        return with_values(matrix, np.ones(matrix.nnz))

    def means(self) -> Array:
        return np.asarray(self.matrix.sum(axis=1) / np.diff(self.matrix.indptr).clip(1))


class RatingData(PartedRows):
    """Without GROUP BY, each row is a user."""

    def __init__(
        self,
        source: Source,
        item: Feature,
        columns: tuple[Expression, Expression | None],
        details: dict[str, Any],
    ) -> None:
        """`columns` have the item and the rating."""
        self._item, self._rating = item, columns[1]
        self._is_listed = columns[0].element_type is not None
        rating = [f"CAST({self._rating.sql} AS DOUBLE)"] if self._rating else []
        super().__init__(source, [item_sql(item, columns[0]), *rating], details)

    def ratings_of(self, part: pa.Table, notices: list[str]) -> Ratings:
        """An item that a user has twice counts once, with the mean of its ratings."""
        split = len(self._source.keys)
        numbers = pa.chunked_array([arrays.to_arrow(np.arange(1, len(part) + 1))])
        users, keys = encode_sorted(part.columns[:split] or [numbers])
        values = self._values(part, notices)
        item, codes, rows = coded_items(self._item, part.column(split), is_listed=self._is_listed)
        rated = np.flatnonzero(~np.isnan(values[rows]))
        cells, shape = (users[rows[rated]], codes[rated]), (len(keys[0]), len(item.categories))
        counts = of_pairs(*cells, np.ones(len(rated)), shape)
        totals = of_pairs(*cells, values[rows[rated]], shape) if self._rating else counts
        matrix = with_values(counts, totals.data / counts.data)
        return Ratings(keys, item, matrix, self._rating is not None, split > 0)

    def _values(self, part: pa.Table, notices: list[str]) -> Array:
        if self._rating is None:
            return np.ones(len(part))
        values, name = arrays.with_nan(part.columns[-1]), self._rating.name
        if len(huge := values[np.abs(values) > _LARGEST_RATING]):
            raise Error(f"{name} has the value {huge[0]:g}, which is no rating.", self._rating.span)
        if missing := int(np.isnan(values).sum()):
            notices.append(f"Left out {counted(missing, 'row')} with no {name}.")
        return values


def item_sql(item: Feature, column: Expression) -> str:
    if column.element_type is None:
        return item.value_sql(column)
    element = item.value_sql(replace(column.element, sql="_dmql_item"))
    return f"list_transform({column.sql}, lambda _dmql_item: {element})"


def coded_items(
    item: Feature, column: pa.ChunkedArray, *, is_listed: bool
) -> tuple[Feature, Array, Array]:
    """The distinct items, and then the code and the row of each that is not NULL."""
    column, rows = unnested(column) if is_listed else (column, np.arange(len(column)))
    found = learn_rows([item], pa.Table.from_arrays([column], ["item"]))
    present = np.flatnonzero(~np.isnan(found.values[0]))
    return found.features[0], found.codes(0)[present], rows[present]

"""A table of distances: a row for each pair, or a square with a row for each item."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from dmql.errors import Error
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes
from dmql.planner.features.feature import WHOLE, Feature
from dmql.planner.features.reader import Bound
from dmql.planner.features.rows import Rows
from dmql.planner.task import Request
from dmql.tasks.shared.models.data import FeatureData, Part

MOST_ITEMS = 10_000

_SHAPES = (
    "Give two items and their distance in each row, "
    "or else an item and then a column of distances named after each item."
)


@dataclass(frozen=True)
class Items(Part):
    """Its rows are the items, in the order in which the source first names them."""

    distances: Array = field(kw_only=True)


class GivenData(FeatureData):
    """The model's only feature is the item, which APPLY reads from the first column's namesake."""

    def __init__(self, request: Request) -> None:
        self._span = request.source.span
        columns = listed_attributes(request.clauses.attributes, request.source)
        self._is_square = (
            len(columns) != 3
            or columns[0].is_numeric != columns[1].is_numeric
            or (columns[1].name + columns[2].name).isdecimal()
        )
        named = 1 if self._is_square else 2
        if not columns[named:] or not all(column.is_numeric for column in columns[named:]):
            raise Error("These columns are no table of distances.", self._span, _SHAPES)
        kinds = [
            Feature.of(c, "category" if n < named else "number") for n, c in enumerate(columns)
        ]
        super().__init__(request, features=list(map(Bound, kinds, columns)))
        first = self.layout.features[0]
        names = {name for feature in self.layout.features for name in feature.categories}
        key = int if all(WHOLE.fullmatch(column.type) for column in columns[:named]) else str
        self._item = replace(first, categories=sorted(names, key=key))
        self.layout = replace(self.layout, features=[self._item])

    def parts(self) -> Iterator[Part]:
        return (self._items(part.rows) if len(part) else part for part in super().parts())

    def _items(self, rows: Rows) -> Items:
        named = 1 if self._is_square else 2
        if np.isnan(rows.values[:named]).any():
            raise Error("An item in the table of distances is NULL.", self._span)
        places = {name: code for code, name in enumerate(self._item.categories)}
        ends = [
            np.array([places[name] for name in rows.features[n].categories], int)[rows.codes(n)]
            for n in range(named)
        ]
        codes, firsts = np.unique(np.column_stack(ends), return_index=True)
        codes = codes[firsts.argsort()]
        if len(codes) > MOST_ITEMS:
            message = f"A table of distances has at most {MOST_ITEMS:,} items, not {len(codes):,}."
            raise Error(message, self._span)
        names, numbers = [self._item.categories[code] for code in codes], np.zeros(len(places), int)
        numbers[codes] = np.arange(len(codes))
        if self._is_square:
            cells = numbers[ends[0]], self._columns(rows, names)[:, None], rows.values[1:]
        else:
            cells = numbers[ends[0]], numbers[ends[-1]], rows.values[-1]
        distances = self._matrix(names, *(own.ravel() for own in np.broadcast_arrays(*cells)))
        items = Rows([self._item], codes[None].astype(np.float64))
        return Items(items, np.zeros(0), distances=distances)

    def _columns(self, rows: Rows, names: list[str]) -> Array:
        """The item that each column of distances is named after."""
        numbers = {name.lower(): number for number, name in enumerate(names)}
        for feature in rows.features[1:]:
            if feature.name.lower() not in numbers:
                message = f"The column {feature.name} is named after no {self._item.name}."
                raise Error(message, self._span, _SHAPES)
        return np.array([numbers[feature.name.lower()] for feature in rows.features[1:]])

    def _matrix(self, names: list[str], ones: Array, others: Array, values: Array) -> Array:
        """One direction of a pair is enough."""

        def refuse(faulty: Array, ones: Array, others: Array, fault: str) -> None:
            if faulty.any():
                pair = f"{names[ones[faulty.argmax()]]} and {names[others[faulty.argmax()]]}"
                raise Error(f"The distance between {pair} {fault}.", self._span)

        ones, others, values = (own[~np.isnan(values)] for own in (ones, others, values))
        refuse(values < 0, ones, others, "is negative")
        refuse((ones == others) & (values > 0), ones, others, "is not 0")
        ones, others = np.minimum(ones, others), np.maximum(ones, others)
        matrix = np.full((len(names), len(names)), np.nan)
        matrix[ones, others] = values
        refuse(~np.isclose(matrix[ones, others], values, 1e-6, 0), ones, others, "has two values")
        matrix[others, ones] = matrix[ones, others]
        np.fill_diagonal(matrix, 0)
        gaps = np.isnan(matrix)
        refuse(gaps.any(axis=1), np.arange(len(names)), gaps.argmax(axis=1), "is missing")
        return matrix

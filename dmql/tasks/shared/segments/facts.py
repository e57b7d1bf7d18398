"""A source as a code for each attribute of each row, beside the numbers to add up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.segments import Columns, Cuboid, tally
from dmql.kernels.workers import parallel_map, slices
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import (
    Attribute,
    choose_attributes,
    listed_attributes,
    view_of_attributes,
)
from dmql.planner.baskets import readers_of
from dmql.planner.bins import BINS
from dmql.planner.classes import without_class_columns
from dmql.planner.encoding import encodable, sort_codes
from dmql.planner.levelled import Section
from dmql.planner.options import Option, positive_whole, share
from dmql.planner.partitions import Partitioning
from dmql.planner.source import Source
from dmql.planner.task import Request
from dmql.sql import literal
from dmql.tasks.cube.lattice import MOST_CUBOIDS
from dmql.tasks.shared.segments.cells import Cells, Members
from dmql.tasks.shared.segments.star import Coded, worth_mining

_TEXT_NULL = "'NULL'"  # The word, which is another member than a missing value.

SIZE_OPTIONS = (
    Option("max_length", positive_whole, "The most conditions in a segment.", 3),
    Option("count", positive_whole, "How many rows a segment must have."),
    Option("support", share, "The share of the rows that a segment must have."),
    BINS,
)


def the_measure(request: Request) -> tree.Selection:
    clauses = request.clauses
    if len(clauses.analyze) != 1:
        place = clauses.analyze[1].expression if clauses.analyze else request.statement.span
        raise Error(
            "This statement takes one measure.", place, "Write it as in ANALYZE sum(revenue)."
        )
    if clauses.group_by:
        hint = "Name the dimensions after RELATED TO."
        raise Error("This statement takes no GROUP BY clause.", clauses.heads["group_by"], hint)
    return clauses.analyze[0]


@dataclass(frozen=True)
class Rows:
    codes: Array  # [attribute, row]
    numbers: list[Array]

    def __len__(self) -> int:
        return self.codes.shape[1]

    def take(self, rows: Array) -> "Rows":
        return Rows(self.codes.take(rows, axis=1), [column[rows] for column in self.numbers])

    def holding(self, columns: Columns, members: Array) -> Array:
        """The rows of a segment."""
        rows = np.flatnonzero(self.codes[columns[0]] == members[0])
        for column, member in zip(columns[1:], members[1:], strict=True):
            rows = rows[self.codes[column][rows] == member]
        return rows


class Facts:
    unit = "rows"

    def __init__(
        self, request: Request, numbers: list[str], labels: list[str], along: str | None = None
    ) -> None:
        """`numbers` are SQL that is never NULL, and `labels` the result's columns of items.

        `along` names the first number, if segments are compared along it.
        """
        self._request, source = request, request.source
        listed = listed_attributes(request.clauses.attributes, source, across=True)
        is_whole_enough = bool(request.clauses.sequence_by)
        listed = without_class_columns(
            listed, request.statement, source, needs_one=not is_whole_enough
        )
        chosen = choose_attributes(listed, source, request.settings)
        self._attributes = [replace(attribute, is_labelled=True) for attribute in chosen]
        measures = [selection.text for selection in request.clauses.analyze]
        self._view = view_of_attributes(listed, self._attributes, measures, labels)

        readers = readers_of(self._attributes)
        partitions = [encodable(e.sql, e.type) for e in source.partitions]
        selected = [*partitions, *numbers, *(sql for reader in readers for sql in reader.columns)]
        columns = source.context.read(source.select(selected)).columns
        source.context.engine.note("Number each attribute's values, and add the segments up.")
        self.size = len(columns[0])
        self._partitioning = Partitioning([columns.pop(0) for _ in partitions])
        self.partitions = self._partitioning.values
        own = [self._finite(columns.pop(0)) for _ in numbers]
        sections = (s for r in readers for s in r.sections([columns.pop(0) for _ in r.columns]))
        coded = [_coded(*own) for own in zip(self._attributes, sections, strict=True)]
        kept = worth_mining(request, self._attributes, coded, (along, own[0]) if along else None)
        self._attributes, coded = [self._attributes[i] for i in kept], [coded[i] for i in kept]
        self.members = Members([items for items, _ in coded])
        kind = np.uint8 if max(self.members.widths, default=1) <= 256 else np.uint32
        matrix = memory.empty((len(coded), self.size), kind)
        for row in matrix:
            row[:] = coded.pop(0)[1]
        self._rows = Rows(matrix, own)

    def _finite(self, column: pa.ChunkedArray) -> Array:
        kind = np.bool_ if column.type == pa.bool_() else np.float64
        numbers = arrays.to_flags(column) if kind is np.bool_ else arrays.joined(column, kind)
        with np.errstate(over="ignore", invalid="ignore"):
            is_finite = kind is np.bool_ or np.isfinite(numbers.sum())
        if not is_finite:
            place = self._request.clauses.analyze[0].expression
            raise Error(
                "The measure reads NaN or infinity.",
                place,
                "Leave those rows out with WHERE isfinite(...).",
            )
        return numbers

    @property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self._attributes]

    def parts(self) -> Iterator[Rows]:
        return self._partitioning.split(self._rows, self._rows.take)

    def saved(self) -> dict[str, Any]:
        return {
            "attributes": [attribute.saved() for attribute in self._attributes],
            "view": self._view,
        }

    def least_count(self, rows: Rows) -> int:
        settings = self._request.settings
        return max(settings["count"] or 1, math.ceil((settings["support"] or 0) * len(rows)))

    def combinations(self, shortest: int = 1, needed: int = 0) -> list[Columns]:
        """Of the attributes, shortest first. None has two levels of one hierarchy.

        Unless the statement gives a `max_length`, they reach the length that is `needed`.
        """
        settings = self._request.settings
        bases = [attribute.expression.base.sql for attribute in self._attributes]
        longest = max(settings["max_length"], needed * ("max_length" not in settings))
        longest = min(longest, len(set(bases)))
        if longest < len(set(bases)) and "max_length" not in settings:
            self._request.context.notices.append(
                f"Segments have up to {longest} conditions (max_length)."
            )
        every = (
            own for n in range(shortest, longest + 1) for own in combinations(range(len(bases)), n)
        )
        apart = (own for own in every if len({bases[column] for column in own}) == len(own))
        if len(found := list(islice(apart, MOST_CUBOIDS + 1))) > MOST_CUBOIDS:
            hint = "Name fewer attributes after RELATED TO, or lower max_length."
            raise Error(
                f"The attributes combine in over {MOST_CUBOIDS:,} ways.",
                self._request.statement.span,
                hint,
            )
        return found

    def tally(self, codes: Array, weights: Array, wanted: list[Columns]) -> dict[Columns, Cuboid]:
        return tally(codes, self.members.widths, weights, wanted)

    def cells(self, rows: Rows, weights: Sequence[Array], wanted: list[Columns]) -> Cells:
        return Cells(self.members, self.tally(rows.codes, stacked(weights), wanted))


def _coded(attribute: Attribute, section: Section) -> Coded:
    """Codes ascend with the items, so that ties do not go by chance."""
    values, codes, rows = section
    if rows is not None:
        message = f"A row has several values of {attribute.name}, so it would count several times."
        raise Error(message, attribute.expression.span)
    texts = pa.concat_arrays([values.cast(pa.string()), pa.nulls(1, pa.string())])
    [ordered] = sort_codes(codes, [texts])
    name, null, quoted, sign = arrays.strings([attribute.name, "NULL", _TEXT_NULL, "="])
    ordered = pc.if_else(pc.equal(ordered, null), quoted, ordered)
    return pc.binary_join_element_wise(name, pc.coalesce(ordered, null), sign), codes


def stacked(weights: Sequence[Array]) -> Array:
    """[row, weight]"""
    matrix = memory.empty((len(weights[0]), len(weights)), np.float64)
    parallel_map(
        lambda rows: np.stack([own[rows] for own in weights], axis=1, out=matrix[rows]),
        slices(len(matrix), 1 << 14),
    )
    return matrix


def by_size(values: Array, cells: Array) -> Array:
    """The cells, largest first. Rounding keeps the order of adding up from settling ties."""
    sizes = np.abs(np.nan_to_num(values[cells]))
    return cells[np.argsort(-(sizes / (sizes.max(initial=0) or 1)).round(9), kind="stable")]


def values_of(totals: Array, is_ratio: bool) -> Array:
    """From totals of the count and the measure's terms."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (
            np.where(totals[:, 2] != 0, totals[:, 1] / totals[:, 2], np.nan)
            if is_ratio
            else totals[:, 1]
        )


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    attributes = (
        Attribute.restored(saved, source.require(saved)) for saved in details["attributes"]
    )
    own = []
    for attribute in attributes:
        null, word = (literal(f"{attribute.name}={text}") for text in ("NULL", _TEXT_NULL))
        item = f"{attribute.items_sql()}[1]"
        own.append(f"CASE WHEN {item} = {null} THEN {word} ELSE coalesce({item}, {null}) END")
    items = f"(SELECT items FROM {source.context.engine.expose(row)})"
    return f"list_has_all([{', '.join(own)}], {items})" if "items" in row.column_names else "true"

"""The values that a model's attributes may be given."""

from copy import copy
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.quoting import path_of
from dmql.planner.arrays import Array
from dmql.planner.classes import is_star
from dmql.planner.expression import Expression
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound, Reader, fillable_sql
from dmql.planner.features.rows import Decoder, Rows
from dmql.planner.options import Option, listed
from dmql.planner.source import Source
from dmql.planner.task import Request
from dmql.sql import literal
from dmql.tasks.shared.supervised.trees.conditions import condition_lists

VALUES = Option(
    "values", listed, "Those that an attribute may be given. Else the source's.", takes_for=True
)

_MOST_CATEGORIES, _MOST_NUMBERS = 20, 12


class Changes(NamedTuple):
    """A set of changes is a row of their places here, ascending."""

    features: list[Feature]
    columns: Array
    values: Array
    scales: dict[int, Array]
    """By column of numbers, its distinct values."""

    @staticmethod
    def of(
        request: Request, source: Source, inputs: list[Bound], columns: list[int], rows: Rows
    ) -> "Changes":
        """Values come from the whole source, so that WHERE can pick a single row."""
        features, given = rows.features, _given_values(request, inputs)
        if source.conditions and columns:
            whole = copy(source)
            whole.conditions = []
            table = Reader(whole).read([inputs[column] for column in columns])
            rows = Decoder([features[column] for column in columns]).rows(table)
        else:
            rows = Rows([features[column] for column in columns], rows.values[columns])
        found, scales = [], {}
        for place, (column, values) in enumerate(zip(columns, rows.values, strict=True)):
            if features[column].is_category:
                counts = np.bincount(rows.codes(place), minlength=len(features[column].categories))
                commonest = np.argsort(-counts[: len(features[column].categories)], kind="stable")
                usual = np.sort(commonest[:_MOST_CATEGORIES])
            else:
                usual = scales[column] = np.unique(values[~np.isnan(values)])
                if len(usual) > _MOST_NUMBERS:
                    usual = usual[
                        (2 * np.arange(_MOST_NUMBERS) + 1) * len(usual) // (2 * _MOST_NUMBERS)
                    ]
                if len(usual) < 2 and column not in given and len(values):
                    name = features[column].name
                    request.context.notices.append(
                        f"There is no other {name} to try. Add WITH values = (...) FOR {name}."
                    )
            found.append(given.get(column, usual))
            if column in scales:
                scales[column] = np.union1d(scales[column], found[-1])
        owners = np.repeat(np.array(columns, np.int64), list(map(len, found)))
        return Changes(features, owners, np.concatenate([[], *found]), scales)

    def made(self, rows: Rows, sets: Array) -> Rows:
        """Each row after each set of changes, a row's together."""
        values = rows.values.repeat(len(sets), axis=1)
        cube = values.reshape(len(values), len(rows), len(sets))
        for changes in sets.T:
            cube[self.columns[changes], :, np.arange(len(sets))] = self.values[changes, None]
        return Rows(rows.features, values)

    def costs(self, rows: Rows) -> Array:
        """By row and change: 1 for a category or a NULL, and for a number the share of its
        column's distinct values that it passes. A change to the same value costs 0."""
        before = rows.values[self.columns].T
        costs = (before != self.values).astype(np.float64)
        for column, scale in self.scales.items():
            own = np.flatnonzero(self.columns == column)
            steps = scale.searchsorted(before[:, own]) - scale.searchsorted(self.values[own])
            costs[:, own] = np.where(
                np.isnan(before[:, own]), 1, np.abs(steps) / max(len(scale), 1)
            )
        return costs

    @property
    def texts(self) -> list[str]:
        features = (self.features[column] for column in self.columns.tolist())
        return [
            f"{own.text} = {own.literal(int(value)) if own.is_category else own.show(value)}"
            for own, value in zip(features, self.values.tolist(), strict=True)
        ]

    def spell(self, sets: list[list[int]]) -> pa.Array:
        texts = self.texts
        return condition_lists([[texts[change] for change in own] for own in sets])


def changeable(request: Request, inputs: list[Bound]) -> list[int]:
    """The model's features that RELATED TO names."""
    selections, columns = request.clauses.attributes, set()
    for selection in selections:
        if is_star(selection):
            names = {own.name.lower() for own in request.source.expressions(selection)}
            columns |= {n for n, own in enumerate(inputs) if _name(own).lower() in names}
        else:
            columns |= set(_named(selection.expression, inputs))
    return sorted(columns) if selections else list(range(len(inputs)))


def _name(bound: Bound) -> str:
    return str(bound.feature.origin["name"])


def _named(name: Span, inputs: list[Bound]) -> list[int]:
    """A list has a feature for each element."""
    key = (path_of(name.text) or [" ".join(name.text.lower().split())])[-1]
    if found := [n for n, own in enumerate(inputs) if _name(own).lower() == key]:
        return found
    raise unknown("attribute of the model", name.text, dict.fromkeys(map(_name, inputs)), name)


def _given_values(request: Request, inputs: list[Bound]) -> dict[int, Array]:
    if given := request.settings.given("values"):
        hint = "Write values = (0, 1, 2) FOR an attribute."
        raise Error("These values belong to no attribute.", given.span, hint)
    return {
        column: _decoded(given.value, inputs[column].feature, request)
        for targets, given in request.settings.targeted("values")
        for target in targets.elements
        for column in _named(target.span, inputs)
    }


def _decoded(values: tree.Values, feature: Feature, request: Request) -> Array:
    decoded = []
    for element in values.elements:
        fault = Error(f"The model knows no {feature.name} like {element.span.text}.", element.span)
        if not isinstance(element, tree.Scalar) or feature.element is not None:
            raise fault
        kind = "DOUBLE" if feature.bins else "VARCHAR"
        value = Expression(f"CAST({literal(element.text)} AS {kind})", "", kind, element.span)
        try:
            row = request.context.engine.query(f"SELECT {fillable_sql(feature, value)}")
        except SqlError:
            raise fault from None
        decoded.append(Decoder([feature]).rows(row).values.item())
        if not decoded[-1] < (len(feature.categories) if feature.is_category else np.inf):
            raise fault
    return np.unique(decoded)

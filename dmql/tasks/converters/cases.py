"""A source's rows as a stored classifier sees them, and which of them it puts in another class."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound
from dmql.planner.features.rows import Rows, learn_rows
from dmql.planner.options import Option, at_most
from dmql.planner.task import Request, view_of
from dmql.sql import quote_name
from dmql.tasks.converters.changes import VALUES, Changes, changeable
from dmql.tasks.shared.models.applying import Application, in_batches
from dmql.tasks.shared.models.data import Layout, partition_rows, partition_values
from dmql.tasks.shared.supervised.fitted import load_fitted
from dmql.tasks.shared.supervised.members import classifiers
from dmql.tasks.shared.supervised.target import class_code


def _one_class(name: str, value: tree.Values) -> tree.Scalar:
    match value.elements:
        case [tree.Scalar() as scalar]:
            return scalar
    raise Error(f"{name} is one class, not {value.span.text}.", value.span)


OPTIONS = (
    Option("prediction", _one_class, "The class that rows should move to."),
    Option("max_length", at_most(10), "The most attributes to change at once.", 3),
    VALUES,
)


class Unwanted(NamedTuple):
    """The rows of one partition that are predicted to be in another class."""

    places: Array
    size: int
    """Of the whole partition."""


class Cases:
    def __init__(self, request: Request, labels: list[str]) -> None:
        self._request, self._labels, entry = request, labels, _classifier(request)
        method = next(own for own in classifiers() if own.name == entry.details["method"])
        learned = load_fitted(method, entry, request.context)
        assert learned.layout.target
        self.target, self._models = learned.layout.target, learned.models
        self._wanted = _wanted_class(request, self.target)
        source = copy(request.source)
        source.follow(entry.details)
        self._keys = source.keys
        application = Application(replace(request, source=source), learned, renames=False)
        inputs, count = application.bound[len(learned.layout.partitions) :], len(application.bound)
        columns = changeable(request, inputs)
        self._changeable = [inputs[column] for column in columns]

        leading = [Bound(Feature.of(own, "category"), own) for own in request.source.partitions]
        wanted = [*application.bound, *leading]
        self.shown, table = application.reader.read_beside_rows(wanted, is_steady=True)
        self.rows, parts = application.parts(table.select(range(count)))
        self.unit, self.size = "groups" if source.keys else "rows", len(table)
        self._owners = np.full(self.size, -1)
        for number, members in parts:
            self._owners[members] = number
        keyed = learn_rows(
            [own.feature for own in leading], table.select(range(count, len(wanted)))
        )
        keys, self._members = partition_rows(keyed)
        self.layout = Layout([], keyed.features, keys)
        self.partitions = partition_values(self.layout, request)

        used = [fitted.model.used() for fitted in self._models]
        columns = [n for n in columns if any(own is None or n in own for own in used)]
        self.changes = Changes.of(request, source, inputs, columns, self.rows)

    @property
    def wanted(self) -> str:
        return f"{self.target.text} = {self.target.literal(self._wanted)}"

    def parts(self) -> Iterator[Unwanted]:
        is_open = self._owners >= 0
        places = np.flatnonzero(is_open)
        for model, own in self._by_model(places):
            answers = in_batches(partial(self._judge, model), self.rows.take(places[own]))
            is_open[places[own]] = ~np.concatenate([flags for flags, _ in answers])
        for members in self._members or [np.arange(self.size)]:
            yield Unwanted(members[is_open[members]], len(members))

    def tried(self, places: Array, sets: Array) -> tuple[Array, Array]:
        """By row and set of changes: whether it then has the class, and with what probability."""
        shape = len(places), len(sets)
        converts, chances = np.zeros(shape, np.bool_), np.zeros(shape)
        for model, own in self._by_model(places):
            flags, numbers = self._judge(
                model, self.changes.made(self.rows.take(places[own]), sets)
            )
            converts[own], chances[own] = flags.reshape(len(own), -1), numbers.reshape(len(own), -1)
        return converts, chances

    def _by_model(self, places: Array) -> Iterator[tuple[int, Array]]:
        owners = self._owners[places]
        return ((own, np.flatnonzero(owners == own)) for own in np.unique(owners).tolist())

    def _judge(self, model: int, rows: Rows) -> tuple[Array, Array]:
        chosen, chances = self._models[model].classify(rows, len(self.target.categories))
        return chosen == self._wanted, chances[:, self._wanted]

    def why_empty(self, part: Unwanted) -> str:
        if not part.size:
            return f"There are no {self.unit} to convert."
        if not len(part.places):
            return f"No {self.unit.removesuffix('s')} is predicted other than {self.wanted}."
        if not len(self.changes.columns):
            return "The model reads none of the attributes that may change."
        return f"No change that was tried gives {self.wanted}."

    def saved(self) -> dict[str, Any]:
        named = {own.feature.origin["name"]: own.expression for own in self._changeable}
        shown = [replace(own, text=quote_name(name), alias=None) for name, own in named.items()]
        keys = [key.saved() for key in self._keys]  # Without GROUP BY, these are the model's.
        return {"view": view_of("RELATED TO", shown, [], self._labels), "keys": keys}


def _classifier(request: Request) -> Entry:
    if not (name := request.clauses.method):
        hint = "Name one after USING, as stored by MINE CLASSIFICATION AS name."
        raise Error("This statement needs a stored classifier.", request.statement.span, hint)
    entry = request.context.models.get(name)
    if entry.details["task"] != "CLASSIFICATION":
        raise Error(
            f"{entry.name} holds {entry.details['task'].lower()}, not a classifier.", name.span
        )
    if entry.details["method"] not in (method.name for method in classifiers()):
        raise Error(f"{entry.name} was stored by a newer dmql.", hint="Upgrade dmql to use it.")
    return entry


def _wanted_class(request: Request, target: Feature) -> int:
    if not (given := request.settings["prediction"]):
        hint = f"Add WITH prediction = {target.literal(0)}, or another {target.name}."
        raise Error("This statement needs the class to move rows to.", request.statement.span, hint)
    return class_code(target, given)

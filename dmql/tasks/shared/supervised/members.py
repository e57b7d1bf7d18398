"""Classifiers that others are made of: how a statement names them, and how they are stored."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dmql.catalog.plain import from_plain
from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.parser import parse
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method, choose_method, discover
from dmql.planner.options import Settings, parse_number
from dmql.tasks.shared.models.applying import in_batches
from dmql.tasks.shared.models.options import SEED
from dmql.tasks.shared.supervised import methods
from dmql.tasks.shared.supervised.evaluation import assign_folds
from dmql.tasks.shared.supervised.model import Model, Training

MOST_MEMBERS = 20

_FOLDS, _MOST_HELD_OUT = 5, 5_000


@cache
def classifiers() -> tuple[Method, ...]:
    return discover(methods.__name__, "CLASSIFIER", default="tree")


@dataclass(frozen=True)
class Member:
    name: str
    """As the statement wrote it."""
    method: str
    model: Any

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):  # Read from the catalog, where its type is a name.
            kind = {method.name: method.model for method in classifiers()}[self.method]
            object.__setattr__(self, "model", from_plain(kind, self.model))


class Recipe(NamedTuple):
    """A method and its options, as they would follow USING."""

    text: str
    method: Method
    options: tuple[tree.Setting, ...]
    weight: float | None = None

    @staticmethod
    def of(text: str) -> "Recipe":
        statement, *others = parse(Span.of(f"MINE CLASSIFICATION USING {text}"))
        assert isinstance(statement, tree.Mine)
        if others or statement.clauses.heads.keys() - {"method", "options"}:
            hint = "Write it as it would follow USING, as in 'knn WITH k = 3'."
            raise Error("This is no method with its options.", hint=hint)
        method = choose_method(classifiers(), statement.clauses)
        assert method
        recipe = Recipe(text, method, statement.clauses.options)
        if "weights" in recipe.settings(0):
            raise Error("Only a whole MINE CLASSIFICATION takes weights.")
        return recipe

    @staticmethod
    def named(name: tree.Name | tree.Scalar) -> "Recipe":
        try:
            return Recipe.of(name.text)
        except Error as error:  # It would point into a text that the user has not written.
            raise Error(error.message, name.span, error.hint) from None

    def takes(self, option: str) -> bool:
        return any(own.name == option for own in self.method.options)

    def settings(self, seed: int) -> Settings:
        return Settings([replace(SEED, default=seed), *self.method.options], self.options, None)

    def fit(self, training: Training) -> Member:
        """What the method has to say is about a result that is not shown, so it is dropped."""
        if training.weights is not None and not self.takes("weights"):
            raise Error(f"The member {self.method.name} takes no weights.")
        settings = self.settings(training.settings["seed"])
        own = replace(training, settings=settings, notices=[], is_shown=False)
        return Member(self.text, self.method.name, self.method.fit(own))


def read_members(name: str, value: tree.Values) -> list[Recipe]:
    recipes = list(map(_recipe, value.elements))
    if not 2 <= len(recipes) <= MOST_MEMBERS:
        hint = f"Write {name} = (tree, bayes, 'knn WITH k = 3')."
        raise Error(f"{name} takes from 2 to {MOST_MEMBERS} methods.", value.span, hint)
    for recipe, element in zip(recipes, value.elements, strict=True):
        if recipe.takes(name):
            message = f"{recipe.method.name} combines methods itself, so it cannot be a member."
            raise Error(message, element.span)
    if len({recipe.weight is None for recipe in recipes}) > 1:
        raise Error("Give every member a weight, or none.", value.span)
    return recipes


def _recipe(element: tree.Scalar | tree.Labelled) -> Recipe:
    if isinstance(element, tree.Scalar):
        return Recipe.named(element)
    if (weight := parse_number(element.value.text)) is None or weight <= 0:
        raise Error("A member's weight is a number above 0.", element.value.span)
    return Recipe.named(element.attribute)._replace(weight=float(weight))


class Trials(NamedTuple):
    """What members made of training rows that they had not seen."""

    rows: Rows
    target: Array
    is_right: Array
    """By member and row."""
    chances: Array
    """By member and row, the probability that it gave the row's own class."""
    weights: Array

    @staticmethod
    def of(recipes: list[Recipe], training: Training) -> "Trials":
        """By cross-validation, for as many folds as it takes to try enough rows."""
        training = training.take(training.rows.fixed_order(training.target))[0]
        size, seed = len(training.rows), training.settings["seed"]
        count = min(max(_FOLDS, -(-size // _MOST_HELD_OUT)), size)
        folds = assign_folds(training.target, count, seed)
        tried = range(min(count, -(-_MOST_HELD_OUT * count // size)))
        held = np.flatnonzero(folds < len(tried))
        rows, target = training.rows.take(held), training.target[held]
        is_right, chances = np.ones((2, len(recipes), len(held)))
        for fold in tried if count > 1 else ():
            rest, classes = training.take(np.flatnonzero(folds != fold))
            places = np.flatnonzero(folds[held] == fold)
            is_own = classes == target[places, None]
            for number, recipe in enumerate(recipes):
                chosen, given = classify(recipe.fit(rest).model, rows.take(places))
                is_right[number, places] = classes[chosen] == target[places]
                chances[number, places] = (given * is_own).sum(axis=1)
        weights = np.ones(len(held)) if training.weights is None else training.weights[held]
        return Trials(rows, target, is_right > 0, chances, weights)

    @property
    def accuracies(self) -> Array:
        return self.is_right.mean(axis=1)


def classify(model: Model, rows: Rows) -> tuple[Array, Array]:
    """As the model does, in the batches that suit it."""
    answers = in_batches(model.classify, rows, model.batch_size())
    chosen, probabilities = map(np.concatenate, zip(*answers, strict=True))
    return chosen, probabilities

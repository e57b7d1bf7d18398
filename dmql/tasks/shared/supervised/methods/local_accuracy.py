"""Combinations that trust each classifier as far as it was right about the rows near a case."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner.arrays import Array
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most
from dmql.tasks.shared.models.options import SCALE
from dmql.tasks.shared.supervised.committee import MEMBERS, Committee, members_table, recipes_of
from dmql.tasks.shared.supervised.members import Recipe, Trials, classify
from dmql.tasks.shared.supervised.methods.knn import Neighbours
from dmql.tasks.shared.supervised.model import Training, Variables
from dmql.tasks.shared.supervised.scores import Scorer

_USUAL_NEIGHBOURS = 10
_TIE_BREAK = 1e-7


@dataclass(frozen=True)
class Record:
    """Which members were right about which held-out rows."""

    neighbours: Neighbours
    """Its targets are the rows' own places."""
    target: Array
    is_right: Array
    """By member and row."""

    @staticmethod
    def of(recipes: list[Recipe], training: Training) -> "Record":
        if recipes[0].weight:
            hint = "Remove them, or write USING weighted."
            raise Error(
                "This method weighs its members itself, so they take no weights.", hint=hint
            )
        trials, settings = Trials.of(recipes, training), training.settings
        size = len(trials.target)
        matrix = Matrix.for_distances(trials.rows, training.notices, scale=settings["scale"])
        k = min(settings["k"] or min(_USUAL_NEIGHBOURS, int(size**0.5)), size)
        near = Neighbours(matrix, trials.rows.values, np.arange(size), k, np.zeros(0))
        return Record(near, trials.target, trials.is_right)

    @property
    def accuracies(self) -> Array:
        return self.is_right.mean(axis=1)


@dataclass(frozen=True)
class Selection(Committee):
    record: Record

    def batch_size(self) -> int:
        return self.record.neighbours.batch_size()

    def predict(self, rows: Rows) -> Array:
        return self.classify(rows)[1]

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        """In a tie, the member that is right more often over all rows is chosen."""
        record = self.record
        near = record.neighbours.targets_near(rows)
        merits = np.array([own[near].sum(axis=1) for own in record.is_right])
        winners = (merits + record.accuracies[:, None] / 2).argmax(axis=0)
        groups = [np.flatnonzero(winners == number) for number in range(len(self.members))]
        answers = [
            classify(member.model, rows.take(won))
            for member, won in zip(self.members, groups, strict=True)
            if len(won)
        ]
        places = np.concatenate(groups).argsort()
        chosen, probabilities = map(np.concatenate, zip(*answers, strict=True))
        return chosen[places], probabilities[places]

    def table(self, variables: Variables) -> pa.Table:
        return members_table(self.names, accuracy=self.record.accuracies)


@dataclass(frozen=True)
class Adaptation(Scorer):
    """The members are never asked about the case itself, so they are not kept."""

    names: list[str]
    record: Record
    class_count: int

    def batch_size(self) -> int:
        return self.record.neighbours.batch_size() // self.class_count

    def scores(self, rows: Rows) -> Array:
        """In a tie, the class with more of the neighbours wins."""
        record, shape = self.record, (self.class_count, len(rows))
        near = record.neighbours.targets_near(rows)
        cells = (record.target[near] * np.int64(len(rows)) + np.arange(len(rows))[:, None]).ravel()
        counts, right = (
            np.bincount(cells, weights, np.prod(shape)).reshape(shape)
            for weights in (None, record.is_right.sum(axis=0)[near].ravel())
        )
        with np.errstate(divide="ignore"):
            return np.log(right / np.maximum(counts, 1) + _TIE_BREAK * counts)

    def table(self, variables: Variables) -> pa.Table:
        return members_table(self.names, accuracy=self.record.accuracies)


def _fit_selection(training: Training) -> Selection:
    recipes = recipes_of(training)
    record = Record.of(recipes, training)
    return Selection([recipe.fit(training) for recipe in recipes], record)


def _fit_adaptation(training: Training) -> Adaptation:
    recipes = recipes_of(training)
    names = [recipe.text for recipe in recipes]
    return Adaptation(names, Record.of(recipes, training), training.class_count)


_OPTIONS = (
    MEMBERS,
    Option("k", at_most(1_000), "How many neighbours. Else 10, or the root of the rows if less."),
    SCALE,
)

CLASSIFIER = (
    Method(
        names=("dcs", "dynamic_selection"),
        summary="Follows the member that was right about most of the k nearest held-out rows.",
        model=Selection,
        fit=_fit_selection,
        options=_OPTIONS,
        columns=("member", "accuracy"),
    ),
    Method(
        names=("acc", "adaptive_combination"),
        summary="The class whose rows, among the k nearest, the members got right most often.",
        model=Adaptation,
        fit=_fit_adaptation,
        options=_OPTIONS,
        columns=("member", "accuracy"),
    ),
)

"""Several classifiers' votes, or the weighted mean of their probabilities."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.sql import literal
from dmql.tasks.shared.models.exporting import best_sql, sum_sql
from dmql.tasks.shared.supervised.committee import MEMBERS, Committee, members_table, recipes_of
from dmql.tasks.shared.supervised.members import Trials, classify
from dmql.tasks.shared.supervised.model import WEIGHTS, Training, Variables

_TIE_BREAK = 1e-7
_ROUNDS = 200
_LEAST_CHANCE = 1e-9


@dataclass(frozen=True)
class Vote(Committee):
    weights: Array
    class_count: int

    @property
    def _ballots(self) -> Array:
        """In a tie, each member outweighs all the later ones."""
        return self.weights + _TIE_BREAK * 0.5 ** np.arange(len(self.weights))

    def predict(self, rows: Rows) -> Array:
        return self.classify(rows)[1]

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        shares, ballots = np.zeros((2, len(rows), self.class_count))
        for member, weight, ballot in zip(self.members, self.weights, self._ballots, strict=True):
            cells = np.arange(len(rows)), classify(member.model, rows)[0]
            shares[cells] += weight
            ballots[cells] += ballot
        return ballots.argmax(axis=1), shares / shares.sum(axis=1, keepdims=True)

    def table(self, variables: Variables) -> pa.Table:
        return members_table(self.names, weight=self.weights)

    def sql(self, variables: Variables) -> str | None:
        choices = [member.model.sql(variables) for member in self.members]
        if None in choices:
            return None
        ballots = list(zip(choices, map(literal, self._ballots.tolist()), strict=True))
        scores = [
            sum_sql([f"CASE ({sql}) WHEN {own} THEN {n} ELSE 0 END" for sql, n in ballots])
            for own in variables.literals
        ]
        return best_sql(scores, variables.literals)


@dataclass(frozen=True)
class Mixture(Committee):
    weights: Array
    accuracies: Array
    """NaN where the weights were given."""

    def predict(self, rows: Rows) -> Array:
        pairs = zip(self.members, self.weights, strict=True)
        total = np.sum([weight * classify(own.model, rows)[1] for own, weight in pairs], axis=0)
        return total / total.sum(axis=1, keepdims=True)

    def table(self, variables: Variables) -> pa.Table:
        return members_table(self.names, weight=self.weights, accuracy=self.accuracies)


def _fit_vote(training: Training) -> Vote:
    recipes = recipes_of(training)
    weights = np.array([recipe.weight or 1.0 for recipe in recipes])
    members = [recipe.fit(training) for recipe in recipes]
    return Vote(members, weights / weights.sum(), training.class_count)


def _fit_mixture(training: Training) -> Mixture:
    recipes = recipes_of(training)
    members = [recipe.fit(training) for recipe in recipes]
    if recipes[0].weight:
        weights = np.array([recipe.weight for recipe in recipes])
        return Mixture(members, weights / weights.sum(), np.full(len(recipes), np.nan))
    trials = Trials.of(recipes, training)
    return Mixture(members, _likeliest_weights(trials), trials.accuracies)


def _likeliest_weights(trials: Trials) -> Array:
    """By expectation and maximization. Each member is credited with one more row, so that a few
    rows do not put all weight on one."""
    chances, weights = trials.chances + _LEAST_CHANCE, np.ones(len(trials.chances))
    for _ in range(_ROUNDS):
        parts = chances * weights[:, None]
        weights = 1 + (parts / parts.sum(axis=0)) @ trials.weights
    return weights / weights.sum()


CLASSIFIER = (
    Method(
        names=("vote", "voting"),
        summary="The class that most of several methods predict. In a tie, the earlier member's.",
        model=Vote,
        fit=_fit_vote,
        options=(MEMBERS, WEIGHTS),
        columns=("member", "weight"),
    ),
    Method(
        names=("weighted", "weighted_combination"),
        summary="The mean of several methods' probabilities, weighted as held-out rows suggest.",
        model=Mixture,
        fit=_fit_mixture,
        options=(MEMBERS, WEIGHTS),
        columns=("member", "weight", "accuracy"),
    ),
)

"""Classifiers that give each class a score, and take the highest."""

from abc import abstractmethod

import numpy as np

from dmql.kernels.statistics import softmax
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.sql import literal
from dmql.tasks.shared.models.exporting import best_sql
from dmql.tasks.shared.supervised.model import Model, Variables

# Each class starts this far behind the one before, so that rounding never settles a tie.
_HANDICAP = 1e-10
_CALIBRATION_CELLS = 50_000
_SHARPNESS_BOUNDS, _HALVINGS = (-12.0, 12.0), 16


class Scorer(Model):
    @abstractmethod
    def scores(self, rows: Rows) -> Array:
        """By class and then row: the log of its probability, plus any constant for the row."""

    def scores_sql(self, variables: Variables) -> list[str] | None:
        return None

    def predict(self, rows: Rows) -> Array:
        return self.classify(rows)[1]

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        scores = self.scores(rows)
        chosen = (scores - _HANDICAP * np.arange(len(scores))[:, None]).argmax(axis=0)
        return chosen, np.ascontiguousarray(softmax(scores).T)

    def sql(self, variables: Variables) -> str | None:
        if (scores := self.scores_sql(variables)) is None:
            return None
        behind = [f"{s} - {literal(_HANDICAP * n)}" if n else s for n, s in enumerate(scores)]
        return best_sql(behind, variables.literals)


def calibration_rows(count: int, class_count: int) -> Array:
    """Enough rows, evenly spread, to fit `sharpness` on."""
    return np.arange(0, count, max(1, count * min(class_count, 10) // _CALIBRATION_CELLS))


def sharpness(scores: Array, target: Array) -> float:
    """The factor that turns a method's own scores into the likeliest log probabilities.

    One more row is taken to be of any class, or separate classes would make it infinite.
    """
    scores = scores - scores.mean(axis=0)
    unit = float(np.abs(scores).mean())
    if not unit > 0:
        return 1.0
    scores = scores / unit
    wanted = scores[target, np.arange(len(target))].sum() * len(target) / (len(target) + 1)
    low, high = _SHARPNESS_BOUNDS
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_too_sharp = (softmax(scores * np.exp(middle)) * scores).sum() > wanted
        low, high = (low, middle) if is_too_sharp else (middle, high)
    return float(np.exp(low)) / unit

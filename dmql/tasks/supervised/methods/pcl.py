"""Prediction by collective likelihoods of emerging patterns (Li and Wong, 2002)."""

from dataclasses import dataclass

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, number, positive_whole
from dmql.tasks.supervised.model import Training
from dmql.tasks.supervised.rules.emerging import SUPPORT, TOP, emerging_patterns
from dmql.tasks.supervised.rules.pattern_set import PatternSet
from dmql.tasks.supervised.rules.patterns import MAX_LENGTH
from dmql.tasks.supervised.rules.rule_list import COLUMNS


@dataclass(frozen=True)
class Likelihoods(PatternSet):
    """The patterns come by falling support."""

    k: int

    def totals(self, rows: Rows) -> Array:
        supports = self.supports[0]
        best = [supports[self.classes == own][: self.k] for own in range(len(self.sizes))]
        # A class with fewer than k patterns must be able to score as high as the others.
        return self.sum_first(rows, supports, [1 / (own * len(own)) for own in best])[0]

    def measures(self) -> dict[str, Array]:
        own, other = self.supports
        with np.errstate(divide="ignore"):
            return {"support": own, "growth": own / other}


def _fit(training: Training) -> Likelihoods:
    conditions, found = emerging_patterns(training, lambda own, _: own)
    return Likelihoods(conditions, *found[:3], np.bincount(training.target), training.settings["k"])


CLASSIFIER = Method(
    names=("pcl",),
    summary="Sets the k commonest jumping patterns that a row holds against its class's own k.",
    model=Likelihoods,
    fit=_fit,
    options=(
        Option("k", positive_whole, "How many patterns of each class count.", 20),
        SUPPORT,
        Option("growth", number, "Its support in the class over that in the rest. Else infinite."),
        TOP,
        MAX_LENGTH,
    ),
    columns=(*COLUMNS, "support", "growth"),
)

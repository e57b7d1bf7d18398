"""Prediction by collective likelihoods of emerging patterns (Li and Wong, 2002)."""

from dataclasses import dataclass, replace
from fractions import Fraction
from operator import itemgetter

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, number, positive_whole
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.emerging import (
    SUPPORT,
    TOP,
    class_patterns,
    emerging_patterns,
)
from dmql.tasks.shared.supervised.rules.pattern_set import PatternSet
from dmql.tasks.shared.supervised.rules.patterns import MAX_LENGTH
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS
from dmql.tasks.shared.supervised.scores import calibration_rows

_GROWTHS = (None, Fraction(10), Fraction(3))
_ENOUGH_COVERED = 0.9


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
    """Noisy classes have few jumping patterns, and a row with none could only be guessed."""
    settings, miner = training.settings, class_patterns(training)
    judged, tried = calibration_rows(len(training.rows), training.class_count), []
    rows, target = training.rows.take(judged), training.target[judged]
    for growth in [settings["growth"]] if "growth" in settings else _GROWTHS:
        attempt = replace(training, notices=[])
        if growth != settings["growth"]:
            attempt.notices.append(f"Too few rows hold a jumping pattern, so growth = {growth}.")
        found = emerging_patterns(miner, growth, lambda own, _: own, attempt)
        model = Likelihoods(miner.conditions, *found[:3], np.array(miner.sizes), settings["k"])
        tried.append((np.mean(model.classify(rows)[0] == target), model, attempt.notices))
        if model.totals(rows).any(axis=0).mean() >= _ENOUGH_COVERED:
            break
    _, model, notices = max(tried, key=itemgetter(0))
    training.notices.extend(notices)
    return model


CLASSIFIER = Method(
    names=("pcl",),
    summary="Sets the k commonest jumping patterns that a row holds against its class's own k.",
    model=Likelihoods,
    fit=_fit,
    options=(
        Option("k", positive_whole, "How many patterns of each class count.", 20),
        SUPPORT,
        Option(
            "growth",
            number,
            "Its support in the class over that in the rest. Else infinite, or if noisy 10 or 3.",
        ),
        TOP,
        MAX_LENGTH,
    ),
    columns=(*COLUMNS, "support", "growth"),
)

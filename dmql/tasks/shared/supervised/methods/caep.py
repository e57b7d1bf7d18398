"""Classification by aggregating emerging patterns (Dong, Zhang, Wong and Li, 1999)."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, number, share
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.emerging import (
    SUPPORT,
    TOP,
    class_patterns,
    emerging_patterns,
)
from dmql.tasks.shared.supervised.rules.pattern_set import SummedPatterns
from dmql.tasks.shared.supervised.rules.patterns import MAX_LENGTH
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS
from dmql.tasks.shared.supervised.scores import calibration_rows


@dataclass(frozen=True)
class EmergingPatterns(SummedPatterns):
    usual: Array
    """By class, what its scores are divided by."""

    @property
    def amounts(self) -> Array:
        return _strengths(*self.supports) / self.usual[self.classes]

    def measures(self) -> dict[str, Array]:
        own, other = self.supports
        with np.errstate(divide="ignore"):
            return {"support": own, "growth": own / other, "strength": _strengths(own, other)}


def _strengths(own: Array, other: Array) -> Array:
    return own * own / (own + other)


def _fit(training: Training) -> EmergingPatterns:
    percentile, sizes = training.settings["percentile"], np.bincount(training.target)
    miner = class_patterns(training)
    found = emerging_patterns(miner, Fraction(training.settings["growth"]), _strengths, training)
    model = EmergingPatterns(miner.conditions, *found[:3], sizes, np.ones(len(sizes)))
    usual = np.ones(len(sizes))
    for own in range(len(sizes)):
        members = np.flatnonzero(training.target == own)
        totals = model.totals(training.rows.take(members[calibration_rows(len(members), 10)]))[own]
        usual[own] = np.quantile(totals, float(percentile)) or totals.max() or 1
    return replace(model, usual=usual if percentile else model.usual)


CLASSIFIER = Method(
    names=("caep",),
    summary="Adds up the strengths of the minimal emerging patterns that a row holds, by class.",
    model=EmergingPatterns,
    fit=_fit,
    options=(
        SUPPORT,
        Option("growth", number, "Its support in the class over that in the rest.", 10),
        Option(
            "percentile",
            share,
            "A class's scores are divided by this percentile of its own rows'. With 0, by nothing.",
            Fraction(1, 2),
        ),
        TOP,
        MAX_LENGTH,
    ),
    columns=(*COLUMNS, "support", "growth", "strength"),
)

"""The association rules that predict a class, the surest first."""

import math
from fractions import Fraction

import numpy as np

from dmql.planner.options import Option, share
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.patterns import MAX_LENGTH, ClassPatterns

OPTIONS = (
    Option("support", share, "The share of all rows that a rule must get right.", Fraction(1, 100)),
    Option("confidence", share, "The share of its rows that it must get right.", Fraction(1, 2)),
    MAX_LENGTH,
)


def ranked_rules(training: Training) -> tuple[ClassPatterns, Contrasts]:
    """By confidence, support and brevity, and then as MINE CONTRASTS orders ties."""
    settings, confidence = training.settings, training.settings["confidence"]
    least = math.ceil(settings["support"] * len(training.rows))
    miner = ClassPatterns(training, [least] * training.class_count)
    odds = confidence / (1 - confidence) if confidence < 1 else None
    found = miner.find(lambda *_: odds, is_minimal=False)
    counts = found.patterns.counts
    ranks = np.unique(counts / (counts + found.others), return_inverse=True)[1]
    found = found._replace(differences=ranks * (len(training.rows) + 1.0) + counts)
    return miner, found.best(None) if len(counts) else found

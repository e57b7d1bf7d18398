"""Classification based on associations (Liu, Hsu and Ma, 1998)."""

import math
from fractions import Fraction

import numpy as np

from dmql.kernels.holders import first_holding, packed
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, share
from dmql.tasks.supervised.model import Training
from dmql.tasks.supervised.rules.patterns import MAX_LENGTH, ClassPatterns
from dmql.tasks.supervised.rules.rule_list import COLUMNS, RuleList, coverage


def _fit(training: Training) -> RuleList:
    settings, confidence = training.settings, training.settings["confidence"]
    least = math.ceil(settings["support"] * len(training.rows))
    miner = ClassPatterns(training, [least] * training.class_count)
    odds = confidence / (1 - confidence) if confidence < 1 else None
    found = miner.find(lambda *_: odds, is_minimal=False)
    # The sort is by confidence, support and brevity, and then as MINE CONTRASTS orders ties.
    counts = found.patterns.counts
    confidences = counts / (counts + found.others)
    found = found._replace(differences=_ranks(confidences) * (len(training.rows) + 1.0) + counts)
    found = found.best(None) if len(counts) else found

    covered, bits = coverage(training.rows), miner.bits
    left = np.array([packed(training.target == own) for own in range(training.class_count)])
    rules, classes, mistakes = [], [], 0
    errors = [len(training.rows) - max(miner.sizes)]
    place = -1
    while (place := first_holding(bits, found.patterns, found.classes, left, place + 1)) >= 0:
        rules.append(miner.rule(found.patterns, place))
        classes.append(int(found.classes[place]))
        taken = left & covered(rules[-1])
        left ^= taken
        decided, rest = (np.bitwise_count(own).sum(axis=1, dtype=np.int64) for own in (taken, left))
        mistakes += decided.sum() - decided[classes[-1]]
        errors.append(mistakes + rest.sum() - rest.max())
    kept = int(np.argmin(errors))
    if not kept and training.class_count > 1:
        training.notices.append("No rule at this support and confidence beats the commonest class.")
    return RuleList.of(rules[:kept], classes[:kept], training)


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


CLASSIFIER = Method(
    names=("cba",),
    summary="Association rules that predict the class, the surest first, cut to those that help.",
    model=RuleList,
    fit=_fit,
    options=(
        Option(
            "support", share, "The share of all rows that a rule must get right.", Fraction(1, 100)
        ),
        Option(
            "confidence", share, "The share of its rows that it must get right.", Fraction(1, 2)
        ),
        MAX_LENGTH,
    ),
    columns=COLUMNS,
)

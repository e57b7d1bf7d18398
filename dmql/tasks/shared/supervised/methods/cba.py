"""Classification based on associations (Liu, Hsu and Ma, 1998)."""

import numpy as np

from dmql.kernels.contrasts.holders import first_holding, packed
from dmql.planner.method import Method
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.associations import OPTIONS, ranked_rules
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS, RuleList, coverage


def _fit(training: Training) -> RuleList:
    miner, found = ranked_rules(training)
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


CLASSIFIER = Method(
    names=("cba",),
    summary="Association rules that predict the class, the surest first, cut to those that help.",
    model=RuleList,
    fit=_fit,
    options=OPTIONS,
    columns=COLUMNS,
)

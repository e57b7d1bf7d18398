"""1R (Holte, 1993)."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.items import Items
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS, RuleList
from dmql.tasks.shared.supervised.trees.conditions import Condition

_FEW_ROWS = 50


def _fit(training: Training) -> RuleList:
    items, size = Items.of(training), len(training.rows)
    commonest_first = np.argsort(-np.bincount(training.target), kind="stable")
    ranks = commonest_first.argsort()[training.target]

    def counts_of(line: Array) -> Array:
        """By value, and by class from the commonest, which so wins a tie."""
        values = (line - line.min()).astype(np.int64)
        cells = values * training.class_count + ranks
        shape = (values.max() + 1, training.class_count)
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def merit(line: Array) -> tuple[bool, int]:
        # Where most values have one row, few errors only show that the rows were memorized.
        counts = counts_of(line)
        return size < _FEW_ROWS or 2 * len(counts) <= size, counts.max(axis=1).sum()

    best = max(items.cells, key=merit)
    rules: list[list[Condition]] = []
    classes: list[int] = []
    for item, own in enumerate(commonest_first[counts_of(best).argmax(axis=1)], int(best.min())):
        condition = items.conditions[item]
        if classes[-1:] == [own] and condition.low is not None:
            rules[-1] = [rules[-1][0]._replace(high=condition.high)]
        else:
            rules.append([condition])
            classes.append(own)
    return RuleList.of(rules, classes, training)


CLASSIFIER = Method(
    names=("1r", "one_r", "one_rule"),
    summary="A rule for each value of the one column that makes the fewest errors.",
    model=RuleList,
    fit=_fit,
    columns=COLUMNS,
)

"""Keeps a statement with no thresholds from leading with coincidences.

Among thousands of rare items, some meet three times by luck, and those rules have the highest lift.
"""

import math
from typing import Any

import numpy as np

from dmql.kernels.itemsets.rules import ITEMSET
from dmql.planner.arrays import Array
from dmql.planner.task import Outcome
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.associations.miner import RuleMiner, Rules
from dmql.tasks.shared.patterns.search import Search
from dmql.tasks.shared.patterns.support import Support
from dmql.wording import counted

_FEWEST_BASKETS = 1_000
"""With fewer, hardly any rule could be told from luck."""


class AssociationMiner(RuleMiner):
    _lucky = 0

    def mine(self, part: Any) -> Outcome:
        self._lucky = 0
        outcome = super().mine(part)
        if self._lucky:
            others = "Give a threshold to see them, or mine a coarser level."
            outcome.notices.append(
                f"Left out {counted(self._lucky, 'rule')} that chance explains. {others}"
            )
            outcome.why_empty = None
        return outcome

    def _find_rows(self, search: Search, support: Support) -> tuple[int, Rules]:
        count, rows = super()._find_rows(search, support)
        is_by_lift = self._standards.is_exploring and not self.request.clauses.order_by
        if not (is_by_lift and len(rows.rules)):
            return count, rows
        counts = Counts.of(rows.rules, support.total)
        lengths = np.diff(rows.found.patterns.offsets)[rows.rules[:, ITEMSET]]
        log_candidates = log_rule_counts(len(rows.found.items), lengths)
        is_lucky = surprise(counts) < log_candidates
        if support.total < _FEWEST_BASKETS:
            is_lucky &= counts.ab < self._standards.least_chosen_count(support.total)
        else:
            lifts = MEASURES["lift"].values(counts)
            is_lucky &= is_lucky[lifts == lifts.max()].all()
        self._lucky = int(is_lucky.sum())
        return count, rows._replace(rules=rows.rules[~is_lucky])

    def least_chosen_count(self, baskets: int) -> int:
        """Chance is tested, so a rare rule may stay if it is strong."""
        return 2


def surprise(counts: Counts) -> Array:
    """Unrelated sides are this far from independence with a chance of at most about e^-surprise."""
    a, b, ab, n = counts
    seen = np.array([ab, a - ab, b - ab, n - a - b + ab])
    expected = np.array([a * b, a * (n - b), (n - a) * b, (n - a) * (n - b)]) / n
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(seen > 0, seen * np.log(seen / expected), 0).sum(axis=0)


def log_rule_counts(items: int, lengths: Array) -> Array:
    """How many rules of each one's length there could be."""
    by_length = [max(1, own * math.comb(items, own)) for own in range(lengths.max() + 1)]
    return np.array(list(map(math.log, by_length)))[lengths]

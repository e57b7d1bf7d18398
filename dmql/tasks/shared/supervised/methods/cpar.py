"""Classification by predictive association rules (Yin and Han, 2003)."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.hashing import hash_rows
from dmql.kernels.patterns import Patterns
from dmql.kernels.workers import check_stop, parallel_map
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings, at_most, positive, share
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.items import Items
from dmql.tasks.shared.supervised.rules.pattern_set import PatternSet
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS, RuleList

_LEAST_GAIN, _GAIN_A_ROW = 0.7, 0.001
_NEARLY = 0.99
_RULES_A_ROUND = 8
"""Where many conditions tie, as in a wide table, their branches would multiply without end."""
_ENOUGH_COVERED = 0.05


@dataclass(frozen=True)
class PredictiveRules(PatternSet):
    """The rules come by falling accuracy."""

    k: int

    def totals(self, rows: Rows) -> Array:
        accuracies = self.measures()["accuracy"]
        sums, taken = self.sum_first(rows, accuracies, [np.ones(self.k)] * len(self.sizes))
        return sums / np.maximum(taken, 1)

    def measures(self) -> dict[str, Array]:
        return {"accuracy": _accuracies(self.patterns.counts, self.others, len(self.sizes))}


def _accuracies(right: Array, wrong: Array, class_count: int) -> Array:
    return (right + 1) / (right + wrong + class_count)


def _fit(training: Training) -> PredictiveRules:
    items = Items.of(training)
    alike, count = _Alike.of(items, training.target), training.class_count
    by_class = parallel_map(
        lambda own: _Growth(items, alike, own, training.settings).rules(), range(count)
    )
    rules = [rule for own in by_class for rule in own]
    if not rules and count > 1:
        training.notices.append("No condition gains enough to start a rule.")
    classes = np.repeat(np.arange(count), list(map(len, by_class)))
    written = [[items.conditions[item] for item in rule] for rule in rules]
    counts = RuleList.of(written, classes.tolist(), training).counts[:-1]
    right = counts[np.arange(len(rules)), classes]
    offsets = np.cumsum([0, *map(len, rules)])
    patterns = Patterns(offsets, np.array([i for rule in rules for i in rule], np.uint32), right)
    wrong = counts.sum(axis=1) - right
    found = Contrasts(patterns, wrong, classes, _accuracies(right, wrong, count))
    found = found.best(None) if rules else found
    sizes = np.bincount(training.target)
    return PredictiveRules(items.conditions, *found[:3], sizes, training.settings["k"])


class _Alike(NamedTuple):
    """One row for all that have the same items and class, since rules cover them together."""

    by_feature: Array
    by_row: Array
    classes: Array
    counts: Array

    @staticmethod
    def of(items: Items, classes: Array) -> "_Alike":
        lines = [classes, *items.cells]
        order = np.argsort(hash_rows(lines))
        is_first = np.zeros(len(order), np.bool_)
        for line in lines:
            is_first |= np.diff(line[order], prepend=-1) != 0
        starts = np.flatnonzero(is_first)
        cells, counts = items.cells.take(order[starts], axis=1), np.diff(starts, append=len(order))
        return _Alike(cells, np.ascontiguousarray(cells.T), classes[order[starts]], 1.0 * counts)


class _Growth:
    """One class's rules. Its rows weigh less each time that a rule covers them."""

    def __init__(self, items: Items, rows: _Alike, label: int, settings: Settings) -> None:
        self._conditions, self._rows, is_member = items.conditions, rows, rows.classes == label
        self._members, self._others = np.flatnonzero(is_member), np.flatnonzero(~is_member)
        self._weights, self._decay = rows.counts.copy(), float(settings["decay"])
        self._size = self._weights[self._members].sum()
        self._least = settings["gain"] or max(_LEAST_GAIN, _GAIN_A_ROW * self._size)
        self._misses = self._tally(self._others)
        self._spare_branches = 0

    def rules(self) -> list[tuple[int, ...]]:
        found: dict[tuple[int, ...], None] = {}
        hits = self._tally(self._members)
        while self._weights[self._members].sum() > _ENOUGH_COVERED * self._size:
            self._spare_branches = _RULES_A_ROUND - 1
            grown = dict(self._grow((), self._members, self._others, hits, self._misses))
            if () in grown:
                break
            for rule, covered in grown.items():
                found[rule] = None
                hits -= self._tally(covered) * (1 - self._decay)
                self._weights[covered] *= self._decay
        return list(found)

    def _grow(
        self, rule: tuple[int, ...], members: Array, others: Array, hits: Array, misses: Array
    ) -> Iterator[tuple[tuple[int, ...], Array]]:
        """The finished rules that start so, with their rows of the class. Of those that the rule
        covers, `hits` weighs each item's rows of the class, and `misses` counts the rest."""
        check_stop()
        odds = self._weights[others].sum() / self._weights[members].sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            gains = hits * np.log(hits / (hits + misses) * (1 + odds))
        # Rounding makes equal gains tie, in whatever order the rows were added up.
        gains = np.nan_to_num(gains.round(6)) * (hits > 1e-9)
        branches = np.flatnonzero(gains >= max(gains.max() * _NEARLY, self._least))
        branches = branches[np.argsort(-gains[branches], kind="stable")][: self._spare_branches + 1]
        if not len(branches):
            yield tuple(sorted(rule)), members
            return
        self._spare_branches -= len(branches) - 1
        for item in branches.tolist():
            line = self._rows.by_feature[self._conditions[item].column]
            own, rest = members[line[members] == item], others[line[others] == item]
            yield from self._grow((*rule, item), own, rest, self._tally(own), self._tally(rest))

    def _tally(self, rows: Array) -> Array:
        cells = self._rows.by_row.take(rows, axis=0)
        each = self._weights[rows].repeat(cells.shape[1])
        return np.bincount(cells.reshape(-1), each, len(self._conditions)).astype(np.float64)


def _decay(name: str, value: tree.Values) -> Fraction:
    if (parsed := share(name, value)) > Fraction(99, 100):
        raise Error(f"{name} is at most 99%, not {value.span.text}.", value.span)
    return parsed


CLASSIFIER = Method(
    names=("cpar",),
    summary="Rules grown by FOIL's gain. The class wins whose best k for a row are the surest.",
    model=PredictiveRules,
    fit=_fit,
    options=(
        Option("k", at_most(1000), "How many rules of each class count.", 5),
        Option(
            "gain",
            positive,
            f"The least that a condition must gain. Else {_LEAST_GAIN}, or a thousandth of the "
            "class's rows if more.",
        ),
        Option("decay", _decay, "The weight that a row keeps when covered.", Fraction(2, 3)),
    ),
    columns=(*COLUMNS, "accuracy"),
)

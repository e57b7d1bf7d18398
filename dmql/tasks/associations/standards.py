"""What a statement asks of its rules, whatever their sides are made of."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import unknown
from dmql.kernels.itemsets.rules import COUNT
from dmql.language import tree
from dmql.planner.arrays import Array, floats, to_arrow
from dmql.planner.options import UNLIMITED, Option, listed, positive_whole, show_share
from dmql.planner.task import Request
from dmql.tasks.associations.measures import MEASURES, Counts, totals_of

SIDES = ("antecedent", "consequent")
COLUMNS = (*SIDES, "count", "support", "confidence", "lift", "leverage", "conviction")
RULE_OPTIONS = (
    Option("antecedent", listed, "The items that a rule's left side is drawn from."),
    Option("consequent", listed, "The items that a rule's right side is drawn from."),
    Option("max_antecedent", positive_whole, "The most items on the left.", UNLIMITED),
    Option("max_consequent", positive_whole, "The most items on the right.", UNLIMITED),
    *(measure.option for measure in MEASURES.values()),
)
PATTERNS_PER_RULE = 30
"""How many more patterns than rules a trial count may give."""

_CONFIDENCE, _EXPLORING_CONFIDENCE = Fraction(1, 2), Fraction(1, 10)
_ENOUGH_CASES = 5


class Standards:
    def __init__(self, request: Request) -> None:
        settings = request.settings
        thresholds = ("support", "count", "significance", *MEASURES)
        self.is_exploring = not any(name in settings for name in thresholds)
        self.is_nonredundant = "NONREDUNDANT" in request.modifiers or self.is_exploring
        self.bounds = {name: settings[name] for name in MEASURES if name in settings}
        """On the measures besides confidence."""
        default = _EXPLORING_CONFIDENCE if self.is_exploring else _CONFIDENCE
        self.confidence: Fraction = self.bounds.pop("confidence", default)
        self.lengths = [(1, min(settings[f"max_{side}"], UNLIMITED)) for side in SIDES]
        self._shown = {name: MEASURES[name] for name in COLUMNS if name in MEASURES}
        if self.is_exploring:
            self._explore(request)

    def _explore(self, request: Request) -> None:
        single = "max_consequent" not in request.settings and not request.clauses.metapattern
        if single:
            self.lengths[1] = (1, 1)
        request.context.notices.append(
            "No threshold was given, so these are the non-redundant rules with "
            f"{'one consequent and ' * single}confidence {show_share(self.confidence)} or more."
        )

    def least_chosen_count(self, baskets: int) -> int:
        """The rarest rules have the highest lift, and the more baskets, the more meet by luck."""
        return min(max(2, baskets.bit_length() - 3), _ENOUGH_CASES) if self.is_exploring else 2

    def show(self, names: Iterable[tree.Selection]) -> None:
        """Adds the measures that ANALYZE names."""
        for selection in names:
            name = selection.expression.text.lower()
            if name in MEASURES:
                self._shown[selection.alias.text if selection.alias else name] = MEASURES[name]
            elif name not in COLUMNS:
                raise unknown("measure", selection.expression.text, MEASURES, selection.expression)

    def thresholds(self) -> dict[str, Any]:
        bounds = {"confidence": self.confidence, **self.bounds}
        return {name: float(bound) for name, bound in bounds.items()}

    def columns(self, rules: Array, total: int | Array) -> dict[str, pa.Array]:
        """Those after the sides."""
        counts = Counts.of(rules, total)
        return {
            "count": to_arrow(rules[:, COUNT].astype(np.int64)),
            "support": to_arrow(counts.ab / np.maximum(total, 1)),
            **{name: floats(measure.values(counts)) for name, measure in self._shown.items()},
        }


def passing(rules: Array, total: int | Array, bounds: dict[str, Fraction]) -> Array:
    for name, bound in bounds.items():
        passes = MEASURES[name].passes(rules, total, bound)
        rules, total = rules[passes], totals_of(total, passes)
    return rules

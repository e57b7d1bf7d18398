"""Classification by multiple association rules (Li, Han and Pei, 2001)."""

from dataclasses import dataclass

import numpy as np

from dmql.kernels.contrasts.holders import first_holding, packed
from dmql.kernels.sequences.searches import compare
from dmql.planner.arrays import Array
from dmql.planner.method import Method
from dmql.planner.options import Option, at_most
from dmql.tasks.associations.measures import MEASURES
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.associations import OPTIONS, ranked_rules
from dmql.tasks.shared.supervised.rules.pattern_set import SummedPatterns
from dmql.tasks.shared.supervised.rules.rule_list import COLUMNS

_CRITICAL = 3.841458820694124  # Chi-squared at 5%.
_CHI_SQUARED = MEASURES["chi_squared"]


@dataclass(frozen=True)
class WeightedRules(SummedPatterns):
    @property
    def amounts(self) -> Array:
        """Chi-squared times its share of the most that the rule's margins allow."""
        counts = self.counts
        most = _CHI_SQUARED.values(counts._replace(ab=np.minimum(counts.a, counts.b)))
        return _CHI_SQUARED.values(counts) ** 2 / most

    def measures(self) -> dict[str, Array]:
        return {"chi_squared": _CHI_SQUARED.values(self.counts), "weight": self.amounts}


def _fit(training: Training) -> WeightedRules:
    miner, found = ranked_rules(training)
    sizes = np.array(miner.sizes)
    found = found.where(_are_general(found))
    counts = WeightedRules(miner.conditions, *found[:3], sizes).counts
    is_positive = MEASURES["leverage"].values(counts) > 0
    found = found.where(is_positive & (_CHI_SQUARED.values(counts) >= _CRITICAL))
    found = found.take(_covering(found, miner.bits, training))
    if not found.patterns.size and training.class_count > 1:
        training.notices.append("No rule at this support and confidence does better than chance.")
    return WeightedRules(miner.conditions, *found[:3], sizes)


def _are_general(found: Contrasts) -> Array:
    """Flags the rules that no earlier one of their class has a part of the conditions of."""
    flags = np.ones(found.patterns.size, np.bool_)
    for label in np.unique(found.classes):
        places = np.flatnonzero(found.classes == label).astype(np.uint32)

        def strike(parts: Array, wholes: Array, places: Array = places) -> None:
            flags[places[wholes[parts < wholes]]] = False

        own = found.patterns.take(places)
        compare(own, own, strike, is_contiguous=False)
    return flags


def _covering(found: Contrasts, bits: Array, training: Training) -> Array:
    """The rules that get a row right which too few earlier ones have covered."""
    (offsets, items, _), kept, place = found.patterns, [], -1
    left = np.array([packed(training.target == own) for own in range(training.class_count)])
    # Line n has the rows that more than n of the rules have covered.
    covered = np.zeros((training.settings["coverage"], left.shape[1]), np.uint64)
    while (place := first_holding(bits, found.patterns, found.classes, left, place + 1)) >= 0:
        kept.append(place)
        rows = np.bitwise_and.reduce(bits[items[offsets[place] : offsets[place + 1]]])
        covered[1:] |= covered[:-1] & rows
        covered[0] |= rows
        left &= ~covered[-1]
    return np.array(kept, np.uint32)


CLASSIFIER = Method(
    names=("cmar",),
    summary="Association rules that predict the class. Those a row passes vote, by chi-squared.",
    model=WeightedRules,
    fit=_fit,
    options=(
        *OPTIONS,
        Option("coverage", at_most(100), "A row calls for no more rules once so many cover it.", 4),
    ),
    columns=(*COLUMNS, "chi_squared", "weight"),
)

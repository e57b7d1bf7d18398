"""Each class's minimal emerging patterns, the best first."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.options import Option, positive_whole, share
from dmql.tasks.contrasts.found import Contrasts
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.patterns import ClassPatterns

SUPPORT = Option(
    "support", share, "The share of its class that must hold a pattern.", Fraction(1, 100)
)
TOP = Option("top", positive_whole, "The most patterns to keep for a class.", 1000)


def class_patterns(training: Training) -> ClassPatterns:
    sizes, support = np.bincount(training.target).tolist(), training.settings["support"]
    return ClassPatterns(training, [math.ceil(support * size) for size in sizes])


def emerging_patterns(
    miner: ClassPatterns,
    growth: Fraction | None,
    merit: Callable[[Array, Array], Array],
    training: Training,
) -> Contrasts:
    """With no `growth`, they jump. `merit` is of the supports in the class and in the rest."""
    settings, sizes = training.settings, np.array(miner.sizes)

    def odds(own: int, other: int) -> Fraction | None:
        return None if growth is None else max(growth, Fraction(0)) * own / other

    found = miner.find(odds, is_minimal=True)
    if found.patterns.size:
        own = sizes[found.classes]
        merits = merit(found.patterns.counts / own, found.others / (sizes.sum() - own))
        found = found._replace(differences=merits).best(None)
    elif len(sizes) > 1:
        training.notices.append("No pattern reaches this support and growth.")
    by_class = (
        np.flatnonzero(found.classes == own)[: settings["top"]] for own in range(len(sizes))
    )
    kept = np.sort(np.concatenate(list(by_class))).astype(np.uint32)
    if len(kept) < found.patterns.size:
        training.notices.append(f"Kept each class's {settings['top']:,} strongest patterns (top).")
    return found.take(kept)

"""Keeps a statement with no thresholds from listing one finding again and again.

A strong contrast stays strong with any item that nearly everyone has, so such copies would lead.
"""

import numpy as np

from dmql.kernels.sequences.searches import compare
from dmql.planner.arrays import Array
from dmql.tasks.contrasts.found import Contrasts

LEAST_GAIN = 1.25
"""The factor by which an item must set the classes further apart, to be worth listing."""


def distinct(found: Contrasts, *, is_contiguous: bool) -> Contrasts:
    """Those with well over the growth of each that is kept, is of their class and lies in them."""
    lengths, kept = np.diff(found.patterns.offsets), []
    for label in np.unique(found.classes):
        shorter, is_own = Contrasts.joined([]), found.classes == label
        for length in np.unique(lengths[is_own]):
            longer = found.where(is_own & (lengths == length))
            longer = longer.where(_improve_on(shorter, longer, is_contiguous))
            shorter = Contrasts.joined([shorter, longer])
        kept.append(shorter)
    return Contrasts.joined(kept)


def _improve_on(shorter: Contrasts, longer: Contrasts, is_contiguous: bool) -> Array:
    flags = np.ones(longer.patterns.size, np.bool_)

    def drop(parts: Array, wholes: Array) -> None:
        # The ratio of two growths, crosswise. Nothing improves on an infinite one.
        after = 1.0 * longer.patterns.counts[wholes] * shorter.others[parts]
        before = 1.0 * shorter.patterns.counts[parts] * longer.others[wholes]
        flags[wholes[(after < LEAST_GAIN * before) | (after == 0)]] = False

    compare(shorter.patterns, longer.patterns, drop, is_contiguous=is_contiguous)
    return flags

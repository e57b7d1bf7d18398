"""For diagrams that are laid out here, in pixels from the top left, and not by axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from wcwidth import wcwidth

from dmql.display.charts.marks import Array, Spec, Variable, marks, numbers

_NARROW, _BROAD = set("ijlt.,:;'!|()[] fr-I"), set("mwMW@%→⇒…")
_BEND = np.linspace(0, 1, 13)
_EASE = _BEND**2 * (3 - 2 * _BEND)


def pixels(values: ArrayLike) -> Variable:
    return numbers("", np.round(np.asarray(values, np.float64), 1)).using(scale=None)


def text_width(text: str, size: float = 12) -> float:
    """An estimate, which errs on the wide side."""
    return size * sum(
        0.32 if letter in _NARROW
        else 0.95 if letter in _BROAD
        else 0.7 if letter.isupper()
        else 0.57 * max(wcwidth(letter), 0)
        for letter in text
    )  # fmt: skip


def written(
    x: ArrayLike, y: ArrayLike, text: Variable, tips: Sequence[Variable] = (), **look: Any
) -> Spec | None:
    mark = {"type": "text", "align": "left", "fontSize": 12, **look}
    return marks(mark, tips, x=pixels(x), y=pixels(y), text=text) if len(text) else None


def bends(starts: ArrayLike, ends: ArrayLike, *, is_eased: bool = False) -> Array:
    """[curve, point]: even steps across, or eased steps up, which together make S-curves."""
    first, last = np.asarray(starts)[:, None], np.asarray(ends)[:, None]
    return first + (last - first) * (_EASE if is_eased else _BEND)


def spread(wanted: Array, gap: float, low: float, high: float) -> Array:
    """Positions in the same order, moved until they are a gap apart and within bounds."""
    order = np.argsort(wanted, kind="stable")
    steps = gap * np.arange(len(wanted))
    base = wanted[order] - steps
    base = (np.maximum.accumulate(base) + np.minimum.accumulate(base[::-1])[::-1]) / 2
    placed = np.empty(len(wanted))
    placed[order] = np.maximum(np.minimum(base, high - steps.max(initial=0)), low) + steps
    return placed

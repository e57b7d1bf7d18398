"""What a kind of picture declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from dmql.display.charts.marks import Spec
from dmql.display.charts.subject import NoPictureError, Subject

__all__ = ["Figure", "Fit", "NoPictureError", "Picture"]


class Fit(IntEnum):
    """How well a picture suits a result. The best fit is drawn unless another is named."""

    NO = 0
    POSSIBLE = 1
    """It can be drawn of such columns, but is seldom what is wanted."""
    GENERAL = 2
    """The natural picture of such columns, whatever they mean."""
    ALSO = 3
    """Made for this kind of result, as a second view."""
    BEST = 4

    def when(self, condition: object) -> "Fit":
        return self if condition else Fit.NO


@dataclass(frozen=True)
class Figure:
    spec: Spec
    title: str
    notes: Sequence[str] = ()
    """Sentences under the title: how to read it, and what was sampled, merged or left out."""


@dataclass(frozen=True)
class Picture:
    names: tuple[str, ...]
    """What users call it, its name first. Pictures of different results may share a name."""
    fits: Callable[[Subject], Fit]
    """Judges a result that has rows. It must be quick, and must not fetch the backdrop."""
    draw: Callable[[Subject], Figure]
    is_by_partition: bool = True
    """Whether each partition gets a panel, and is handed over without the partition's columns."""
    is_general: bool = False
    """Whether it knows nothing of mining, and so stands back where one is made for the result."""

    @property
    def name(self) -> str:
        return self.names[0]

"""How unlikely a dependence must be, given how many were tried."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.options import Option, Settings, share, show_share

SIGNIFICANCE = Option(
    "significance",
    share,
    "The chance allowed of reporting anything that is only noise. 5%, unless `p_value` is given.",
)

_USUAL = Fraction(1, 20)


class Bar(NamedTuple):
    """Pearson's statistic alone is too generous far out in the tail, so both must pass."""

    chi_squared: float
    likelihood_ratio: float


class Test:
    def __init__(self, settings: Settings) -> None:
        shares = {name: settings[name] for name in ("significance", "p_value") if name in settings}
        self._shares = shares or {"significance": _USUAL}

    def __str__(self) -> str:
        return " and ".join(f"{name} = {show_share(own)}" for name, own in self._shares.items())

    @property
    def thresholds(self) -> dict[str, float]:
        return {name: float(own) for name, own in self._shares.items()}

    def bar(self, length: int, tested: int, freedom: int = 1) -> Bar:
        """Pairs share half of the significance, triples a quarter, and so on."""
        from scipy.special import chdtri

        shares, corrected = self.thresholds, -np.inf
        if "significance" in shares:
            corrected = chdtri(freedom, shares["significance"] / 2 ** (length - 1) / tested)
        return Bar(max(corrected, chdtri(freedom, shares.get("p_value", 1))), corrected)


def likelihood_ratio(observed: Array, expected: Array) -> Array:
    """The G statistic, of tables by cell and then table."""
    return 2 * (observed * np.log(np.maximum(observed, 1) / expected)).sum(axis=0)

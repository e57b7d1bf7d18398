"""What a method of forecasting is handed, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.options import Settings


@dataclass(frozen=True)
class Problem:
    values: Array
    """A row for each series, with no gaps. Its values lie about zero, and are about 1 in size."""
    season: int
    is_log: bool
    horizon: int
    settings: Settings


class Forecast(NamedTuple):
    """A row for each series."""

    means: Array
    """Each value's forecast from those before it, NaN where there is none, and then the future."""
    variances: Array
    """By step into the future."""
    freedom: Array
    """The degrees of freedom of those."""
    names: Array
    parameters: Array
    """A dictionary. The values of `IN_UNITS` are in the problem's units."""


IN_UNITS = ("mean", "drift", "sigma")


def objects(values: list[object]) -> Array:
    return np.fromiter(values, object, len(values))


def criterion(cost: Array, length: int, parameters: Array) -> Array:
    """Akaike's, corrected for short series. Infinite where there are too few values."""
    spare = length - parameters - 2
    own = length * np.log(cost / length + 1e-20) + 2 * (parameters + 1) * length / spare
    return np.where((spare > 0) & np.isfinite(own), own, np.inf)

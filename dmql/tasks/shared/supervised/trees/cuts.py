"""Where in the gap between two training values a cut lies, and how it is written."""

import math
from typing import Literal

import numpy as np

from dmql.kernels.jit import Array
from dmql.planner.features.feature import WHOLE, Feature

Place = Literal["middle", "low", "high"]

_FEWEST_DIGITS, _EXACT_DIGITS, _EXACT_FLOAT_DIGITS = 4, 15, 7
_ROUND_SECONDS = (86_400, 3_600, 60, 1)


def place_cuts(nodes: Array, features: list[Feature], place: Place) -> None:
    """Growing leaves each cut at the low end of its gap."""
    for at in np.flatnonzero(_has_gap(nodes)):
        low, high = float(nodes["cut"][at]), float(nodes["next_value"][at])
        if place == "high":
            nodes["cut"][at] = math.nextafter(high, low)
        elif place == "middle":
            nodes["cut"][at] = round_middle(low, high, features[nodes["column"][at]])


def centre_cuts(nodes: Array) -> None:
    """For trees that no one reads."""
    low, high = nodes["cut"], nodes["next_value"]
    middle = low / 2 + high / 2
    np.copyto(low, middle, where=_has_gap(nodes) & (low < middle) & (middle < high))


def _has_gap(nodes: Array) -> Array:
    return (nodes["branches"] > 0) & (nodes["routes"] == 0) & np.isfinite(nodes["cut"])


def round_middle(low: float, high: float, feature: Feature) -> float:
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    if feature.kind == "date" or WHOLE.fullmatch(feature.type):
        return float(math.floor(middle)) if middle < high else low
    if feature.kind == "number":
        digits = range(_FEWEST_DIGITS, _EXACT_DIGITS + 1)
        near = (float(f"{middle:.{count}g}") for count in digits)
    else:
        near = (float(round(middle / step) * step) for step in _ROUND_SECONDS)
    cut = next((cut for cut in near if abs(cut - middle) <= slack), low)
    cut = float(np.float32(cut)) if feature.type == "FLOAT" else cut
    return cut if low <= cut < high else low


def show_cut(cut: float, feature: Feature) -> str:
    """SQL reads a plain number as a DECIMAL, and converts only short ones exactly."""
    if feature.type == "FLOAT" and abs(cut) <= float(np.finfo(np.float32).max):
        short = str(np.float32(cut)).removesuffix(".0")
        if "e" not in short and len(short.lstrip("-")) <= _EXACT_FLOAT_DIGITS:
            return short
    text = feature.show(cut)
    is_long = feature.kind == "number" and "e" not in text and len(text) > _EXACT_DIGITS + 1
    return f"{text}e0" if is_long else text

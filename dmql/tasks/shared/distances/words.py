"""How descriptions and reasons speak of a feature."""

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature

_DIGITS_THAT_COUNT = 8


def extremes(feature: Feature) -> tuple[str, str]:
    is_time = feature.kind in ("date", "timestamp") or feature.type == "TIME"
    return ("early", "late") if is_time else ("low", "high")


def category_words(feature: Feature, code: int) -> str:
    if code >= len(feature.categories):
        return f"no {feature.name}"
    if isinstance(feature.element, str):
        return f"{'with' if feature.categories[code] == 'true' else 'without'} {feature.element}"
    return f"{feature.name} = {feature.categories[code]}"


def rounded(feature: Feature, values: Array, others: Array | float) -> Array:
    """To two digits, and to more where it takes more to show how far off the others are."""
    if feature.kind != "number":
        return values.round()
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        own, gap = (np.floor(np.log10(np.abs(sizes))) - 1 for sizes in (values, values - others))
    exponents = np.fmin(np.fmax(own, gap - _DIGITS_THAT_COUNT), gap)
    exponents = np.where(np.isfinite(exponents), exponents, np.nan_to_num(own)).clip(-300, 300)
    up, down = 10 ** (-exponents).clip(0), 10 ** exponents.clip(0)
    return np.round(values * up / down) / up * down + 0.0


def number_words(feature: Feature, value: float) -> str:
    """As a rule writes it, less the quotes and the type's name."""
    return feature.show(value).rpartition(" '")[2].rstrip("'")

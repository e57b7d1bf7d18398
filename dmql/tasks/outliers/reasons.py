"""Says in words why rows stand out. Each distinct phrase is written once, however many have it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.tasks.distances.words import category_words, extremes

_MOST_CAUSES, _LEAST_SHARE = 2, 0.3
_DIGITS = 3
_NO_CAUSE = "nothing unusual"


def reasons(rows: Rows, blame: Array, usual: Array) -> pa.Array:
    """The features most to blame. `blame` is used up."""
    is_same = (rows.values == usual) | (np.isnan(rows.values) & np.isnan(usual))
    blame[is_same] = 0
    places, floor = np.arange(len(rows)), blame.max(axis=0, initial=0) * _LEAST_SHARE
    phrases, chosen = [_NO_CAUSE, ""], []
    for rank in range(_MOST_CAUSES):
        causes, largest = np.full(len(rows), -1), floor.copy()
        for index, own in enumerate(blame):
            causes[own > largest] = index
            np.maximum(largest, own, out=largest)
        blame[causes, places] *= causes < 0
        numbers = np.full(len(rows), min(rank, 1))
        for index in np.flatnonzero(np.bincount(causes + 1)[1:]).tolist():
            blamed = np.flatnonzero(causes == index)
            feature, values = rows.features[index], rows.values[index, blamed]
            write = _of_categories if feature.is_category else _of_numbers
            texts, picks = write(feature, values, usual[index, blamed])
            numbers[blamed] = len(phrases) + picks
            phrases += [", " * bool(rank) + text for text in texts]
        chosen.append(numbers)
    known, nothing = arrays.strings(phrases), arrays.strings([""])[0]
    return pc.binary_join_element_wise(*(known.take(arrays.to_arrow(n)) for n in chosen), nothing)


def _of_numbers(feature: Feature, values: Array, usual: Array) -> tuple[list[str], Array]:
    distinct, picks = np.unique(_rounded(feature, usual, values), return_inverse=True)
    shown = [feature.show(value).rpartition(" '")[2].rstrip("'") for value in distinct.tolist()]
    levels = (*extremes(feature), "no")
    texts = [f"{level} {feature.name} (usually {text})" for text in shown for level in levels]
    return texts, len(levels) * picks + np.where(np.isnan(values), 2, values > usual)


def _rounded(feature: Feature, usual: Array, values: Array) -> Array:
    """To a few digits, and to more where those would not tell it from the row's own value."""
    if feature.kind != "number":
        return usual.round()
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        coarse = np.floor(np.log10(np.abs(usual))) - (_DIGITS - 1)
        fine = np.floor(np.log10(np.abs(values - usual)))
        exponents = np.nan_to_num(np.fmin(np.fmax(coarse, fine - _DIGITS), fine)).clip(-300, 300)
    up, down = 10 ** (-exponents).clip(0), 10 ** exponents.clip(0)
    return np.round(usual * up / down) / up * down + 0.0


def _of_categories(feature: Feature, values: Array, usual: Array) -> tuple[list[str], Array]:
    names = [*feature.categories, "none"]
    own, theirs = (np.fmin(codes, len(names) - 1).astype(np.int64) for codes in (values, usual))
    distinct, picks = np.unique(own * len(names) + theirs, return_inverse=True)
    is_set = isinstance(feature.element, str)
    return [
        category_words(feature, code) + f" (usually {names[other]})" * (not is_set)
        for code, other in zip(*np.divmod(distinct, len(names)), strict=True)
    ], picks

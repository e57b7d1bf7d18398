"""Says why rows stand out. Each distinct phrase is written once, however many rows have it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.tasks.shared.distances.words import category_words, extremes, number_words, rounded

_MOST_CAUSES, _LEAST_SHARE = 2, 0.3
NO_CAUSE = "nothing unusual"


class Causes(NamedTuple):
    """By rank and then row."""

    features: Array
    """-1 for none."""
    expected: Array

    @staticmethod
    def blank(count: int) -> "Causes":
        return Causes(np.full((_MOST_CAUSES, count), -1, np.int32), np.zeros((_MOST_CAUSES, count)))

    @staticmethod
    def of(rows: Rows, blame: Array, expected: Array) -> "Causes":
        """From arrays by feature and row: its part in the score, and a value that has none."""
        blame[(rows.values == expected) | (np.isnan(rows.values) & np.isnan(expected))] = 0
        places, floor = np.arange(len(rows)), blame.max(axis=0) * _LEAST_SHARE
        features, blame = Causes.blank(len(rows)).features, np.ascontiguousarray(blame.T)
        for own in features:
            worst = blame.argmax(axis=1)
            own[:] = np.where(blame[places, worst] > floor, worst, -1)
            blame[places, worst] = 0
        return Causes(features, expected[features, places])


def reasons(rows: Rows, causes: Causes, order: Array) -> pa.Array:
    """Those of some rows, in that order."""

    def clauses(rank: int) -> pa.Array:
        phrases, numbers = ["" if rank else NO_CAUSE], np.zeros(len(rows), np.int32)
        for index in np.flatnonzero(np.bincount(causes.features[rank] + 1)[1:]).tolist():
            feature, blamed = rows.features[index], np.flatnonzero(causes.features[rank] == index)
            write = _of_categories if feature.is_category else _of_numbers
            texts, picks = write(feature, rows.values[index, blamed], causes.expected[rank, blamed])
            numbers[blamed] = len(phrases) + picks
            phrases += [", " * bool(rank) + text for text in texts]
        return arrays.strings(phrases).take(arrays.to_arrow(numbers[order]))

    parts = parallel_map(clauses, range(_MOST_CAUSES))
    return pc.binary_join_element_wise(*parts, arrays.strings([""])[0])


def _of_numbers(feature: Feature, values: Array, expected: Array) -> tuple[list[str], Array]:
    distinct, picks = np.unique(rounded(feature, expected, values), return_inverse=True)
    shown = [number_words(feature, value) for value in distinct.tolist()]
    levels = (*extremes(feature), "no")
    texts = [f"{level} {feature.name} (expected {text})" for text in shown for level in levels]
    return texts, len(levels) * picks + np.where(np.isnan(values), 2, values > expected)


def _of_categories(feature: Feature, values: Array, expected: Array) -> tuple[list[str], Array]:
    names = [*feature.categories, "none"]
    own, theirs = (np.fmin(codes, len(names) - 1).astype(np.int64) for codes in (values, expected))
    distinct, picks = np.unique(own * len(names) + theirs, return_inverse=True)
    is_set = isinstance(feature.element, str)
    return [
        category_words(feature, code) + f" (expected {names[other]})" * (not is_set)
        for code, other in zip(*np.divmod(distinct, len(names)), strict=True)
    ], picks

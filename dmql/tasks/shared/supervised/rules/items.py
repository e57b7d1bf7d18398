"""Rows as items: for each feature, the one value or range that a row has."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.bins import FEW_VALUES
from dmql.planner.features.feature import Feature
from dmql.tasks.contrasts.cuts import class_cuts
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.trees.conditions import Condition
from dmql.tasks.shared.supervised.trees.cuts import round_middle

_ROWS_TO_CUT_BY = 50_000


@dataclass(frozen=True)
class Items:
    conditions: list[Condition]
    """By item. Some row has each, and a feature's are in ascending order, with NULL last."""
    cells: Array
    """By feature and row, the item."""

    @staticmethod
    def of(training: Training) -> "Items":
        """Numbers are cut where the classes change."""
        found = parallel_map(lambda n: _items(training, n), range(len(training.rows.features)))
        conditions: list[Condition] = []
        cells = np.empty(training.rows.values.shape, np.uint32)
        for line, (own, codes) in zip(cells, found, strict=True):
            line[:] = codes + len(conditions)
            conditions += own
        return Items(conditions, cells)


def _items(training: Training, column: int) -> tuple[list[Condition], Array]:
    feature, values = training.rows.features[column], training.rows.values[column]
    if feature.is_category:
        codes, null = training.rows.codes(column), len(feature.categories) + 1
    else:
        cuts = _cuts(values, training.target, feature)
        codes, null = np.searchsorted([*cuts, np.inf], values), len(cuts) + 1
        ranges = list(pairwise([None, *cuts, None]))

    def condition(code: int) -> Condition:
        if code == null:
            return Condition(column, True, takes_numbers=False)
        if feature.is_category:
            return Condition(column, False, listed=(code,))
        return Condition(column, False, *ranges[code])

    is_used = np.bincount(codes) > 0
    return list(map(condition, np.flatnonzero(is_used).tolist())), (is_used.cumsum() - 1)[codes]


def _cuts(values: Array, target: Array, feature: Feature) -> list[float]:
    present = np.flatnonzero(~np.isnan(values))
    if len(present) > _ROWS_TO_CUT_BY:
        present = np.random.default_rng(0).choice(present, _ROWS_TO_CUT_BY, replace=False)
    distinct, places = np.unique(values[present], return_inverse=True)
    is_few = len(distinct) <= FEW_VALUES
    starts = range(1, len(distinct)) if is_few else class_cuts(places, target[present])
    return [round_middle(float(distinct[at - 1]), float(distinct[at]), feature) for at in starts]

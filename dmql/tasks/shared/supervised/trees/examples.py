"""Training rows in the form that trees grow from."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.jit import Array
from dmql.kernels.trees.bins import MOST_CATEGORIES, Binned, bin_columns
from dmql.kernels.trees.growth import TooLargeError, grow, rows_of
from dmql.kernels.trees.state import Growth, Tree
from dmql.planner.features.feature import Feature
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.trees.pruning import Pruner

EXACT_ROWS = 10_000
"""Up to here every cut is tried. Beyond, 256 or so are, and then all those near the best."""


class Examples(NamedTuple):
    binned: Binned
    target: Array
    class_count: int
    weights: Array | float
    unit: float
    """The power of two that numbers are divided by, so that their squares do not overflow."""

    def grow(
        self,
        growth: Growth,
        *,
        draws: Array | None = None,
        seed: int = 0,
        pruner: Pruner | None = None,
    ) -> Tree:
        """`draws` tells how many times each row counts. The pruner says where to stop."""
        rows = self.rows() if draws is None else self._drawn(draws)
        least_loss = (pruner or Pruner()).least_loss
        with growing(self.class_count):
            return grow(self.binned, rows, self.class_count or 1, growth, seed, least_loss)

    def rows(self, masses: Array | float = 1.0) -> Array:
        values, slots = (self.weights, self.target) if self.class_count else (self.target, 0)
        return rows_of(values, slots, masses, len(self.target))

    def _drawn(self, draws: Array) -> Array:
        places = np.flatnonzero(draws > 0)
        weights = self.weights if isinstance(self.weights, float) else self.weights[places]
        rows = self._replace(target=self.target[places], weights=weights).rows(draws[places])
        rows["index"] = places
        return rows


@contextmanager
def growing(class_count: int) -> Iterator[None]:
    try:
        yield
    except TooLargeError:
        message = f"The tree grows too large to hold for {class_count:,} classes."
        raise Error(message, hint="Raise min_leaf, or lower max_depth.") from None


def examples_of(training: Training, *, exact_rows: int = EXACT_ROWS) -> Examples:
    categories, target, unit = category_counts(training.rows.features), training.target, 1.0
    binned = bin_columns(training.rows.values, categories, is_exact=len(target) <= exact_rows)
    if not training.class_count:
        unit = unit_for(np.abs(target).max())
        target = target / unit
    weights = 1.0 if training.weights is None else training.weights
    return Examples(binned, target, training.class_count, weights, unit)


def unit_for(largest: float) -> float:
    return math.ldexp(0.5, math.frexp(largest)[1])


def category_counts(features: list[Feature]) -> list[int | None]:
    """None for a number."""
    for feature in features:
        if len(feature.categories) > MOST_CATEGORIES:
            raise Error(
                f"{feature.name} has {len(feature.categories):,} values, "
                f"and a tree splits at most {MOST_CATEGORIES:,}.",
                hint="Leave it out, or group its values.",
            )
    return [len(f.categories) if f.is_category else None for f in features]

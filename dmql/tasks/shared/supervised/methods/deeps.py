"""Decision-making by emerging patterns, found for each case anew (Li, Dong and Ramamohanarao)."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.contrasts.shared_values import Examples, votes
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.features.rows import Rows
from dmql.planner.method import Method
from dmql.planner.options import Option, share
from dmql.tasks.shared.models.options import check_rows
from dmql.tasks.shared.supervised.model import Training, Variables
from dmql.tasks.shared.supervised.scores import Scorer

MOST_ROWS = 100_000
MOST_EFFORT = 3 * 10**11
"""Comparisons, for a batch of cases. So many take a few minutes."""

_TRIAL_CASES = 8
_COLUMNS = ("class", "count")
_CELLS_A_BATCH = 1 << 25
_NULL, _FARTHEST = -1e6, 1e3
_SLACK = 1e-6  # For numbers that are exactly the tolerance apart, and rounded to float32.
_TIE_BREAK = 1e-9


@dataclass(frozen=True)
class Cases(Scorer):
    """A row votes for its class if what it shares with a case is a jumping pattern."""

    values: Array
    """The training rows as `Rows` holds them, those of a class together."""
    sizes: Array
    reaches: Array
    """By feature, the tolerance, which is 0 for a category."""
    lows: Array
    widths: Array
    """Half of each number's range, so that it cannot overflow. For a category, 0."""

    def _scaled(self, values: Array) -> Array:
        """Numbers run from 0 to 1. NULL is a value like any other."""
        scaled, is_number = values.copy(), self.widths > 0
        with np.errstate(over="ignore"):
            shares = (values[is_number].T / 2 - self.lows[is_number] / 2) / self.widths[is_number]
        scaled[is_number] = shares.T.clip(-_FARTHEST, _FARTHEST)
        return np.nan_to_num(scaled, nan=_NULL).astype(np.float32)

    @cached_property
    def _examples(self) -> Examples:
        reaches = (self.reaches + _SLACK).astype(np.float32)
        return Examples(self._scaled(self.values), np.cumsum([0, *self.sizes]), reaches)

    def batch_size(self) -> int:
        """The cost is judged by the rows that are given at once."""
        return _CELLS_A_BATCH // (len(self.values) + len(self.sizes))

    def scores(self, rows: Rows) -> Array:
        """Where no row votes, or the votes tie, the rows that share the most values decide."""
        cases = self._scaled(rows.values)
        for line, feature in zip(cases, rows.features, strict=True):
            if isinstance(feature.element, str):  # That two lists lack an element is no pattern.
                line[line != [*feature.categories, "true"].index("true")] = np.nan
        self._check_cost(cases)
        alone, nearest, _ = votes(self._examples, np.ascontiguousarray(cases.T))
        ties = (nearest + self.sizes / self.sizes.sum()) / (nearest.sum(axis=1, keepdims=True) + 1)
        return np.log(alone / self.sizes + _TIE_BREAK * ties).T

    def _check_cost(self, cases: Array) -> None:
        """The more ways in which rows match a case, the longer it takes, so a few are tried."""
        size = cases.shape[1]
        if size > _TRIAL_CASES:
            tried = np.ascontiguousarray(cases[:, :: size // _TRIAL_CASES].T)
            if votes(self._examples, tried).effort * size > MOST_EFFORT * len(tried):
                message = "With so many rows and columns, deeps would take many minutes."
                raise Error(message, hint="USING cpar scales to this many. Or mine a sample.")

    def table(self, variables: Variables) -> pa.Table:
        return arrays.table_of({"class": variables.classes, "count": to_arrow(self.sizes)})


def _fit(training: Training) -> Cases:
    check_rows(len(training.rows), MOST_ROWS, "deeps", "cpar")
    rows = training.rows.take(np.argsort(training.target, kind="stable"))
    is_number = np.array([not feature.is_category for feature in rows.features])
    lows, highs = (np.nan_to_num(end.reduce(rows.values, axis=1)) for end in (np.fmin, np.fmax))
    widths = np.where(highs / 2 > lows / 2, highs / 2 - lows / 2, 0.5) * is_number
    reaches = float(training.settings["tolerance"]) * is_number
    return Cases(rows.values, np.bincount(training.target), reaches, lows, widths)


CLASSIFIER = Method(
    names=("deeps",),
    summary="Keeps the rows. Those vote that share with a case what no other class's row does.",
    model=Cases,
    fit=_fit,
    options=(
        Option(
            "tolerance",
            share,
            "Numbers match if they differ by at most this share of their range.",
            Fraction(12, 100),
        ),
    ),
    columns=_COLUMNS,
)

"""Features as a matrix of numbers, for methods that measure distances or add up terms."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.kernels.matrix import MISSING, NUMBER, TERM, extent, lay_out, power_sums
from dmql.kernels.workers import parallel_map
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature
from dmql.planner.features.rows import Rows
from dmql.sql import literal
from dmql.wording import some

MOST_CATEGORIES = 200
HEAVY_SKEW = 2

_LARGEST_SQUARABLE = 1e150


class Term(NamedTuple):
    """One column of the matrix: a number, or an indicator of a category or of a missing value."""

    feature: int
    code: int = NUMBER
    fill: float = 0.0
    """Stands in for a missing number."""
    origin: float = 0.0
    stretch: float = 0.0
    """If not zero, the number's distance from the origin is divided by this and taken in logs."""
    centre: float = 0.0
    spread: float = 1.0

    @property
    def is_number(self) -> bool:
        return self.code == NUMBER

    def name(self, features: list[Feature]) -> str:
        feature = features[self.feature]
        if self.is_number:
            return f"log({feature.text})" if self.stretch else feature.text
        return f"{feature.text} {self._test(feature)}"

    def _test(self, feature: Feature) -> str:
        return "IS NULL" if self.code == MISSING else f"= {feature.literal(self.code)}"

    def sql(self, features: list[Feature]) -> str:
        feature = features[self.feature]
        if not self.is_number:
            test = self._test(feature)
            return f"CASE WHEN {feature.sql} {test} THEN {literal(1 / self.spread)} ELSE 0 END"
        sql = f"coalesce({feature.sql}, {literal(self.fill)})"
        if self.stretch:
            offset = f"{sql} - {literal(self.origin)}"
            sql = f"sign({offset}) * ln(1 + abs({offset}) / {literal(self.stretch)})"
        if (self.centre, self.spread) == (0, 1):
            return sql
        return f"(({sql} - {literal(self.centre)}) / {literal(self.spread)})"

    def restore(self, column: Array) -> Array:
        """A number's values in the matrix, as they are in `Rows`."""
        values = column * self.spread + self.centre
        if not self.stretch:
            return values
        return self.origin + np.sign(values) * np.expm1(np.abs(values)) * self.stretch


@dataclass(frozen=True)
class Matrix:
    """Plain data, so a model can keep it as a field."""

    terms: list[Term]

    @staticmethod
    def for_distances(
        rows: Rows,
        notices: list[str],
        *,
        scale: bool = True,
        compress: bool = True,
        totals: Sequence[Array] = (),
    ) -> "Matrix":
        """Unequal categories are 1 apart. Numbers are compressed only if they are scaled.

        With the sum of `totals_of` all rows, these need only be a sample and each number's ends.
        """
        return _fit(rows, notices, _Recipe(scale, scale and compress, False, totals))

    @staticmethod
    def for_sums(
        rows: Rows, notices: list[str], *, scale: bool = True, compress: bool = False
    ) -> "Matrix":
        """Indicators are 0 or 1. The commonest category has none, and a missing number has one."""
        return _fit(rows, notices, _Recipe(scale, scale and compress, is_for_sums=True))

    def of(self, rows: Rows, *, by_row: bool = True) -> Array:
        """By row and then term, or the other way round, as contiguous float64 with no NaN."""
        return lay_out(rows.values, np.array(list(map(tuple, self.terms)), TERM), by_row=by_row)

    def names(self, features: list[Feature]) -> list[str]:
        return [term.name(features) for term in self.terms]

    def sql(self, features: list[Feature]) -> list[str]:
        """An operand for each term, which is never NULL."""
        return [term.sql(features) for term in self.terms]

    def restore(self, points: Array, features: list[Feature]) -> Rows:
        """Points of the matrix, such as centres, in the features' units. The top category wins."""
        values = np.full((len(features), len(points)), np.nan)
        best = np.full(values.shape, -np.inf)
        for term, column in zip(self.terms, points.T, strict=True):
            if term.is_number:
                values[term.feature] = term.restore(column)
            elif features[term.feature].is_category:
                wins = column > best[term.feature]
                best[term.feature, wins] = column[wins]
                values[term.feature, wins] = np.nan if term.code == MISSING else term.code
        return Rows(features, values)


class _Recipe(NamedTuple):
    scale: bool
    compress: bool
    is_for_sums: bool
    totals: Sequence[Array] = ()


def totals_of(rows: Rows, lows: Array, highs: Array) -> list[Array]:
    """By feature, what adds up over rows whose numbers lie between those ends."""
    return [
        _counts(rows, index)
        if feature.is_category
        else _share_sums(values, extent(values)[0], float(lows[index]), float(highs[index]))
        for index, (feature, values) in enumerate(zip(rows.features, rows.values, strict=True))
    ]


def _counts(rows: Rows, index: int) -> Array:
    return np.bincount(rows.codes(index), minlength=len(rows.features[index].categories) + 2)


def _share_sums(values: Array, count: int, low: float, high: float) -> Array:
    """The powers from 0 to 3 of each number's share of the range, which cannot overflow."""
    return np.array([count, *power_sums(values, low, 1 / max(high - low, sys.float_info.min))])


def _fit(rows: Rows, notices: list[str], recipe: _Recipe) -> Matrix:
    def terms_of(index: int) -> list[Term]:
        build = _category_terms if rows.features[index].is_category else _number_terms
        return list(build(rows, index, recipe))

    by_feature = parallel_map(terms_of, range(len(rows.features)))
    terms = [term for own in by_feature for term in own]
    if compressed := [rows.features[term.feature].name for term in terms if term.stretch]:
        notices.append(f"Took {some(compressed)} on a log scale, for being heavily skewed.")
    if crowded := [
        feature.name
        for feature, own in zip(rows.features, by_feature, strict=True)
        if len(own) + recipe.is_for_sums == MOST_CATEGORIES < len(feature.categories)
    ]:
        notices.append(
            f"Told apart only the {MOST_CATEGORIES} commonest values of {some(crowded)}."
        )
    return Matrix(terms or [Term(0, MISSING)])  # Libraries take no matrix without columns.


def _category_terms(rows: Rows, index: int, recipe: _Recipe) -> Iterator[Term]:
    known = len(rows.features[index].categories)
    counts = recipe.totals[index].copy() if recipe.totals else _counts(rows, index)
    counts[known] = 0
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    commonest = commonest[int(recipe.is_for_sums) :]
    for code in np.sort(commonest[counts[commonest] > 0]).tolist():
        yield Term(
            index,
            code if code < known else MISSING,
            spread=1.0 if recipe.is_for_sums else math.sqrt(2),
        )


def _number_terms(rows: Rows, index: int, recipe: _Recipe) -> Iterator[Term]:
    values = rows.values[index]
    count, low, high = extent(values)
    low, high = (low, high) if count else (0.0, 0.0)
    if math.isinf(high - low) or (not recipe.scale and max(-low, high) > _LARGEST_SQUARABLE):
        name = rows.features[index].name
        raise Error(f"{name} has numbers too large to compute with.", hint="Divide it first.")
    term = Term(index, fill=low, centre=low if recipe.scale else 0.0)
    if high - low > sys.float_info.min:
        sums = recipe.totals[index] if recipe.totals else _share_sums(values, count, low, high)
        mean, deviation, skew = _moments(sums, low, high)
        term = Term(index, fill=mean)
        if recipe.compress and abs(skew) > HEAVY_SKEW and ((low < values) & (values < high)).any():
            term = _compressed(values[~np.isnan(values)], index, skew)
        elif recipe.scale:
            term = term._replace(centre=mean, spread=deviation)
    yield term
    if recipe.is_for_sums and 0 < count < len(values):
        yield Term(index, MISSING)


def _moments(sums: Array, low: float, high: float) -> tuple[float, float, float]:
    """Mean, standard deviation and skewness."""
    width = high - low
    first, second, third = (sums[1:] / sums[0]).tolist()
    variance = second - first**2  # The range holds both 0 and 1, so this is at least 1 / 2n.
    skew = (third - 3 * first * variance - first**3) / variance**1.5
    return low + first * width, math.sqrt(variance) * width, skew


def _compressed(values: Array, index: int, skew: float) -> Term:
    """Measured from the short end, in a typical value's distance, so that units do not matter."""
    origin = float(np.quantile(values, 0.05 if skew > 0 else 0.95, method="nearest"))
    distances = np.abs(values - origin)
    stretch = float(np.median(distances[distances > 0]))
    logs = np.sign(values - origin) * np.log(1 + distances / stretch)
    term = Term(index, NUMBER, 0.0, origin, stretch, float(logs.mean()), float(logs.std()))
    return term._replace(fill=float(term.restore(np.zeros(1))[0]))

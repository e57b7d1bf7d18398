"""What a branch asks of one feature: as a test on rows, as text to read, and as SQL."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels.jit import Array, Record
from dmql.planner import arrays
from dmql.planner.features.feature import Feature
from dmql.sql import literal
from dmql.tasks.shared.supervised.trees.cuts import show_cut

_SHORT_LIST = 4


class Condition(NamedTuple):
    """The fields are the catalog's format for rules."""

    column: int
    takes_null: bool
    low: float | None = None
    """Numbers must lie above this,"""
    high: float | None = None
    """and not above this."""
    takes_numbers: bool = True
    listed: tuple[int, ...] | None = None
    """The categories that came this way in training."""
    excluded: tuple[int, ...] | None = None
    """If further categories pass, those that do not."""

    def __and__(self, later: "Condition") -> "Condition":
        """With a condition on the same column, from further down the tree."""
        excluded = None
        if self.excluded is not None and later.excluded is not None:
            excluded = tuple(sorted({*self.excluded, *later.excluded}))
        return later._replace(
            takes_null=self.takes_null and later.takes_null,
            low=self.low if later.low is None else later.low,
            high=self.high if later.high is None else later.high,
            takes_numbers=self.takes_numbers and later.takes_numbers,
            excluded=excluded,
        )

    def passes(self, values: Array) -> Array:
        if self.excluded is not None:
            flags = ~np.isin(values, self.excluded) & ~np.isnan(values)
        elif self.listed is not None:
            flags = np.isin(values, self.listed)
        else:
            flags = values <= (math.inf if self.high is None else self.high)
            flags &= self.takes_numbers and (self.low is None or values > self.low)
        return flags | np.isnan(values) if self.takes_null else flags

    def as_written(self, mentions_null: bool) -> "Condition":
        """Without the values that training never sent this way, where that is shorter to read."""
        is_short = len(self.listed or ()) <= max(_SHORT_LIST, len(self.excluded or ()))
        return self._replace(
            takes_null=self.takes_null and mentions_null,
            excluded=None if is_short else self.excluded,
        )


class Writer:
    """Writes conditions as operands of AND, for people or else for the exported expression."""

    def __init__(self, features: list[Feature], *, is_sql: bool, is_strict: bool = False) -> None:
        """With `is_strict`, `x <= cut` is written as `x <` the next number."""
        self._features, self._is_sql, self._is_strict = features, is_sql, is_strict
        self._literals = [feature.literals for feature in features]

    def write(self, condition: Condition) -> str:
        feature = self._features[condition.column]
        name = feature.sql if self._is_sql else feature.text
        test = self._test(condition, name)
        if test is None:
            return f"{name} IS NULL" if condition.takes_null else "false"
        return f"({test} OR {name} IS NULL)" if condition.takes_null else test

    def _test(self, condition: Condition, name: str) -> str | None:
        if condition.listed is None:
            signs = (">=", "<") if self._is_strict else (">", "<=")
            bounds = [
                f"{name} {sign} {self._cut(cut, self._features[condition.column])}"
                for sign, cut in zip(signs, (condition.low, condition.high), strict=True)
                if cut is not None
            ]
            return (
                " AND ".join(bounds or [f"{name} IS NOT NULL"]) if condition.takes_numbers else None
            )
        is_negative = condition.excluded is not None
        codes = condition.listed if condition.excluded is None else condition.excluded
        values = [self._literals[condition.column][code] for code in codes]
        if not values:
            return f"{name} IS NOT NULL" if is_negative else None
        if len(values) == 1:
            return f"{name} {'<>' if is_negative else '='} {values[0]}"
        return f"{name} {'NOT IN' if is_negative else 'IN'} ({', '.join(values)})"

    def _cut(self, cut: float, feature: Feature) -> str:
        cut = math.nextafter(cut, math.inf) if self._is_strict else cut
        return literal(cut) if self._is_sql else show_cut(cut, feature)


def branch_conditions(node: Record, routes: Array) -> list[Condition]:
    """A row passes at most one. If it passes none, it ends at the node."""
    cut, _, column, branches, _, missing, unseen, first_route, route_count, _ = node.item()
    if route_count:
        own = routes[first_route : first_route + route_count].tolist()
        listed: list[list[int]] = [[] for _ in range(branches)]
        for category, branch in own:
            listed[branch].append(category)
        excluded = tuple(category for category, branch in own if branch != unseen)
        return [
            Condition(
                column,
                branch == missing,
                listed=tuple(categories),
                excluded=excluded if branch == unseen else None,
            )
            for branch, categories in enumerate(listed)
        ]
    if cut == math.inf:
        return [Condition(column, False), Condition(column, True, takes_numbers=False)]
    return [Condition(column, missing == 0, high=cut), Condition(column, missing == 1, low=cut)]


def condition_lists(rules: list[list[str]]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, rules)], dtype=np.int32)
    texts = arrays.strings([text for rule in rules for text in rule])
    return pa.ListArray.from_arrays(arrays.to_arrow(offsets), texts)

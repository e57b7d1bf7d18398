"""The count that a partition's patterns must reach: the one given, or else one that is chosen."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.patterns import Allowance, ExcessError
from dmql.planner.arrays import Array
from dmql.planner.options import show_share
from dmql.planner.task import Outcome, Request
from dmql.tasks.shared.patterns.descent import AUTOMATIC_ROWS, Probe, automatic_count
from dmql.tasks.shared.patterns.limits import too_large
from dmql.wording import counted

_ADD_COUNT = "Add WITH count THRESHOLD 2 to leave out patterns seen once."

Counter = Callable[[int, Callable[[int], Allowance]], Array]
"""The counts of the rows at a count. At 1 it is given the allowance for those rows, and at larger
numbers more generous ones for the patterns that they are made from."""


def as_count(support: Fraction, total: int) -> int:
    return max(1, math.ceil(support * total))


def probe_of(counter: Counter, remaining: Allowance, most: int) -> Probe:
    def counts_at(count: int) -> Array | None:
        try:
            return counter(count, lambda factor: remaining.copy(most * factor))
        except ExcessError:
            return None

    return counts_at


class Support:
    def __init__(self, request: Request, total: int, unit: str) -> None:
        """`total` is what a support is a share of, such as so many of the `unit` basket."""
        self._request, self._settings, self.total, self._unit = (
            request,
            request.settings,
            total,
            unit,
        )
        support, count = self._settings["support"], self._settings["count"]
        self.given: int | None = (
            count if support is None else max(as_count(support, total), count or 1)
        )
        self._is_single = total > 0 and self.given == 1 and count is None
        self._notices: list[str] = []

    def choose(
        self,
        counter: Counter,
        remaining: Allowance,
        ceiling: int,
        *,
        is_nested: bool = True,
        floor: int = 2,
    ) -> int:
        """No pattern has a count above `ceiling`."""
        probe = probe_of(counter, remaining, AUTOMATIC_ROWS * (30 if is_nested else 2))
        count = automatic_count(probe, floor, ceiling, is_nested=is_nested)
        if self.total:
            share = show_share(Fraction(min(count, self.total), self.total))
            self._notices.append(
                f"No support was given, so count = {count:,} (support {share}) was chosen."
            )
        return count

    def too_large(self, excess: ExcessError, noun: str, ways_out: str) -> Error:
        error = too_large(excess, self._request, noun, ways_out)
        if self._is_single:
            error.hint = f"Here the support is a single {self._unit}. {_ADD_COUNT} {error.hint}"
        return error

    def outcome(
        self,
        table: pa.Table,
        count: int,
        why_empty: Callable[[str], str],
        thresholds: dict[str, Any],
    ) -> Outcome:
        """`why_empty` is given the threshold in words."""
        settings, notices = self._settings, list(self._notices)
        if self._is_single and self._request.source.partitions:
            notices.append(f"{settings.describe('support')} is a single {self._unit}. {_ADD_COUNT}")
        support = float(settings["support"] or count / max(self.total, 1))
        outcome = Outcome(table, {"support": support, "count": count} | thresholds, notices)
        if not self.total:
            outcome.why_empty = f"There are no {self._unit}s to mine."
        elif not len(table):
            named = [
                settings.describe(name) for name in ("support", "count") if settings.given(name)
            ]
            threshold = " and ".join(named) or f"count = {count}"
            outcome.why_empty = why_empty(
                f"{threshold} ({count:,} of {counted(self.total, self._unit)})"
            )
        return outcome

"""MINE DRIVERS: the segments that explain why a measure differs between two groups.

Each row has a *surprise*, which adds up to zero over all rows, and a *size*. The segment whose
surprise is greatest for its size is listed, and what it accounts for is taken out of every other
segment, in proportion to their overlap. Its parents, children and complement then have none left.
"""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.segments import Columns, places_in
from dmql.planner.arrays import Array
from dmql.planner.classes import sides_of, statement_of
from dmql.planner.options import Option, number
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.segments import facts
from dmql.tasks.segments.facts import Facts, Rows, numbers_column
from dmql.tasks.segments.ratios import ratio_of

_COLUMNS = ("items", "value", "other_value", "change", "share", "unexpected")
_RATIO_COLUMNS = ("mix", "rate")
_BOUNDS = ("change", "share", "unexpected")
_USUAL_LIMIT = 20
_MINOR = 0.05  # Of the largest surprise.
_CELLS_TO_SHOW_NOISE = 200

Segment = tuple[Columns, Array]


class DriverMiner:
    def __init__(self, request: Request) -> None:
        self._request, source = request, request.source
        measure = facts.the_measure(request)
        if not request.clauses.classes:
            hint = "Add FOR now WHERE ... VERSUS before WHERE ..."
            raise Error("This statement needs two groups to compare.", request.statement.span, hint)
        self._sides = sides_of(request.statement, [], source)
        label = self._sides.restrict(source)
        self._ratio = ratio_of(measure, source)
        self.data = Facts(request, [f"{label} = 0", *self._ratio.columns], ["items"])
        self._combinations = self.data.combinations()

    def mine(self, part: Rows) -> Outcome:
        is_first, request = part.numbers[0], self._request
        has_both = is_first.any() and not is_first.all()
        if (
            not has_both
            and not request.source.partitions
            and not request.context.engine.is_explaining
        ):
            self._sides.refuse_empty(int(is_first.any()))
        whole = _totals(part)
        most = max(request.clauses.limit or 0, _USUAL_LIMIT)
        segments = self._pursue(part, whole, most + 1) if has_both else []
        notices = []
        if segments[most:] and not request.clauses.limit:
            notices.append(f"These are the first {most} drivers. For more, add LIMIT.")
        totals = np.array([_totals(part.take(part.holding(*s))) for s in segments[:most]]).reshape(
            -1, *whole.shape
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = (
                _describe_ratios(totals, whole)
                if self._ratio.below
                else _describe_sums(totals, whole)
            )
        kept = np.ones(len(totals), np.bool_)
        thresholds = {
            name: float(request.settings[name]) for name in _BOUNDS if name in request.settings
        }
        for name, bound in thresholds.items():
            kept &= np.abs(columns[_COLUMNS.index(name) - 1]) >= abs(bound) * (1 - 1e-12)
        order = np.argsort(-_rounded(np.abs(np.nan_to_num(columns[4]))), kind="stable")
        order = order[kept[order]]
        items = self.data.spell([segments[index] for index in order])
        names = [*_COLUMNS, *_RATIO_COLUMNS][: len(columns) + 1]
        table = pa.Table.from_arrays([items, *(numbers_column(c[order]) for c in columns)], names)
        why_empty = (
            "No driver reaches the thresholds."
            if segments
            else "Every segment moved like the whole."
        )
        return Outcome(
            table,
            thresholds,
            notices,
            why_empty if has_both else "There are no two groups to compare.",
        )

    def _pursue(self, part: Rows, whole: Array, most: int) -> list[Segment]:
        sizes, surprises = _sizes_and_surprises(part, whole)
        least = self.data.least_count(part)
        weights = [sizes, surprises, *[np.ones(len(part))] * (least > 1)]
        cuboids = self.data.tally(part, weights, self._combinations)
        totals = np.concatenate([cuboid.totals for cuboid in cuboids])
        starts = np.cumsum([0, *(len(cuboid.totals) for cuboid in cuboids)])
        size, first, everything = totals[:, 0], totals[:, 1], sizes.sum()
        spread = np.sqrt(size * (everything - size).clip(0))
        is_open = (size < everything * (1 - 1e-9)) & (totals[:, -1] >= least if least > 1 else True)
        minor = max(
            _MINOR * np.abs(first).max(where=is_open, initial=0), 1e-9 * np.abs(surprises).sum()
        )
        is_open &= np.abs(first) > minor
        left = first.copy()
        found: list[Segment] = []
        while len(found) < most and (is_open & (np.abs(left) > minor)).any():
            scores = np.abs(left) / np.maximum(spread, 1e-9 * everything)
            usable = scores * (is_open & (left * np.sign(first) > minor))
            if not usable.any() or (found and usable.max() < _noise(scores)):
                break
            ties = np.flatnonzero(usable >= usable.max() * (1 - 1e-9))
            homes = np.searchsorted(starts, ties, side="right") - 1
            tied = [
                (self._combinations[h], cuboids[h].codes[:, t - starts[h]])
                for t, h in zip(ties[:8], homes, strict=False)
            ]
            choice = _plainest(tied, part) if tied[1:] else 0
            best, rows = ties[choice], part.holding(*tied[choice])
            found.append(tied[choice])

            shared = np.zeros(len(size))
            inside = Rows(part.codes.take(rows, axis=1), [])
            overlaps = self.data.tally(inside, [sizes[rows]], self._combinations)
            for columns, cuboid, overlap, start in zip(
                self._combinations, cuboids, overlaps, starts, strict=False
            ):
                shape = [self.data.widths[column] for column in columns]
                shared[start + places_in(cuboid, overlap.codes, shape)] = overlap.totals[:, 0]
            left -= left[best] * (shared / size[best] - (size - shared) / (everything - size[best]))
            is_open[best] = False
        return found


def _rounded(numbers: Array) -> Array:
    """So that the order of adding up settles no tie."""
    return (numbers / (numbers.max(initial=0) or 1)).round(9)


def _noise(scores: Array) -> float:
    """The most that chance would give among so many segments, going by the usual one."""
    if len(scores) < _CELLS_TO_SHOW_NOISE:
        return 0
    return float(np.median(scores)) / 0.6745 * math.sqrt(2 * math.log(len(scores)))


def _plainest(tied: list[Segment], part: Rows) -> int:
    """A segment ties with its complement. The one that moved more is the cause."""

    def moved(segment: Segment) -> float:
        totals = _totals(part.take(part.holding(*segment)))
        with np.errstate(divide="ignore", invalid="ignore"):
            now, before = totals[:, 0] / totals[:, 1] if totals.shape[1] == 2 else totals[:, 0]
            return round(
                float(np.nan_to_num(abs(now - before) / (abs(now) + abs(before)), nan=1)), 9
            )

    return max(range(len(tied)), key=lambda index: (moved(tied[index]), -index))


def _totals(part: Rows) -> Array:
    """[group, term]"""
    is_first, *terms = part.numbers
    return np.array([[term @ side for term in terms] for side in (is_first, ~is_first)], np.float64)


def _growth(now: float, before: float) -> float:
    return now / before if before else 1.0


def _sizes_and_surprises(part: Rows, whole: Array) -> tuple[Array, Array]:
    is_first, above, *below = part.numbers
    groups = (~is_first).view(np.uint8)
    if not below:
        surprises = above * np.array([1, -_growth(*whole[:, 0])])[groups]
        return np.abs(above), surprises
    # A segment's pull on a ratio is its weight times how far it lies from the whole.
    scale = 1 / np.where(whole[:, 1], whole[:, 1], 1)
    weights = below[0] * scale[groups]
    pulls = above * scale[groups] - weights * (whole[:, 0] * scale)[groups]
    return np.maximum(np.abs(weights), 1e-12 * (above != 0)), np.where(is_first, pulls, -pulls)


def _share(parts: Array, change: float) -> Array:
    return parts / change if change else np.full(len(parts), np.nan)


def _describe_sums(totals: Array, whole: Array) -> list[Array]:
    (now, before), (all_now, all_before) = totals[:, :, 0].T, whole[:, 0]
    unexpected = now - before * _growth(all_now, all_before)
    return [now, before, now - before, _share(now - before, all_now - all_before), unexpected]


def _describe_ratios(totals: Array, whole: Array) -> list[Array]:
    """Mix and rate are taken at the midpoint, so over any partition they add up to the change."""
    now, before = np.where(totals[:, :, 1], totals[:, :, 0] / totals[:, :, 1], np.nan).T
    weights, (all_now, all_before) = totals[:, :, 1] / whole[:, 1], whole[:, 0] / whole[:, 1]
    # A segment that appears or vanishes has one rate, and so only a mix.
    rates = np.array(
        [np.where(np.isnan(now), before, now), np.where(np.isnan(before), now, before)]
    )
    mix = (weights[:, 0] - weights[:, 1]) * (rates.mean(axis=0) - (all_now + all_before) / 2)
    rate = weights.mean(axis=1) * (rates[0] - rates[1])
    unexpected = now - before * _growth(all_now, all_before)
    unexpected = np.where(
        np.isnan(before), now - all_now, np.where(np.isnan(now), all_before - before, unexpected)
    )
    return [
        now,
        before,
        now - before,
        _share(mix + rate, all_now - all_before),
        unexpected,
        mix,
        rate,
    ]


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Those of both groups."""
    either = " OR ".join(
        f"({own.condition})" for own in sides_of(statement_of(details), [], source).classes
    )
    return f"({either}) AND {facts.rows_behind(source, details, row)}"


TASK = Task(
    names=("DRIVERS", "KEY DRIVERS"),
    summary="The segments that explain why a measure differs between two groups or periods.",
    columns=(*_COLUMNS, *_RATIO_COLUMNS),
    options=(
        *(Option(name, number, f"The least size of a driver's `{name}`.") for name in _BOUNDS),
        facts.max_length(3),
        *facts.SIZE_OPTIONS,
    ),
    main_threshold="unexpected",
    clauses=frozenset({"analyze", "classes"}),
    miner=DriverMiner,
    rows_behind=_rows_behind,
)

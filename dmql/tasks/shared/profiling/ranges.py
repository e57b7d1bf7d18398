"""Cuts the span of a number or a time into ranges of equal width."""

import math
from collections.abc import Iterable
from fractions import Fraction
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.planner.arrays import Array
from dmql.planner.bins import MOST_BINS, Bins
from dmql.planner.features.feature import Feature
from dmql.planner.hierarchies.times import LABELS
from dmql.sql import literal
from dmql.tasks.shared.profiling.words import spelled

_USUAL_BINS, _USUAL_PERIODS = 25, 60
_DAY = 86_400
_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": _DAY, "week": 7 * _DAY}
_SECONDS |= {"month": 31 * _DAY, "quarter": 92 * _DAY, "year": 366 * _DAY}
_CLOCK_WIDTHS = (1, 5, 15, 60, 300, 900, 3_600, 6 * 3_600, _DAY)


class Ranges(NamedTuple):
    """Each holds its lower edge, and not its upper one."""

    edges: list[float]
    labels: list[str]
    is_closed: bool = False
    """Whether the last holds both."""

    def thresholds(self, feature: Feature) -> Array:
        """What values are compared with. An edge of 0.7 is above the FLOAT 0.7 unless it is one."""
        with np.errstate(over="ignore"):
            edges = np.array(self.edges, np.float32 if feature.type == "FLOAT" else np.float64)
        return edges.astype(np.float64)


def given_ranges(bins: Bins) -> Ranges:
    return Ranges([-math.inf, *map(float, bins.edges), math.inf], bins.labels)


def equal_ranges(feature: Feature, low: float, high: float, bins: int) -> Ranges:
    start, end = _exact(feature, low), _exact(feature, high)
    edges = (start + (end - start) * step / bins for step in range(bins + 1))
    return _labelled(feature, map(math.ceil, edges) if feature.kind == "date" else edges, True)


def round_ranges(feature: Feature, low: float, high: float, rows: int, *, is_whole: bool) -> Ranges:
    """Ranges with round edges. Fewer rows get fewer, and a few whole numbers get one each."""
    if low == high:
        return Ranges([low, high], [spelled(feature, float(_exact(feature, low)))], True)
    if is_whole and high - low < _USUAL_BINS and feature.kind == "number" and high < high + 1:
        return wide_ranges(feature, low, high, Fraction(1))._replace(
            labels=[str(whole) for whole in range(int(low), int(high) + 1)]
        )
    bins = min(_USUAL_BINS, math.ceil(2 * math.sqrt(rows)))
    least = (_exact(feature, high) - _exact(feature, low)) / bins
    width = _round_width(max(least, Fraction(is_whole)))
    if feature.kind == "duration" and least >= 1:
        width = Fraction(next((own for own in _CLOCK_WIDTHS if own >= least), 0))
        width = width or _round_width(least / _DAY) * _DAY
    return wide_ranges(feature, low, high, width)


def wide_ranges(feature: Feature, low: float, high: float, width: Fraction) -> Ranges:
    """The edges are multiples of the width."""
    first, last = _exact(feature, low) // width, _exact(feature, high) // width
    _check_count(feature, last - first + 1)
    if max(-first, last + 1) * width > np.finfo(np.float64).max:
        return equal_ranges(feature, low, high, last - first + 1)
    return _labelled(feature, (step * width for step in range(first, last + 2)), False)


def periods(feature: Feature, low: float, high: float, unit: str | None, engine: Engine) -> Ranges:
    """Without a unit of the calendar, the finest that gives few enough."""
    scale = _DAY if feature.kind == "date" else 1
    span, step = (high - low) * scale, 1
    if unit is None:
        fitting = (u for u, size in _SECONDS.items() if size >= max(scale, span / _USUAL_PERIODS))
        unit = next(fitting, "year")
        step = int(_round_width(Fraction(max(span / _SECONDS[unit] / _USUAL_PERIODS, 1))))
    _check_count(feature, int(span / _SECONDS[unit] / step) + 1)
    first, last = (f"make_timestamp({round(Fraction(end) * scale * 10**6)})" for end in (low, high))
    length, start = f"INTERVAL {step} {unit}", f"date_trunc({literal(unit)}, {first})"
    if step > 1:
        start = f"{start} - to_years((year({first}) % {step})::INT)"
    label = (LABELS | {"day": "CAST({0} AS DATE)"}).get(unit, "{0}").format("start")
    found = engine.rows(
        f"SELECT epoch(start) / {scale}, CAST({label} AS VARCHAR) "
        f"FROM generate_series({start}, date_trunc({literal(unit)}, {last}) + {length}, {length}) "
        "AS periods(start) ORDER BY start ASC"
    )
    edges, names = map(list, zip(*found, strict=True))
    return Ranges(edges, names[:-1] if step == 1 else [f"[{a}, {b})" for a, b in pairwise(names)])


def _check_count(feature: Feature, bins: int) -> None:
    if bins > MOST_BINS:
        message = f"There can be at most {MOST_BINS:,} bins, and {feature.name} would need more."
        raise Error(message, hint="Make them wider, or narrow the rows with WHERE.")


def _exact(feature: Feature, number: float) -> Fraction:
    """The decimal that it prints as, so that a tenth of the way from 0 to 3 is 0.3."""
    return Fraction(str(np.float32(number)) if feature.type == "FLOAT" else repr(number))


def _round_width(least: Fraction) -> Fraction:
    power = len(str(least.numerator)) - len(str(least.denominator)) - 1
    widths = (digit * Fraction(10) ** own for own in count(power) for digit in (1, 2, 5))
    return next(width for width in widths if width >= least)


def _labelled(feature: Feature, exact: Iterable[Fraction | int], is_closed: bool) -> Ranges:
    wanted = list(map(float, exact))
    edges = sorted(set(wanted))
    is_closed |= len(edges) < len(wanted)  # Doubles are too coarse to put an edge above the last.
    edges *= 1 + (len(edges) == 1)
    texts = [spelled(feature, edge) for edge in edges]
    if feature.kind == "number" and is_closed:
        rounded = ([spelled(feature, float(f"{e:.{n}g}")) for e in edges] for n in range(7, 18))
        texts = next(own for own in rounded if len(set(own)) == len(set(edges)))
    labels = [f"[{low}, {high})" for low, high in pairwise(texts)]
    labels[-1] = labels[-1][:-1] + ("]" if is_closed else ")")
    return Ranges(edges, labels, is_closed)

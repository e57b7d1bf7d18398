"""Finds the step by which a series moves through time: a month, a working day, a fixed length."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dmql.planner.arrays import Array
from dmql.planner.clock import MICROSECONDS, MONTHS

_DAY = MICROSECONDS["day"]
_SECOND = 10**6
_LENGTHS = {
    **{unit: MICROSECONDS[unit] for unit in ("week", "day", "hour")},
    "minute": 60 * _SECOND,
    "second": _SECOND,
    "millisecond": 1000,
    "microsecond": 1,
}
_SHORTEST_MONTH = 25 * _DAY
_FEW = 1000
"""So many times are tried first, since they often settle a question about millions."""
_JITTER = 0.25
"""How far from its place a time may lie, in steps."""


class Step(Protocol):
    """Times are microseconds since 1970, or else the numbers that they are."""

    @property
    def name(self) -> str: ...

    @property
    def seasons(self) -> tuple[int, ...] | None:
        """The cycles that the calendar suggests, in steps. None where there is no calendar."""

    def between(self, earlier: Array, later: Array) -> Array: ...

    def after(self, times: Array, steps: Array) -> Array: ...


def _lasting(count: int, unit: str) -> str:
    return f"{count:,} {unit}s" if count > 1 else f"{'an' if unit == 'hour' else 'a'} {unit}"


@dataclass(frozen=True)
class Fixed:
    size: int | float
    is_time: bool

    @property
    def name(self) -> str:
        if not self.is_time:
            return f"{self.size:g}"
        unit = next(unit for unit, length in _LENGTHS.items() if self.size % length == 0)
        return _lasting(int(self.size // _LENGTHS[unit]), unit)

    @property
    def seasons(self) -> tuple[int, ...] | None:
        week = _LENGTHS["week"]
        cycles = [_LENGTHS["hour"], _DAY, week]
        cycles += [365 * _DAY] * (self.size == _DAY) + [52 * week] * (self.size % week == 0)
        whole = [int(c // self.size) for c in cycles if c % self.size == 0 and c > self.size]
        return tuple(whole) if self.is_time and whole and self.size >= _SECOND * 60 else None

    def between(self, earlier: Array, later: Array) -> Array:
        return np.floor((later - earlier) / self.size + 0.5).clip(-(2**53), 2**53).astype(np.int64)

    def after(self, times: Array, steps: Array) -> Array:
        if isinstance(self.size, int):
            return times + steps * self.size
        # As people write them, three tenths make 0.3.
        return np.round(times + steps * self.size, 9 - math.floor(math.log10(self.size)))


@dataclass(frozen=True)
class Months:
    size: int
    day: int
    """Of the month, from 0. A month that is too short has its last day instead."""

    @property
    def name(self) -> str:
        unit = next(unit for unit in reversed(MONTHS) if self.size % MONTHS[unit] == 0)
        return _lasting(self.size // MONTHS[unit], unit)

    @property
    def seasons(self) -> tuple[int, ...]:
        return (12 // self.size,) if 12 % self.size == 0 and self.size < 12 else ()

    def between(self, earlier: Array, later: Array) -> Array:
        return (_months(later) - _months(earlier)) // self.size

    def after(self, times: Array, steps: Array) -> Array:
        months = _months(times) + steps * self.size
        days = np.minimum(_first_days(months) + self.day, _first_days(months + 1) - 1)
        return days * _DAY + times % _DAY


@dataclass(frozen=True)
class WorkingDays:
    weekdays: tuple[bool, ...]
    """From Monday on."""

    @property
    def name(self) -> str:
        return f"a working day ({sum(self.weekdays)} a week)"

    @property
    def seasons(self) -> tuple[int, ...]:
        return (sum(self.weekdays),)

    def between(self, earlier: Array, later: Array) -> Array:
        return np.busday_count(_dates(earlier), _dates(later), self.weekdays).astype(np.int64)

    def after(self, times: Array, steps: Array) -> Array:
        days = np.busday_offset(_dates(times), steps, weekmask=self.weekdays)
        return days.astype(np.int64) * _DAY + times % _DAY


def _dates(times: Array) -> Array:
    return (times // _DAY).astype("datetime64[D]")


def _months(times: Array) -> Array:
    return _dates(times).astype("datetime64[M]").astype(np.int64)


def _first_days(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def step_of_unit(unit: str) -> Step:
    return Months(MONTHS[unit], 0) if unit in MONTHS else Fixed(MICROSECONDS[unit], True)


def find_step(times: Array, earlier: Array, later: Array, *, is_time: bool) -> Step:
    """From the distinct times, ascending, and the pairs that are neighbours in some series."""
    if is_time and (step := _by_date(times, earlier, later)):
        return step
    lengths = later - earlier
    if not is_time or not len(times) or np.ptp(times[:_FEW] % _DAY) or np.ptp(times % _DAY):
        return _fixed(lengths, is_time=is_time)
    return Fixed(_common(lengths) or _DAY, True)


def _common(lengths: Array) -> int:
    return int(np.gcd.reduce(lengths))


def _shares_a_day(earlier: Array, later: Array) -> bool:
    return any((later[:n] // _DAY == earlier[:n] // _DAY).any() for n in (_FEW, None))


def _by_date(times: Array, earlier: Array, later: Array) -> Step | None:
    if not len(later) or _shares_a_day(earlier, later):
        return None
    months, apart = _months(times), _months(later) - _months(earlier)
    days = times // _DAY - _first_days(months)
    is_last = times // _DAY == _first_days(months + 1) - 1
    if apart.all() and (is_last | (days == days.max())).all():
        return Months(_common(apart), 30 if is_last.all() else int(days.max()))
    stride = _common(later // _DAY - earlier // _DAY)
    if apart.all() and stride < 7 and (later - earlier).min() >= _SHORTEST_MONTH:
        # Such as each month's last day of trading.
        return Months(_common(apart), 30 if days.min() >= 24 else int(np.median(days)))
    weekdays = np.bincount((times // _DAY + 3) % 7, minlength=7) > 0
    if stride > 1 or weekdays.all():
        return None
    step = WorkingDays(tuple(weekdays.tolist()))
    dates = len(np.unique(times // _DAY))
    is_full = dates >= 0.75 * (step.between(times[:1], times[-1:])[0] + 1)
    # A weekday that is missing only once may be missing by chance, unless it is the weekend.
    least = 6 if weekdays.tolist() == [True] * 5 + [False] * 2 else 2 * weekdays.sum() + 1
    return step if is_full and dates >= least else None


def _fixed(lengths: Array, *, is_time: bool) -> Fixed:
    """The greatest length that divides all. Failing a likely one, a length that nearly does."""
    if not len(lengths):
        return Fixed(_DAY if is_time else 1, is_time)
    is_whole = lengths.dtype.kind == "i"
    if is_whole and not np.ptp(lengths):
        return Fixed(int(lengths[0]), is_time)
    exact = _common(lengths) if is_whole else float(lengths.min())
    usual = float(np.median(lengths[lengths < 1.5 * lengths.min()]))
    if is_whole and usual < 8 * exact:
        return Fixed(exact, is_time)
    steps = np.round(lengths / usual)
    if np.abs(lengths / usual - steps).max() > _JITTER:
        return Fixed(exact if is_whole else exact / 1000, is_time)  # Which is then mostly gaps.
    size = float(lengths.sum() / steps.sum())
    if not is_whole:
        return Fixed(float(f"{size:.12g}"), is_time)
    grain = next((own for own in _LENGTHS.values() if is_time and _is_near(size, own)), 1)
    return Fixed(round(size / grain) * grain, is_time)


def _is_near(size: float, grain: int) -> bool:
    """Whether it is a multiple, but for a hundredth."""
    return abs(size - round(size / grain) * grain) <= size / 100

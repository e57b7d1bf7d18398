"""The time after SEQUENCE BY as whole ticks, and the durations that options measure in it."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, Span
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.times import TimeLadder
from dmql.planner.options import parse_number
from dmql.planner.source import Source
from dmql.sql import literal

_HOUR = 3_600_000_000
_DAY = 24 * _HOUR
_LAST_TICK = 2**63 - 1
MONTHS = {"month": 1, "quarter": 3, "year": 12}
MICROSECONDS = {"hour": _HOUR, "day": _DAY, "week": 7 * _DAY}
_PERIOD_FORMS = {"month": r"\d{4}-\d\d", "quarter": r"\d{4}-Q[1-4]"}


class Duration(NamedTuple):
    """A number, or else the text of an interval."""

    value: Fraction | str
    span: Span


def duration(name: str, value: tree.Values) -> Duration:
    match value.elements:
        case [tree.Scalar(text=text, kind=kind)] if kind != "word" and "%" not in text:
            number = parse_number(text)
            if number is None or number >= 0:
                return Duration(text if number is None else number, value.span)
    message = f"{name} takes a number from 0 up or an interval, not {value.span.text}."
    raise Error(message, value.span, f"Write it as in {name} = 2 or {name} = INTERVAL 2 HOUR.")


class Length(NamedTuple):
    months: int
    ticks: Fraction


class Clock:
    """A tick is a microsecond, or a number's last digit. A day is 24 hours in every time zone."""

    def __init__(self, time: Expression, source: Source) -> None:
        self.time, self._source = time, source
        self.unit: str | None = None
        """The period that a date, or a time AT a level, stands for."""
        self.scale = 1
        """Ticks in one of a number's units, or in a microsecond."""
        self.is_float = time.type in ("FLOAT", "DOUBLE")
        self._precision = float(np.finfo(np.float32 if time.type == "FLOAT" else np.float64).eps)
        self.moment = self._moment()
        """SQL for it as a date or a time, unless it is a number."""
        self.sql = self._ticks()
        """NULL for a time that is missing or not finite."""

    def __getstate__(self) -> dict[str, object]:
        """Another process gets only what `after` needs."""
        return {name: getattr(self, name) for name in ("scale", "is_float", "_precision")}

    def _moment(self) -> str | None:
        time, step = self.time, self.time.step
        if step and isinstance(step.ladder, TimeLadder) and time.level:
            self.unit = step.ladder.names[time.level]
            return f"date_trunc('{self.unit}', {time.base.sql})::TIMESTAMP"
        if time.type == "VARCHAR":
            return self._parsed()
        self.unit = "day" if time.type == "DATE" else None
        return time.sql if time.is_temporal or time.type in ("TIME", "INTERVAL") else None

    def _parsed(self) -> str:
        """Text is never ordered by its letters, in which 10 comes before 9."""
        text, forms = self.time.sql, {**_PERIOD_FORMS, "day": r"\d{4}-\d\d-\d\d"}
        month = f"CASE WHEN {text}[6] = 'Q' THEN {text}[7:]::INT * 3 - 2 ELSE {text}[6:]::INT END"
        is_period = f"regexp_full_match({text}, '{'|'.join(_PERIOD_FORMS.values())}')"
        is_zoned = rf"regexp_matches({text}, ':\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$')"
        moment = (
            f"try(CASE WHEN {is_period} THEN make_date({text}[:4]::INT, {month}, 1) "
            f"WHEN {is_zoned} THEN make_timestamp(epoch_us({text}::TIMESTAMPTZ)) "
            rf"WHEN regexp_matches({text}, '^\s*\d{{4}}') THEN {text}::TIMESTAMP END)"
        )
        tests = [
            f"bool_and(regexp_full_match({text}, '{form}')) AS is_{unit}"
            for unit, form in forms.items()
        ]
        survey = self._source.select([f"min({text}) FILTER ({moment} IS NULL)", *tests])
        found = self._source.context.read(survey).to_pylist()  # Under EXPLAIN there is no row.
        odd, *fits = found[0].values() if found else (None, None, None, None)
        if odd is not None:
            message = f"{self.time.name} is text, and {literal(odd)} is no ISO date."
            hint = "Convert it in SEQUENCE BY, as in x::DOUBLE or strptime(x, '%d/%m/%Y')."
            raise Error(message, self.time.span, hint)
        self.unit = next((u for u, fit in zip(forms, fits, strict=True) if fit is not False), None)
        return moment

    def _ticks(self) -> str:
        time, sql = self.time, self.time.sql
        if self.moment:
            self.scale = 1000 if time.type == "TIMESTAMP_NS" else 1
            ticks = f"epoch_{'ns' if self.scale > 1 else 'us'}({self.moment})"
            can_be_infinite = time.type not in ("TIME", "INTERVAL")
            return (
                f"CASE WHEN isfinite({self.moment}) THEN {ticks} END" if can_be_infinite else ticks
            )
        if self.is_float:  # Adding zero turns -0 into 0.
            return f"CASE WHEN isfinite({sql}) THEN {sql}::DOUBLE + 0 END"
        if time.type.startswith("ENUM"):
            return f"enum_code({sql})::BIGINT"
        if not time.is_numeric:
            message = f"A time is a number, a date or a time, and {time.name} is {time.type}."
            raise Error(message, time.span)
        if time.type.startswith("DECIMAL"):
            digits = min(int(time.type[:-1].split(",")[1]), 9)
            self.scale = 10**digits
            return f"({sql}::DECIMAL(28, {digits}) * {self.scale})::BIGINT"
        return f"{sql}::BIGINT"

    def ticks(self, column: pa.ChunkedArray) -> Array:
        """From the values of `sql`, without NULLs."""
        return ticks_of(column)

    def column(self, ticks: Array) -> pa.Array:
        """The way back."""
        return arrays.to_arrow(self.floats(ticks) if self.is_float else ticks)

    @staticmethod
    def floats(ticks: Array) -> Array:
        """The times that these stand for, if they are floats."""
        return _ordered(ticks).view(np.float64)

    @property
    def periods(self) -> str:
        """SQL that counts in its units, or else in days. A number is itself."""
        if not self.moment:
            return f"({self.sql})::DOUBLE / {self.scale}"
        if self.unit in MONTHS:
            return f"(year({self.moment}) * 12 + month({self.moment}) - 1) // {MONTHS[self.unit]}"
        return f"floor(({self.sql}) / {MICROSECONDS[self.unit or 'day'] * self.scale})"

    def length(self, given: Duration) -> Length:
        value, name = given.value, self.time.name
        if isinstance(value, str):
            if not self.moment:
                message = f"{name} is a number, so {given.span.text} has no meaning for it."
                raise Error(message, given.span, "Write a number, in the same unit.")
            return self._interval(value, given.span)
        if self.unit in MONTHS:
            return Length(math.floor(value) * MONTHS[self.unit], Fraction(0))
        if self.moment and not self.unit and value:
            hint = f"Write it as in INTERVAL {given.span.text} MINUTE."
            raise Error(f"{name} is a time, so {given.span.text} needs a unit.", given.span, hint)
        return Length(0, value * self.scale * MICROSECONDS.get(self.unit or "", 1))

    def _interval(self, text: str, span: Span) -> Length:
        months = "year(length) * 12 + month(length)"
        query = (
            f"SELECT {months}, epoch_us(length - to_months(({months})::INT)) "
            f"FROM (SELECT TRY_CAST({literal(text)} AS INTERVAL) AS length)"
        )
        try:
            [parts] = self._source.context.engine.rows(query)
        except SqlError:
            raise Error(f"{span.text} is too long a time.", span) from None
        if None in parts or min(parts) < 0:
            hint = "Write it as in INTERVAL 30 MINUTE."
            raise Error(f"{span.text} is not a length of time.", span, hint)
        return Length(parts[0], Fraction(parts[1] * self.scale))

    def after(self, ticks: Array, length: Length, *, at_least: bool = False) -> Array:
        """The last tick that is at most so long after each, or the first that is at least."""
        if self.is_float:
            times, step = self.floats(ticks), float(length.ticks)
            # As people write them, 0.8 is no more than 0.7 after 0.1.
            slack = 2 * self._precision * (np.abs(times) + step) * (step > 0)
            return _ordered((times + step + (-slack if at_least else slack)).view(np.int64))
        if length.months:
            ticks = _months_later(ticks, length.months, _DAY * self.scale)
        return later(ticks, Fraction(math.ceil(length.ticks)) if at_least else length.ticks)


def ticks_of(column: pa.ChunkedArray) -> Array:
    numbers = arrays.joined(column, np.int64)
    return _ordered(numbers) if pa.types.is_floating(column.type) else numbers


def later(ticks: Array, length: Fraction) -> Array:
    step = min(math.floor(length), _LAST_TICK)
    return np.minimum(ticks, _LAST_TICK - step) + step


def _ordered(bits: Array) -> Array:
    """Turns a float's bits into a whole number that sorts as it does, and back."""
    return bits ^ (bits >> 63 & _LAST_TICK)


def _months_later(ticks: Array, count: int, day: int) -> Array:
    """As in SQL, a month after 31 January is the last of February."""
    numbers, within = np.divmod(ticks, day)
    dates = numbers.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    later = months + np.timedelta64(count, "M")
    last = (later + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
    moved = np.minimum(later + (dates - months), last).astype(np.int64)
    return np.minimum(moved, _LAST_TICK // day - 1) * day + within

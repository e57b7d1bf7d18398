"""The time after SEQUENCE BY: as numbers to count with, and spelled again as the source has it."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels import memory
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.clock import MICROSECONDS, Clock
from dmql.planner.encoding import encode
from dmql.planner.expression import Expression
from dmql.planner.source import Source

_TEXTS = {
    "day": "strftime({0}, '%Y-%m-%d')",
    "month": "strftime({0}, '%Y-%m')",
    "quarter": "year({0}) || '-Q' || quarter({0})",
}
_CODES = {"%Y%m": (190001, 210012), "%Y%m%d": (19000101, 21001231)}
_ZONED = "TIMESTAMP WITH TIME ZONE"
_MINUTE, _HOUR, _DAY = 60 * 10**6, MICROSECONDS["hour"], MICROSECONDS["day"]
_TRUNCATED = re.compile(
    r"\(*date_?trunc\s*\(\s*'(day|week|month|quarter|year)'\s*,([^()]+)\)+(::DATE\)*)?",
    re.IGNORECASE,
)


class Times:
    def __init__(self, time: Expression, source: Source) -> None:
        if time.type.startswith(("ENUM", "TIME WITH")) or time.type in ("TIME", "INTERVAL"):
            message = f"A series runs along dates, times or numbers, and {time.name} is none."
            raise Error(message, time.span, f"Its type is {time.type}. Convert it in SEQUENCE BY.")
        self.time, self._source = time, source
        self._is_integer = time.is_numeric and "INT" in time.type
        self._code = self._code_of_dates()
        moment = f"strptime(({time.sql})::VARCHAR, '{self._code}')"
        read = replace(time, sql=moment, type="TIMESTAMP", step=None) if self._code else time
        self._clock = Clock(read, source)
        self.is_time = self._clock.moment is not None
        self.level = (
            self._clock.unit if self._clock.unit and time.level and time.base.is_temporal else None
        )
        """The unit after AT."""
        self.periods = self._periods()
        """The unit of periods that were made from finer times, and SQL for those times."""
        is_zoned = _ZONED in (time.type, self.level and time.base.type) and not self._is_utc()
        self._is_local = is_zoned and not self.level and self._follows_local_clock()
        self.is_on_local_clock = self._is_local or (is_zoned and bool(self.level))
        self._is_whole = self.is_time or self._is_integer
        self.sql = self._numbers()
        """Microseconds since 1970, or else the number. NULL where it is missing or infinite."""
        self.type = "BIGINT" if self._is_whole else "DOUBLE"

    def _holds(self, test: str) -> bool:
        found = self._source.context.read(self._source.select([test]))
        return found[0].to_pylist() == [True]

    def _code_of_dates(self) -> str | None:
        """The format of whole numbers such as 202401 and 20240131, if all are such."""
        sql = self.time.sql
        if not self._is_integer or self.time.level:
            return None
        source = self._source
        some = source.context.read(source.select([sql], f"{sql} NOTNULL") + "\nLIMIT 1")
        for code, (low, high) in _CODES.items():
            parsed = f"try_strptime(({sql})::VARCHAR, '{code}')"
            fits = f"bool_and({sql} ISNULL OR {sql} BETWEEN {low} AND {high} AND {parsed} NOTNULL)"
            if len(some) and low <= int(some[0][0].as_py()) <= high and self._holds(fits):
                return code
        return None

    def _periods(self) -> tuple[str, str] | None:
        if self.level:
            return self.level, self.time.base.sql
        found = _TRUNCATED.fullmatch(self.time.sql.strip())
        return (found[1].lower(), f"({found[2]})") if found else None

    def _is_utc(self) -> bool:
        return self._source.context.engine.time_zone() in ("UTC", "Etc/UTC")

    def _follows_local_clock(self) -> bool:
        """People keep to the local clock, so it is taken unless the times are even only in UTC."""
        source = self._source
        distinct = f"SELECT DISTINCT t FROM (\n{source.select([f'{self.time.sql} AS t'])}\n)"
        both = f"SELECT epoch_us(t), epoch_us(t::TIMESTAMP) FROM ({distinct}) WHERE isfinite(t)"
        instants, shown = map(arrays.to_numpy, source.context.read(both).columns)
        in_utc, local = (len(np.unique(own % _DAY)) for own in (instants, shown))
        if local <= 1 or 3 * local <= 2 * in_utc:
            return True
        step = int(np.gcd.reduce(instants - instants[0]))
        return step >= _MINUTE and _DAY % step == 0 and (step <= _HOUR or local <= in_utc)

    def leave_out_repeated_hours(self) -> bool:
        """Keeps one pass of an hour that the clock goes through twice. Says if there was any."""
        sql = f"({(self.time.base if self.level else self.time).sql})"
        is_repeated = f"{sql}::TIMESTAMP::TIMESTAMPTZ <> {sql}"
        is_fine = self.is_on_local_clock and self.level in (None, "hour", "minute")
        if not (is_fine and self._holds(f"bool_or({is_repeated})")):
            return False
        self._source.conditions.append(f"({is_repeated}) IS NOT TRUE")
        return True

    def are_skipped(self, numbers: Array) -> Array:
        """Which of these local times never occur, since the clock is put forward."""
        engine = self._source.context.engine
        table = engine.expose(arrays.table_of({"number": arrays.to_arrow(np.unique(numbers))}))
        moment = "make_timestamp(number)"
        query = f"SELECT number FROM {table} WHERE {moment}::TIMESTAMPTZ::TIMESTAMP <> {moment}"
        return np.isin(numbers, arrays.to_numpy(engine.query(query)[0]))

    def _numbers(self) -> str:
        sql, clock = self.time.sql, self._clock
        if self._is_local:
            return f"CASE WHEN isfinite({sql}) THEN epoch_us(({sql})::TIMESTAMP) END"
        if self.is_time:
            return f"({clock.sql}) // {clock.scale}" if clock.scale > 1 else clock.sql
        return clock.sql if self._is_whole or clock.is_float else f"({sql})::DOUBLE"

    def label(self, number: str) -> str:
        """SQL for the time as users know it, from SQL for its number."""
        time, moment = self.time, f"make_timestamp({number})"
        if not self.is_time:
            return number if self._is_whole else f"({number})::{self._fraction_type}"
        if self._code:
            return f"strftime({moment}, '{self._code}')::INTEGER"
        if self.level and time.step:
            level = time.step.ladder.level(time.level)
            return level.label_of(level.key_of(moment))
        if time.type == "VARCHAR":
            return _TEXTS.get(self._clock.unit or "", "{0}").format(moment)
        if time.type == _ZONED and not self._is_local:
            return f"timezone('UTC', {moment})"
        return f"{moment}::{time.type}"

    @property
    def _fraction_type(self) -> str:
        """A decimal is widened, since later times may need more digits."""
        kind = self.time.type
        return f"DECIMAL(38,{kind.partition(',')[2]}" if kind.startswith("DECIMAL") else kind

    def spell(self, numbers: Array) -> pa.Array:
        """As `label` does. Arrow holds the commonest types as these numbers, or nearly."""
        if numbers.dtype != np.int64 or self._code or self.level or self._is_local:
            return self._labels(numbers)
        if not self.is_time:
            return arrays.to_arrow(numbers)
        if self.time.type == "DATE":
            days = memory.empty(len(numbers), np.int32)
            np.floor_divide(numbers, MICROSECONDS["day"], out=days, casting="unsafe")
            return arrays.to_arrow(days).view(pa.date32())
        if self.time.type in ("TIMESTAMP", _ZONED):
            return arrays.to_arrow(numbers).view(self._labels(numbers[:0]).type)
        return self._labels(numbers)

    def _labels(self, numbers: Array) -> pa.Array:
        codes, distinct = encode(pa.chunked_array([arrays.to_arrow(numbers)]))
        engine = self._source.context.engine
        places = arrays.to_arrow(np.arange(len(distinct)))
        table = engine.expose(arrays.table_of({"number": distinct, "place": places}))
        labels = engine.query(f"SELECT {self.label('number')} FROM {table} ORDER BY place ASC")
        return arrays.whole(labels[0]).take(arrays.to_arrow(codes))

    def shown(self, number: int | float) -> str:
        return self._source.context.engine.text_of(self.spell(np.array([number])))

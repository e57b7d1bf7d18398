"""The time after SEQUENCE BY: as numbers to count with, and spelled again as the source has it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.clock import Clock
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
        self._is_local = time.type == _ZONED and not self.level and self._is_daily()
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
            if len(some) and low <= some[0][0].as_py() <= high and self._holds(fits):
                return code
        return None

    def _is_daily(self) -> bool:
        """Days that start at one hour of the local clock are not all 24 hours long."""
        return self._holds(f"count(DISTINCT ({self.time.sql})::TIMESTAMP::TIME) = 1")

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
        codes, distinct = encode(pa.chunked_array([arrays.to_arrow(numbers)]))
        engine = self._source.context.engine
        places = arrays.to_arrow(np.arange(len(distinct)))
        table = engine.expose(arrays.table_of({"number": distinct, "place": places}))
        labels = engine.query(f"SELECT {self.label('number')} FROM {table} ORDER BY place ASC")
        return arrays.whole(labels[0]).take(arrays.to_arrow(codes))

    def shown(self, number: int | float) -> str:
        return str(self.spell(np.array([number]))[0].as_py())

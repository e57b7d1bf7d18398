"""The hierarchy that every date and time has."""

import re
from functools import partial
from typing import TYPE_CHECKING

from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Ladder, Level
from dmql.sql import literal

if TYPE_CHECKING:
    from dmql.planner.source import Source

UNITS = ("hour", "day", "week", "month", "quarter", "year")
PERIOD = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)|(?P<week>\d{4}-W\d\d)|(?P<month>\d{4}-\d\d)"
    r"|(?P<quarter>\d{4}-Q[1-4])|(?P<year>\d{4})"
)

LABELS = {
    "week": "strftime({0}, '%G-W%V')",
    "month": "strftime({0}, '%Y-%m')",
    "quarter": "coalesce(year({0}) || '-Q' || quarter({0}), {0}::VARCHAR)",
    "year": "year({0})",
}


def _start(unit: str, time: str) -> str:
    if unit == "year":  # Infinity has none.
        return f"CASE WHEN isfinite({time}) THEN date_trunc('year', {time}) END"
    return f"CAST({time} AS DATE)" if unit == "day" else f"date_trunc('{unit}', {time})"


class TimeLadder(Ladder):
    def __init__(self, attribute: Expression, source: "Source") -> None:
        super().__init__(attribute, source)
        self.names = list(UNITS[1:]) if self.attribute.type == "DATE" else ["time", *UNITS]
        self._week = self.names.index("week")

    def level(self, index: int, *, alone: bool = True) -> Level:
        if not index:
            return Level((self.attribute,))
        unit, time = self.names[index], self.attribute.sql
        finer = (_start(self.names[i], time) for i in range(1, index) if self.nests(i, index))
        label = LABELS.get(unit, "{0}").format
        return Level((self.attribute,), partial(_start, unit), label, tuple(finer))

    @property
    def chain(self) -> list[int]:
        return [index for index in range(len(self.names)) if index != self._week]

    def above(self, index: int) -> int | None:
        """Weeks straddle months, so the next thing worth seeing is the year."""
        return len(self.names) - 1 if index == self._week else super().above(index)

    def nests(self, lower: int, higher: int) -> bool:
        return lower < higher and lower != self._week

    def find(self, name: str) -> int | None:
        return self.names.index(name.lower()) if name.lower() in self.names else None

    def heights(self, concept: str) -> list[int]:
        period = PERIOD.fullmatch(concept)
        if period is None:
            return []
        # As in SQL, a date that is compared with a timestamp means its midnight.
        return [0] * bool(period["day"]) + [self.names.index(period.lastgroup or "")]

    def covered_by(self, concept: str, value: str) -> str:
        period = PERIOD.fullmatch(concept)
        if period is None:
            return f"{value} = {literal(concept)}"
        level = self.level(self.names.index(period.lastgroup or ""))
        return f"{level.label_of(level.key_of(value))} = {literal(concept)}"

"""MINE CALENDRIC RULES: rules that hold on the days, or in the other periods, of a calendar."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.baskets import Baskets
from dmql.planner.classes import Class, listed_classes
from dmql.planner.source import Source
from dmql.planner.task import Task
from dmql.tasks.shared.temporal import recurring
from dmql.tasks.shared.temporal.drill import recurring_rows
from dmql.tasks.shared.temporal.periods import Periods
from dmql.tasks.shared.temporal.recurring import Calendar, RecurringMiner
from dmql.tasks.shared.temporal.tallies import Schedule

_ALWAYS = "always"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"


def _usual_calendars(unit: str | None) -> dict[str, tuple[str, list[str]]]:
    """By name: a test of the time `start` at which a period begins, and the wider calendars."""
    usual: dict[str, tuple[str, list[str]]] = {}
    if unit in ("hour", "day"):
        usual |= {"weekdays": ("isodow(start) <= 5", []), "weekends": ("isodow(start) > 5", [])}
        for n, day in enumerate(_DAYS.split(), 1):
            usual[day] = f"isodow(start) = {n}", ["weekdays" if n <= 5 else "weekends"]
    if unit == "hour":
        usual |= {f"{n:02}:00": (f"hour(start) = {n}", []) for n in range(24)}
    if unit in ("day", "week", "month", "quarter"):
        usual |= {f"Q{n}": (f"quarter(start) = {n}", []) for n in range(1, 5)}
    if unit in ("day", "week", "month"):
        for n, month in enumerate(_MONTHS.split(), 1):
            usual[month] = f"month(start) = {n}", [f"Q{(n + 2) // 3}"]
    return {_ALWAYS: ("true", [])} | {n: (t, [_ALWAYS, *wider]) for n, (t, wider) in usual.items()}


class CalendricMiner(RecurringMiner):
    labels = ("calendar", "antecedent", "consequent")
    _own: list[Class]

    def inputs(self) -> dict[str, str]:
        self._own = listed_classes(self.request.clauses, self.request.source, with_rest=False)
        return {own.name: f"({own.condition}) IS TRUE" for own in self._own}

    def calendars(self, schedule: Schedule) -> Iterator[Calendar]:
        """Of the usual ones, what has come only once is left out, as no habit."""
        for own in self._own:
            is_member = self._members(schedule.part, own.name)
            yield Calendar(schedule.baskets[is_member[schedule.baskets]], [])
        if not self._own:
            every_period, usual = self._usual
            places = every_period.searchsorted(schedule.periods)
            for flags, wider in usual:
                periods = np.flatnonzero(flags[places])
                yield Calendar(schedule.during(periods if len(periods) > 1 else periods[:0]), wider)

    def calendar_names(self, schedule: Schedule) -> pa.Table:
        names = [own.name for own in self._own] or list(_usual_calendars(self.periods.unit))
        return arrays.table_of({"calendar": arrays.strings(names)})

    def _members(self, part: Baskets, name: str) -> Array:
        """Flags the baskets that have a row in a calendar."""
        passes = arrays.to_flags(self.data.inputs[name])
        is_member = np.zeros(len(part), np.bool_)
        is_member[part.pairs.baskets[passes if part.rows is None else passes[part.rows]]] = True
        return is_member

    @cached_property
    def _usual(self) -> tuple[Array, list[tuple[Array, list[int]]]]:
        """The periods of all partitions. By calendar, which of those it has, and the wider ones."""
        engine, usual = self.request.context.engine, _usual_calendars(self.periods.unit)
        periods = np.sort(arrays.to_numpy(self.data.label_values))
        with engine.scratch_space():
            starts = engine.expose(arrays.table_of({"start": self.periods.spell(periods)}))
            tests = ", ".join(test for test, _ in usual.values())
            passes = engine.query(f"SELECT {tests} FROM {starts} ORDER BY start ASC")
        wider = (list(map(list(usual).index, names)) for _, names in usual.values())
        return periods, list(zip(map(arrays.to_flags, passes.columns), wider, strict=True))


def _in_calendar(source: Source, periods: Periods, statement: tree.Mine, row: pa.Table) -> str:
    name = row["calendar"][0].as_py()
    for own in listed_classes(statement.clauses, source, with_rest=False):
        if own.name == name:
            return source.in_groups(f"bool_or({own.condition})") if source.keys else own.condition
    return _usual_calendars(periods.unit)[name][0].replace("start", periods.start_sql)


TASK = Task(
    names=("CALENDRIC RULES", "CALENDRIC ASSOCIATION RULES", "CALENDAR RULES"),
    summary="Rules that hold in each period of a calendar, such as every Saturday.",
    example="MINE CALENDRIC RULES RELATED TO product\n"
    "FROM sales JOIN products USING (product_id) JOIN calendar USING (time_id)\n"
    "GROUP BY order_id SEQUENCE BY date AT month WITH support = 4% LIMIT 5;",
    columns=("calendar", *recurring.COLUMNS),
    options=recurring.OPTIONS,
    main_threshold="support",
    clauses=frozenset({"analyze", "sequence_by", "classes"}),
    miner=CalendricMiner,
    rows_behind=recurring_rows(_in_calendar),
)

"""DRILL THROUGH for rules that hold in a calendar."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from dmql.language import tree
from dmql.planner.baskets import holding
from dmql.planner.classes import statement_of
from dmql.planner.event_rows import saved_attributes
from dmql.planner.events import times_of
from dmql.planner.source import Source
from dmql.tasks.shared.temporal.periods import Periods


def recurring_rows(
    in_calendar: Callable[[Source, Periods, tree.Mine, pa.Table], str],
) -> Callable[[Source, dict[str, Any], pa.Table], str]:
    """The calendar's baskets that hold the rule, given a test for the calendar."""

    def condition(source: Source, details: dict[str, Any], row: pa.Table) -> str:
        statement = statement_of(details)
        [time] = times_of(statement.clauses, source)
        periods = Periods(time, source)
        if source.keys:  # A group is a basket in each of its periods.
            source.keys.append(source.bind(periods.sql, time.span))
        items = (
            f"(SELECT list_concat(antecedent, consequent) FROM {source.context.engine.expose(row)})"
        )
        holds = holding(source, saved_attributes(source, details), items)
        test = in_calendar(source, periods, statement, row)
        return f"{periods.sql} IS NOT NULL AND ({test}) AND ({holds})"

    return condition

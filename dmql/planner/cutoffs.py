"""Thresholds on the measures that a statement itself names, as in ANALYZE sum(x) AS s WITH s 20."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.language import tree
from dmql.language.quoting import path_of
from dmql.planner import arrays
from dmql.planner.options import Option, Settings, number
from dmql.planner.task import Outcome


def own_options(clauses: tree.Clauses, declared: Iterable[Option]) -> list[Option]:
    """One for each of the statement's named measures that a WITH names."""
    named = {
        tree.text_of(s.alias) or "".join(path_of(s.expression.text) or ()) for s in clauses.analyze
    }
    named |= {selection.alias.text for selection in clauses.attributes if selection.alias}
    given = {setting.name.text.lower() for setting in clauses.options if setting.name}
    names = given.intersection(map(str.lower, named)) - {option.name for option in declared}
    return [Option(name, number, "") for name in sorted(names)]


def cut_off(outcome: Outcome, options: Iterable[Option], settings: Settings) -> None:
    for option in options:
        table = outcome.table
        names, given = [name.lower() for name in table.column_names], settings.given(option.name)
        assert given
        column = table.column(names.index(option.name)) if option.name in names else pa.nulls(0)
        if not (
            pa.types.is_floating(column.type)
            or pa.types.is_integer(column.type)
            or pa.types.is_decimal(column.type)
        ):
            raise Error(
                f"{option.name} is no numeric measure, so it takes no threshold.", given.span
            )
        bound = float(given.value) if pa.types.is_floating(column.type) else given.value
        passes = [value is not None and value >= bound for value in column.to_pylist()]
        outcome.table = table.filter(arrays.to_arrow(np.array(passes, np.bool_)))
        outcome.thresholds = outcome.thresholds | {option.name: float(bound)}
        if len(table):
            outcome.why_empty = f"No row reaches {settings.describe(option.name)}."

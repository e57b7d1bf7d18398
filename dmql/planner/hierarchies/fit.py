"""How well a declared hierarchy fits a column."""

from enum import IntEnum
from typing import Any

from dmql.catalog.definitions import Hierarchy
from dmql.engines.duckdb_engine import Engine
from dmql.language.quoting import path_of
from dmql.planner.tables import Origin, Scope


class Fit(IntEnum):
    """The best comes first."""

    USED = 0
    OWN_TABLE = 1
    UNKNOWN_TABLE = 2
    """A view, subquery or frame has a column of that name."""
    ANY_COLUMN = 3
    """Rules about its table. This and the next count only if a level or a concept is asked for."""
    OTHER_TABLE = 4
    NONE = 5


def holds(scope: Scope, level: dict[str, Any]) -> bool:
    """Whether a level's column is read from the very table that it was declared on."""
    return not level["table_names"] or not scope.names.isdisjoint(level["table_names"])


def fit_of(hierarchy: Hierarchy, origin: Origin, engine: Engine) -> Fit:
    scope, column = origin
    is_own = not hierarchy.tables or not scope.names.isdisjoint(hierarchy.table_names)
    if levels := [level for level in hierarchy.levels if level["column"] == column]:
        is_own = any(holds(scope, level) for level in levels)
    elif column == (hierarchy.attribute or "").lower():
        # An edge table is never the attribute's own, so FOR speaks of any table.
        is_own = is_own or bool(hierarchy.edges)
    elif not hierarchy.edges or column != (path_of(hierarchy.edges[0]) or [""])[-1]:
        is_for_any_column = hierarchy.rules and not hierarchy.attribute
        return Fit.ANY_COLUMN if is_for_any_column and is_own else Fit.NONE
    if is_own:
        return Fit.OWN_TABLE
    return Fit.OTHER_TABLE if scope.table and engine.is_table(scope.table) else Fit.UNKNOWN_TABLE


def start_of(hierarchy: Hierarchy, origin: Origin | None) -> int:
    """The level of a hierarchy of columns that a column stands at: its own, or else the finest."""
    places = (
        (not holds(origin.scope, level), level["name"].lower() != origin.column, index)
        for index, level in enumerate(hierarchy.levels)
        if origin and origin.column in (level["column"], level["name"].lower())
    )
    return min(places, default=(0,))[-1]

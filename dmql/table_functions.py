"""Mining as table functions, for code that talks to DuckDB itself.

DuckDB has no table functions in Python. Each of these is a macro that hands a table's rows to a
scalar function as lists, and unnests the list of patterns that comes back. Passing the rows in
lets it see temporary tables and uncommitted changes, which a second connection would miss.
"""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from dmql.connection import connect
from dmql.engines.sql_errors import SqlError
from dmql.errors import Error
from dmql.sql import quote_name

if TYPE_CHECKING:
    from dmql.planner.task import Task

_ITEM_LISTS = ("items", "antecedent", "consequent")
_ITEM_TYPES = {**dict.fromkeys(_ITEM_LISTS, "VARCHAR[]"), "sequence": "VARCHAR[][]"}
_TYPES = {"length": "BIGINT", "count": "BIGINT", **_ITEM_TYPES}


def install(database: duckdb.DuckDBPyConnection) -> None:
    """Adds mine_itemsets, mine_rules and mine_sequences to a connection, while it is open."""
    from dmql.tasks import all_tasks

    if not isinstance(database, duckdb.DuckDBPyConnection):
        raise Error(f"install takes a DuckDB connection, not a {type(database).__name__}.")
    try:
        for task in all_tasks().values():
            if task.table_function:
                _install_scalar(database, task)
                database.sql(_macro(task))
    except duckdb.Error as error:
        raise SqlError(str(error)) from None


def _install_scalar(database: duckdb.DuckDBPyConnection, task: "Task") -> None:
    def mine(rows: Any, options: Any) -> pa.ChunkedArray:
        calls = zip(rows, options.to_pylist(), strict=True)
        return pa.chunked_array([_mine(task, *call) for call in calls])

    name = f"_dmql_{task.table_function}"
    fields = ", ".join(f"{quote_name(c)} {_TYPES.get(c, 'DOUBLE')}" for c in task.columns)
    with suppress(duckdb.InvalidInputException):  # It is there only after an earlier install.
        database.remove_function(name)
    # Without side effects, DuckDB would copy the whole result for each row that it unnests.
    settings: dict[str, Any] = {"type": "arrow", "null_handling": "special", "side_effects": True}
    database.create_function(name, mine, None, f"STRUCT({fields})[]", **settings)


def _macro(task: "Task") -> str:
    options = [quote_name(name) for name in ("kind", *(option.name for option in task.options))]
    inputs = ["key", "time", "item"] if "sequence_by" in task.clauses else ["basket", "item"]
    likes = {**dict.fromkeys(_ITEM_LISTS, "_no_items"), "sequence": "[_no_items]"}
    typed = [
        f"cast_to_type(_found.{name}, {likes[name]}) AS {name}"
        if name in likes
        else f"_found.{name}"
        for name in task.columns
    ]
    return f"""
        CREATE OR REPLACE TEMP MACRO {task.table_function}(
            source, {", ".join(inputs)}, {", ".join(f"{option} := NULL" for option in options)}
        ) AS TABLE
        SELECT {", ".join(typed)} FROM (
            SELECT list(_item)[:0] AS _no_items, unnest(_dmql_{task.table_function}(
                {{{", ".join(f"{name}: list(_{name})" for name in inputs)}}},
                {{{", ".join(f"{o}: {o}" for o in options)}}}
            )) AS _found
            FROM (
                SELECT {", ".join(f"COLUMNS([{name}]) AS _{name}" for name in inputs)}
                FROM query_table(source)
            )
        )"""


def _mine(task: "Task", lists: pa.StructScalar, options: dict[str, Any]) -> pa.Array:
    kind = (options.pop("kind") or "").upper()
    if kind and kind not in task.modifiers:
        raise Error(
            f"kind can be {' or '.join(map(str.lower, task.modifiers))}, not {kind.lower()}."
        )
    given = {name: _parameter(value) for name, value in options.items() if value is not None}
    settings = "".join(f" WITH {name} = ${name}" for name in given)
    columns = ", ".join(f"{c}::{_TYPES[c]} AS {c}" if c in _ITEM_TYPES else c for c in task.columns)
    grouping = "key SEQUENCE BY time" if "time" in lists else "basket"
    mining = f"MINE {kind} {task.names[0]} RELATED TO item FROM pairs GROUP BY {grouping}{settings}"
    values = {
        n: c.values if c.is_valid else pa.nulls(0, c.type.value_type) for n, c in lists.items()
    }
    with connect() as connection:
        connection.register("pairs", pa.table(values))
        try:
            found = connection.execute(f"SELECT {columns} FROM ({mining})", given)
        except Error as error:  # The caller never wrote the statement that it points into.
            raise Error(error.message, hint=error.hint) from None
        for notice in connection.notices:
            logging.getLogger("dmql").warning(notice)
    rows = pa.StructArray.from_arrays([c.combine_chunks() for c in found.columns], task.columns)
    return pa.ListArray.from_arrays([0, len(rows)], rows)


def _parameter(value: Any) -> Any:
    if isinstance(value, pa.MonthDayNano):  # Python's own intervals have no months.
        return f"{value.months} months {value.days} days {value.nanoseconds // 1000} microseconds"
    return value

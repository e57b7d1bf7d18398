"""The part of a query that is left to DuckDB, packed up so that executors can run it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import duckdb
import pyarrow as pa

from dmql.engines.arrow_types import faithful, in_plain_layouts
from dmql.engines.chunks import Batches, lots
from dmql.engines.duckdb_engine import Engine
from dmql.engines.functions import Functions
from dmql.engines.sql_errors import SqlError
from dmql.engines.warehouses.pushdown.fetches import Fetch
from dmql.engines.warehouses.pushdown.plan import Plan
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    Syntax,
    after_from,
    become,
    function_of,
    has,
    named_table,
    names_of,
    own_nodes,
    walk,
)
from dmql.sql import literal, quote_name

MOST_SHIPPED = 64 << 20
"""Bytes of tables that go with a query. Spark Connect takes messages of twice that."""
_LOT_BYTES = 16 << 20
_BATCH_ROWS = 122_880
_ROWS = "_dmql_rows"
_GENERATORS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_SETTINGS = (
    "TimeZone",
    "Calendar",
    "default_collation",
    "default_null_order",
    "default_order",
    "ieee_floating_point_ops",
    "integer_division",
)
# A column's type does not show its collation, which Arrow would lose.
_COLLATED = (
    "FROM (SELECT sql FROM duckdb_tables() UNION ALL SELECT sql FROM duckdb_views() "
    "WHERE NOT internal) WHERE contains(sql, ' COLLATE ')"
)
_KEPT_SIDES = {"INNER": ("left", "right"), "RIGHT": ("right",)} | dict.fromkeys(
    ("LEFT", "SEMI", "ANTI"), ("left",)
)


class Remainder(NamedTuple):
    """A query whose answer for all of a fetch's rows is that for any parts of them, together."""

    sql: str
    tables: dict[str, pa.Table]
    settings: dict[str, object]

    def run(self, fetched: Batches) -> Batches:
        """No batch is empty."""
        with closing(self._database()) as database:
            for lot in lots(fetched, _LOT_BYTES, attrgetter("nbytes")):
                database.register(_ROWS, lot)
                try:
                    with faithful(database.sql(self.sql)).to_arrow_reader(_BATCH_ROWS) as reader:
                        for batch in filter(len, reader):
                            yield from in_plain_layouts(pa.table(batch)).to_batches()
                except (duckdb.Error, OSError) as error:
                    raise SqlError(str(error)) from None

    def schema(self, width: int) -> pa.Schema | None:
        """None if it needs something that only the user's database has."""
        with closing(self._database()) as database:
            database.register(_ROWS, pa.table({f"c{n}": pa.nulls(0) for n in range(width)}))
            try:
                return in_plain_layouts(faithful(database.sql(self.sql)).to_arrow_table()).schema
            except duckdb.Error:
                return None

    def _database(self) -> duckdb.DuckDBPyConnection:
        database = duckdb.connect(config={"threads": 1, "python_enable_replacements": False})
        for name, value in {**self.settings, "enable_progress_bar": False}.items():
            database.sql(f"SET {name} = {literal(value)}")
        for name, table in self.tables.items():
            database.register(name, table)
        return database


def divisible_fetches(plan: Plan, engine: Engine) -> list[str]:
    """The names of those whose rows the rest of a plan takes one by one, wherever it runs."""
    query, functions = Syntax(engine.database).query(plan.sql), engine.functions
    nodes = list(walk(query))
    steady = functions.built_in - (functions.unstable - functions.zoned - {"error"})
    if not steady.issuperset(filter(None, map(function_of, nodes))):
        return []
    if any(_CLOCKS & {*names_of(node)} or node.get("sample") for node in nodes):
        return []
    uses = Counter(map(_table_name, nodes))
    ctes = [entry for node in nodes for entry in node.get("cte_map", {}).get("map", ())]
    uses.update(name for name, own in Counter(e["key"].lower() for e in ctes).items() if own > 1)
    bodies = {entry["key"].lower(): entry["value"]["query_node"] for entry in ctes}

    def within(node: Node) -> Iterable[str]:
        match node["type"]:
            case "SELECT_NODE" if _keeps_rows_apart(node, functions):
                return within(node["from_table"])
            case "SUBQUERY":
                return within(node["subquery"]["node"])
            case "JOIN" if node["ref_type"] in ("REGULAR", "CROSS", "NATURAL"):
                sides = _KEPT_SIDES.get(node["join_type"], ())
                return [name for side in sides for name in within(node[side])]
            case "BASE_TABLE" if uses[name := _table_name(node)] == 1:
                return within(bodies[name]) if name in bodies else [name] * (name in plan.fetches)
        return []

    return list(within(query))


def _keeps_rows_apart(select: Node, functions: Functions) -> bool:
    is_grouped = select["group_sets"] or select["aggregate_handling"] != "STANDARD_HANDLING"
    if is_grouped or select["modifiers"] or select["having"] or has(after_from(select), "WINDOW"):
        return False
    called = {function_of(node) for node in own_nodes(after_from(select))} - {"unnest", "error"}
    return all(map(functions.is_by_row, filter(None, called)))


def _table_name(node: Node) -> str:
    is_table = node.get("type") == "BASE_TABLE"
    return ".".join(node["qualified_name"]["path"]).lower() if is_table else ""


class _UnshippableError(Exception):
    pass


class _Shipment:
    """The other tables that a query names, read so that they can go with it."""

    def __init__(self, main: Fetch, engine: Engine, syntax: Syntax) -> None:
        self._main, self._engine, self._syntax = main, engine, syntax
        self.tables: dict[str, pa.Table] = {}
        self.pulled = Counter[str]()
        """How many rows have left the cluster."""

    def fetched(self, fetch: Fetch) -> str:
        """A query of a fetch's rows."""
        if fetch is self._main:
            return fetch.over(_ROWS)
        with closing(fetch.warehouse.batches(fetch.sql, fetch.types)) as batches:
            name = self._add(batches)
        is_pulled = fetch.has_base_rows and fetch.warehouse is self._main.warehouse
        self.pulled[fetch.warehouse.name] += len(self.tables[name]) * is_pulled
        return fetch.over(name)

    def local(self, table: Node) -> str:
        """A query of the rows of a table, or a table function, of the user's database."""
        engine, syntax = self._engine, self._syntax
        sql = syntax.text(syntax.select([syntax.expression("*")], table))
        if not _table_name(table).startswith("_dmql") and engine.rows(_COLLATED):
            raise _UnshippableError
        columns = ", ".join(
            f"c{number}::{own.type} AS {quote_name(own.name)}"
            for number, own in enumerate(engine.columns(sql))
        )
        with engine.stream(sql) as reader:
            name = self._add(chain([pa.RecordBatch.from_pylist([], reader.schema)], reader))
        return f"SELECT {columns} FROM {name}"

    def _add(self, batches: Iterable[pa.RecordBatch]) -> str:
        held, room = [], MOST_SHIPPED - sum(table.nbytes for table in self.tables.values())
        for batch in batches:
            held.append(batch.rename_columns([f"c{n}" for n in range(batch.num_columns)]))
            if (room := room - batch.nbytes) < 0:
                raise _UnshippableError
        name = f"_dmql_shipped_{len(self.tables)}"
        self.tables[name] = pa.Table.from_batches(held)
        return name


def remainder_of(plan: Plan, main: str, engine: Engine) -> Remainder | None:
    """Reads the other tables that it names. None if they cannot be sent along."""
    syntax = Syntax(engine.database)
    query, shipment = syntax.query(plan.sql), _Shipment(plan.fetches[main], engine, syntax)
    subqueries: list[str] = []
    try:
        for node, alias in _local_tables(query, plan):
            name = f"_dmql_local_{len(subqueries)}"
            subqueries.append(f"{name} AS ({shipment.local(node)})")
            node["alias"] = node["alias"] or alias
            become(node, named_table(name, ""))
        sql = plan._replace(sql=syntax.text(query)).local(shipment.fetched)
    except (_UnshippableError, SqlError, duckdb.BinderException):
        return None
    engine.federate().pulled.update(shipment.pulled)
    listed = ", ".join(f"current_setting({literal(name)})" for name in _SETTINGS)
    settings = dict(zip(_SETTINGS, engine.rows(f"SELECT {listed}")[0], strict=True))
    whole = f"WITH {', '.join(subqueries)} FROM ({sql})" if subqueries else sql
    return Remainder(whole, shipment.tables, settings)


def _local_tables(query: Node, plan: Plan) -> Iterator[tuple[Node, str | None]]:
    """What it reads from the user's database, each with the name that it goes by."""
    nodes = list(walk(query))
    ctes = {own["key"].lower() for node in nodes for own in node.get("cte_map", {}).get("map", ())}
    for node in nodes:
        if node.get("type") == "TABLE_FUNCTION":
            if (function := function_of(node["function"])) not in _GENERATORS:
                yield node, function
        elif (name := _table_name(node)) and name not in ctes and name not in plan.fetches:
            yield node, node["table_name"]

"""A connection's warehouses, and the SQL that names their tables."""

import re
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from dmql.engines.chunks import Batches
from dmql.engines.duckdb_engine import STORED_MARK, Engine
from dmql.engines.sql_errors import SqlError
from dmql.engines.warehouses.addresses import is_spark
from dmql.engines.warehouses.pushdown.fetches import Fetch
from dmql.engines.warehouses.pushdown.plan import Plan, Planner
from dmql.engines.warehouses.pushdown.syntax import Syntax
from dmql.engines.warehouses.statements import check_not_kept, queries_in
from dmql.engines.warehouses.warehouse import Table, Warehouse
from dmql.errors import Error, nearest
from dmql.passwords import without_passwords
from dmql.sql import literal

if TYPE_CHECKING:
    from dmql.engines.spark.rows import ClusterRows

_MISSING_SCHEMA = re.compile(r'(?:schema "(.+)"|Schema with name (.+)) does not exist')
_SHOW_TABLES = re.compile(r"\s*SHOW\s+TABLES\s*", re.IGNORECASE)
_SHARE_OF_MEMORY = 1 / 8
"""Rows beyond this much of the memory limit wait in a file."""


class Federation:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._warehouses: dict[str, Warehouse] = {}
        self._undeclared: set[str] = set()
        self.default: Warehouse | None = None
        """Where bare names lead."""
        self.notices: list[str] = []
        self._fetched: list[ExitStack] = []
        self.pulled, self._is_mining = Counter[str](), False

    # The warehouses

    def get(self, name: str) -> Warehouse | None:
        return self._warehouses.get(name.lower())

    def all(self) -> list[Warehouse]:
        return [self._warehouses[name] for name in sorted(self._warehouses)]

    def connect(self, name: str, target: object, *, is_declared: bool) -> None:
        """One that the catalog does not declare lasts as long as the connection."""
        places = "SELECT database_name, schema_name FROM duckdb_schemas()"
        if name.lower() in (own.lower() for row in self.engine.rows(places) for own in row):
            raise Error(f"{name} is a database or a schema here.", hint="Choose another name.")
        warehouse = self._warehouse(name, target)
        try:
            warehouse.tables()
        except BaseException:
            warehouse.close()
            raise
        finally:
            warehouse.finish()
        self._add(warehouse)
        if not is_declared:
            self._undeclared.add(name.lower())

    def _warehouse(self, name: str, target: object) -> Warehouse:
        if not is_spark(target):
            return Warehouse(name, target, self.engine.stop)
        from dmql.engines.spark.warehouse import SparkWarehouse

        return SparkWarehouse(name, target, self.engine.stop)

    def _add(self, warehouse: Warehouse) -> None:
        was_default = self.default is not None and self.default is self.get(warehouse.name)
        self.remove(warehouse.name)
        self._warehouses[warehouse.name.lower()] = warehouse
        self.default = warehouse if was_default else self.default

    def remove(self, name: str) -> None:
        self._undeclared.discard(name.lower())
        if warehouse := self._warehouses.pop(name.lower(), None):
            warehouse.finish()
            warehouse.close()
            self.default = None if self.default is warehouse else self.default

    def declare(self, addresses: Mapping[str, str]) -> None:
        """Follows the catalog. A warehouse that stays the same keeps its password."""
        for name in self._warehouses.keys() - map(str.lower, addresses) - self._undeclared:
            self.remove(name)
        for name, uri in addresses.items():
            own = self.get(name)
            is_kept = own and without_passwords(own.uri or "") == uri
            if not is_kept and name.lower() not in self._undeclared:
                self._add(self._warehouse(name, uri))

    def finish(self) -> list[str]:
        """Ends a statement, and returns its notices."""
        for warehouse in self.all():
            warehouse.finish()
        notices, self.notices = self.notices, []
        notices += [
            f"Part of this does not run in {name}, so {count:,} of its rows were read to here."
            for name, count in (+self.pulled).items()
        ]
        self.pulled.clear()
        return notices

    def cancel(self) -> None:
        for warehouse in list(self._warehouses.values()):
            warehouse.cancel()

    def close(self) -> None:
        for name in list(self._warehouses):
            self.remove(name)

    # Their tables

    def place(self, path: list[str]) -> tuple[Warehouse, str | None] | None:
        """The warehouse and schema that a table's name leads to, whether or not it exists."""
        head = path[:-1]
        if head and (warehouse := self.get(head[0])):
            return (warehouse, head[1] if head[1:] else None) if len(head) < 3 else None
        if self.default is None or head[1:] or path[0].startswith("_dmql"):
            return None
        if not head:
            return self.default, None
        is_local = head[0].lower() in ("main", "temp", "information_schema", "pg_catalog")
        return (
            None if is_local or not self.default.find_schema(head[0]) else (self.default, head[0])
        )

    def find(self, path: list[str]) -> Table | None:
        """A bare name means a temporary table or a stored result before a warehouse's table."""
        if (place := self.place(path)) is None:
            return None
        warehouse, schema = place
        table = warehouse.find(schema, path[-1])
        if table is None and path[1:]:
            raise missing(warehouse, schema, path[-1])
        return None if table and not path[1:] and self._is_hidden(path[0]) else table

    def _is_hidden(self, name: str) -> bool:
        namesakes = self.engine.tables_named(name)
        return any(own.is_temporary or own.comment == STORED_MARK for own in namesakes)

    # SQL

    def _mentioned_in(self, sql: str) -> bool:
        names = (name.replace('"', '""') for name in self._warehouses)
        return self.default is not None or any(map(sql.lower().__contains__, names))

    def _plans(self, sql: str, parameters: Any) -> Iterator[tuple[slice, Planner]]:
        """The queries within a statement that read warehouses, from the last to the first."""
        syntax = Syntax(self.engine.database)
        for place, query in queries_in(sql, syntax)[::-1] if self._mentioned_in(sql) else ():
            planner = Planner(query, syntax, self.engine, self.find, parameters)
            if planner.is_remote:
                check_not_kept(sql)
                yield place, planner

    def check_not_missed(self, error: Error) -> None:
        """DuckDB takes a warehouse for a missing schema wherever `gathered` finds no query."""
        found = _MISSING_SCHEMA.search(error.message)
        if found and (warehouse := self.get(found[1] or found[2])):
            raise Error(
                f"This kind of statement cannot name the warehouse {warehouse.name}.",
                error.span,
                f"Read a table in brackets, as in (FROM {warehouse.name}.t). "
                "Write one by CREATE TABLE ... AS or INSERT.",
            ) from None

    def is_read_by(self, sql: str) -> bool:
        return any(self._plans(sql, None))

    def bindable(self, sql: str, parameters: Any = None) -> str:
        """With no rows in the place of each warehouse's table."""
        for place, planner in self._plans(sql, parameters):
            sql = sql[: place.start] + planner.stubbed(planner.query) + sql[place.stop :]
        return sql

    @contextmanager
    def fetching(self, *, is_mining: bool = False) -> Iterator[None]:
        """Keeps what is fetched within it. Mining says when it takes rows off a cluster."""
        with ExitStack() as fetched:
            fetched.callback(setattr, self, "_is_mining", self._is_mining)
            self._is_mining = is_mining
            self._fetched.append(fetched)
            fetched.callback(self._fetched.pop)
            yield

    def gathered(self, sql: str, parameters: Any = None, *, is_step: bool = False) -> str:
        """Fetches what it needs, and reads that. Under EXPLAIN, a step only says what."""
        if self.default and _SHOW_TABLES.fullmatch(sql):
            names = literal([table.name for table in self.default.tables()])
            return f"SELECT unnest({names}::VARCHAR[]) AS name UNION FROM (SHOW TABLES) ORDER BY 1"
        for place, planner in self._plans(sql, parameters):
            plan = planner.plan()
            local = self._explained(plan) if is_step else plan.local(self._fetch)
            sql = sql[: place.start] + local + sql[place.stop :]
        return sql

    def on_cluster(self, sql: str, parameters: Any = None) -> "ClusterRows | None":
        if (plan := self._plan_for_spark(sql, parameters)) is None:
            return None
        from dmql.engines.spark.rows import ClusterRows

        return ClusterRows.of(plan, self.engine)

    def cluster_of(self, sql: str) -> str | None:
        if (plan := self._plan_for_spark(sql, None)) is None:
            return None
        from dmql.engines.spark.remainder import divisible_fetches

        own = (plan.fetches[name].warehouse for name in divisible_fetches(plan, self.engine))
        return next((w.name for w in own if w.is_cluster), None)

    def _plan_for_spark(self, sql: str, parameters: Any) -> Plan | None:
        if not any(own.is_cluster for own in self.all()):
            return None
        plans = self._plans(sql, parameters)
        return next((planner.plan() for place, planner in plans if not place.start), None)

    def _explained(self, plan: Plan) -> str:
        for fetch in plan.fetches.values():
            self.engine.note(fetch.sql, fetch.warehouse.name)
        return plan.local(Fetch.empty)

    def _fetch(self, fetch: Fetch) -> str:
        limit = self.engine.read_settings().memory
        room, held = limit * _SHARE_OF_MEMORY, []
        with closing(fetch.warehouse.batches(fetch.sql, fetch.types)) as arriving:
            is_cluster = fetch.warehouse.is_cluster
            batches = self._from_cluster(fetch, arriving, limit) if is_cluster else arriving
            for batch in batches:
                held.append(batch)
                if (room := room - batch.nbytes) < 0:
                    return fetch.over(self._spool(held, batches))
        name = f"_dmql_{uuid.uuid4().hex}"
        self.engine.database.register(name, pa.Table.from_batches(held))
        self._fetched[-1].callback(self._release, name)
        return fetch.over(name)

    def _from_cluster(self, fetch: Fetch, batches: Batches, room: float) -> Batches:
        """A cluster's tables may be far larger than this machine's disk."""
        name = fetch.warehouse.name
        for batch in batches:
            if (room := room - batch.nbytes) < 0:
                raise Error(
                    f"This has to read rows from {name} to here, and they exceed the memory limit.",
                    hint="Write TABLESAMPLE 1% after the table, add WHERE, or raise memory_limit.",
                )
            self.pulled[name] += len(batch) * (fetch.has_base_rows and self._is_mining)
            yield batch

    def _release(self, name: str) -> None:
        with suppress(duckdb.Error):  # Rolling an aborted transaction back drops it.
            self.engine.database.unregister(name)

    def _spool(self, held: list[pa.RecordBatch], batches: Iterator[pa.RecordBatch]) -> str:
        from pyarrow.parquet import ParquetWriter

        folder = self._fetched[-1].enter_context(tempfile.TemporaryDirectory(prefix="dmql-"))
        file = Path(folder, "rows.parquet")
        with ParquetWriter(file, held[0].schema) as writer:
            while held:
                writer.write_batch(held.pop(0), 122_880)
            for batch in batches:
                writer.write_batch(batch, 122_880)
        return f"read_parquet({literal(str(file))})"


def missing(warehouse: Warehouse, schema: str | None, name: str) -> SqlError:
    if warehouse.find_schema(schema) is None:
        return SqlError(f'{warehouse.name} has no schema "{schema}".')
    match = nearest(name, (table.name for table in warehouse.tables(schema)))
    place = f"{warehouse.name}.{warehouse.find_schema(schema)}"
    advice = f"\nDid you mean {match}?" if match else ""
    return SqlError(f'{place} has no table "{name}".{advice}')

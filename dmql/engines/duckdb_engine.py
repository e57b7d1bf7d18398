"""Runs SQL on DuckDB."""

import hashlib
import itertools
import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import duckdb
import pyarrow as pa

from dmql.engines.arrow_types import (
    faithful,
    holds_least_hugeint,
    in_batches_of,
    in_plain_layouts,
    with_hugeints,
)
from dmql.engines.functions import LISTING, Functions
from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, InterruptError
from dmql.kernels.workers import Meter
from dmql.language.quoting import mask, path_of
from dmql.sql import literal

if TYPE_CHECKING:
    from dmql.engines.spark.rows import ClusterRows
    from dmql.engines.warehouses.federation import Federation

# DuckDB's row group. Larger batches are copied together, which takes three times as long.
ROW_GROUP = 122_880
_UNITS = {"bytes": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40, "PiB": 50}
_STATUS_COLUMNS = (["Count"], ["Success"])
_NAMES_MACRO = re.compile("MACRO|FUNCTION", re.IGNORECASE)
_COMMIT = re.compile(r"\s*(COMMIT|END)\b", re.IGNORECASE)
CONSTANT_PREFIX = "_dmql_constant_"
STORED_MARK = "Stored by dmql"
"""The comment on a stored result's table."""
_scratch_numbers = itertools.count(1)


class Column(NamedTuple):
    name: str
    type: str


class Namesake(NamedTuple):
    kind: str
    """`table` or `view`."""
    is_temporary: bool
    comment: str | None


class Settings(NamedTuple):
    threads: int
    memory: float
    database: str
    schema: str
    temp_directory: str

    @staticmethod
    def of(threads: int, memory_limit: str, *names: str) -> "Settings":
        size = re.fullmatch(rf"([\d.]+) ?({'|'.join(_UNITS)})", memory_limit)
        memory = float(size[1]) * 2 ** _UNITS[size[2]] if size else math.inf
        return Settings(threads, memory, *names)


class Engine:
    settings: Settings
    """As they were when the transaction began."""

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        *,
        is_borrowed: bool = True,
        is_read_only: bool = False,
    ) -> None:
        self.database, self.is_borrowed, self.is_read_only = database, is_borrowed, is_read_only
        self.federation: Federation | None = None
        """The warehouses, once there has been one."""
        self.owns_transaction = False
        self.is_unchanged = False
        """Within a transaction: whether nothing at all has run on the database since the last."""
        self._last_transaction: int | None = None
        self._tick = math.inf
        self._bound: dict[str, list[Column]] = {}
        self._tables: set[tuple[str, ...]] | None = None
        self.stop = threading.Event()
        self.meter = Meter()
        self.writes = 0
        """How many statements have run that may have changed what names there are."""
        self.steps: list[tuple[str, str]] | None = None
        """While this is a list, the data's queries are noted in it and return no rows."""
        self._lock = threading.Lock()
        self._is_running = False
        self._trial: duckdb.DuckDBPyConnection | None = None
        self._exposed: list[str] = []
        self._closers: list[Callable[[], None]] = []

    @property
    def is_explaining(self) -> bool:
        return self.steps is not None

    def interrupt(self) -> None:
        if not self.stop.is_set():  # Setting takes a lock that Ctrl-C could leave held.
            self.stop.set()
        with self._lock:  # Never the clean-up that follows.
            if self._is_running:
                (self._trial or self.database).interrupt()
                if self.federation:
                    self.federation.cancel()

    def progress(self) -> float | None:
        """The share that is done of the running loop or query, if known. For any thread."""
        if (share := self.meter.share()) is not None:
            return share
        percentage = self.database.query_progress()
        return min(percentage / 100, 1) if percentage >= 0 else None

    @contextmanager
    def _running(self) -> Iterator[None]:
        if self.stop.is_set():
            raise InterruptError
        was_running, self._is_running = self._is_running, True
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise (InterruptError() if self.stop.is_set() else SqlError(str(error))) from None
        finally:
            with self._lock:
                self._is_running = was_running

    def interruptible(self) -> AbstractContextManager[None]:
        """Within this, an interrupt also reaches the warehouses."""
        return self._running()

    def syntax_error(self, sql: str) -> SqlError | None:
        try:
            self.database.extract_statements(sql)
        except duckdb.ParserException as error:
            return SqlError(str(error))
        except duckdb.Error:
            pass  # Running it will say what else is wrong.
        return None

    def can_run(self, sql: str) -> bool:
        """Tries a query of files on a cursor, where a failure does not abort the transaction."""
        with self.database.cursor() as self._trial:
            try:
                with self._running():
                    self._trial.sql("SET enable_progress_bar = false")
                    self._trial.sql(sql).fetchall()
            except SqlError:
                return False
            finally:
                self._trial = None
        return True

    def run(self, sql: str, parameters: Any = None) -> tuple[pa.Table, bool]:
        """Runs a user's statement. Returns its table, and whether that is more than a status."""
        if self.federation is None:
            return self.run_locally(sql, parameters)
        from dmql.engines.warehouses.statements import with_its_ctes_inside
        from dmql.engines.warehouses.writing import write

        sql = with_its_ctes_inside(sql)
        with self.federation.fetching(), self._running():
            try:
                if (count := write(self.federation, sql, parameters)) is not None:
                    return self.query(f'SELECT {count}::BIGINT AS "Count"'), False
                return self.run_locally(self.federation.gathered(sql, parameters), parameters)
            except SqlError as error:
                self.federation.check_not_missed(error)
                raise

    def run_locally(self, sql: str, parameters: Any = None) -> tuple[pa.Table, bool]:
        self._forget()
        with self._running():
            statement = self.database.extract_statements(sql)[-1]
            if statement.type == duckdb.StatementType.CREATE and _NAMES_MACRO.search(sql):
                self.__dict__.pop("functions", None)
            if statement.type == duckdb.StatementType.TRANSACTION and _COMMIT.match(mask(sql)):
                self._check_not_aborted()
            is_query = statement.type == duckdb.StatementType.SELECT
            self.writes += not is_query
            if self.federation and not statement.named_parameters:  # They were written out.
                parameters = None
            table = faithful(self.database.sql(sql, params=parameters)).to_arrow_table(ROW_GROUP)
        return table, is_query or table.column_names not in _STATUS_COLUMNS

    def _check_not_aborted(self) -> None:
        """DuckDB's COMMIT would roll back, and say nothing."""
        try:
            self.database.sql("SELECT 1").fetchall()
        except (duckdb.TransactionException, duckdb.InvalidInputException):
            self.database.rollback()
            message = "An earlier error aborted the transaction, so nothing was committed."
            raise Error(message, hint="Run its statements again.") from None

    def federate(self) -> "Federation":
        from dmql.engines.warehouses.federation import Federation

        self.federation = self.federation or Federation(self)
        return self.federation

    def is_remote(self, sql: str) -> bool:
        """Whether a query reads a warehouse."""
        with self._running():
            return self.federation is not None and self.federation.is_read_by(sql)

    def writes_remotely(self, sql: str) -> bool:
        from dmql.engines.warehouses.writing import is_warehouse_write

        with self._running():
            return self.federation is not None and is_warehouse_write(self.federation, sql)

    @contextmanager
    def _relation(self, sql: str) -> Iterator[duckdb.DuckDBPyRelation]:
        if self.federation is None:
            with self._running():
                yield self.database.sql(sql)
        else:
            with self.federation.fetching(is_mining=True), self._running():
                yield self.database.sql(self.federation.gathered(sql))

    def query(self, sql: str) -> pa.Table:
        """Runs SQL that does not read the user's data, and so runs under EXPLAIN too."""
        with self._relation(sql) as relation:
            return in_plain_layouts(faithful(relation).to_arrow_table(ROW_GROUP))

    def write(self, sql: str) -> None:
        """Runs SQL of dmql's own that changes a table or a setting."""
        self.writes += 1
        self._forget()
        self.query(sql)

    def _forget(self) -> None:
        self._last_transaction = self._tables = None
        self._bound.clear()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._relation(sql) as relation:
            return relation.fetchall()

    def read(self, sql: str) -> pa.Table:
        """Runs a step of a task."""
        if self.steps is None:
            return self.query(sql)
        return self.query(f"SELECT * FROM (\n{self.explain(sql)}\n) LIMIT 0")

    def explain(self, sql: str) -> str:
        """Notes a query, after what it would ask of warehouses. Returns it without those."""
        with self._running():
            local = self.federation.gathered(sql, is_step=True) if self.federation else sql
        self.note(sql, engine="SQL")
        return local

    @contextmanager
    def stream(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        """Like `read`, a batch at a time. No other SQL may run until this is left."""
        if self.is_explaining:
            yield self.read(sql).to_reader()
            return
        with (
            self._relation(sql) as relation,
            faithful(relation).to_arrow_reader(ROW_GROUP) as own,
        ):
            schema = in_plain_layouts(pa.Table.from_batches([], own.schema)).schema
            tables = (in_plain_layouts(pa.Table.from_batches([batch])) for batch in own)
            batches = (batch for table in tables for batch in table.to_batches())
            yield (
                own if schema == own.schema else pa.RecordBatchReader.from_batches(schema, batches)
            )

    def on_cluster(self, sql: str) -> "ClusterRows | None":
        """A query's rows where they lie, if that is Spark and the query takes them one by one."""
        with self._running():
            return self.federation.on_cluster(sql) if self.federation else None

    def cluster_of(self, sql: str) -> str | None:
        """For EXPLAIN: the warehouse in which `on_cluster` would leave the rows."""
        with self._running():
            return self.federation.cluster_of(sql) if self.federation else None

    def note(self, step: str, engine: str = "Python") -> None:
        if self.steps is not None:
            self.steps.append((engine, step))

    def columns(self, sql: str) -> list[Column]:
        """Binds a query without running it."""
        if sql not in self._bound:
            with self._running():
                self.database.extract_statements(sql)  # Here a syntax error aborts no transaction.
                relation = self.database.sql(
                    self.federation.bindable(sql) if self.federation else sql
                )
                self._bound[sql] = list(map(Column, relation.columns, map(str, relation.types)))
        return self._bound[sql]

    def has_table(self, name: str) -> bool:
        self._bound.pop(f"FROM {name}", None)  # It is also asked outside transactions.
        try:
            return bool(self.columns(f"FROM {name}"))
        except SqlError:
            return False

    @cached_property
    def functions(self) -> Functions:
        return Functions.of(self.rows(LISTING))

    def is_table(self, name: str) -> bool:
        """Whether a name means a table, and no view, of the current or the temporary database."""
        if self._tables is None:
            listed = self.rows(
                "SELECT lower(schema_name), lower(table_name), temporary OR "
                "schema_name = current_schema() AND table_name NOT IN "
                "(SELECT view_name FROM duckdb_views() WHERE temporary) "
                "FROM duckdb_tables() WHERE temporary OR database_name = current_database()"
            )
            self._tables = {(schema, table) for schema, table, _ in listed}
            self._tables |= {(table,) for _, table, is_bare in listed if is_bare}
        return tuple(path_of(name) or ()) in self._tables and not self.is_remote(f"FROM {name}")

    def tables_named(self, name: str) -> list[Namesake]:
        """Each local table and view that a bare name could mean."""
        listings = (
            f"SELECT '{kind}', temporary, comment FROM duckdb_{kind}s() "
            f"WHERE lower({kind}_name) = lower({literal(name)}) "
            "AND (temporary AND NOT internal "
            "OR database_name = current_database() AND schema_name = current_schema())"
            for kind in ("table", "view")
        )
        with self._running():
            found = self.database.sql(" UNION ALL ".join(listings)).fetchall()
        return [Namesake(*row) for row in found]

    def key_columns(self) -> set[tuple[str, str]]:
        """Each table and column, in lower case, that a constraint declares to be a key."""
        return set(
            self.rows(
                "SELECT lower(table_name), lower(unnest(constraint_column_names)) "
                "FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"
            )
        )

    def register(self, name: str, frame: object) -> None:
        self.writes += 1
        self._forget()
        self._register(name, frame)

    def _register(self, name: str, frame: object) -> None:
        with self._running():
            self.database.register(name, frame)

    def expose(self, table: pa.Table, *, to_store: bool = False) -> str:
        """A name under which SQL can read a table, until the scratch space is left.

        `to_store` joins small batches into row groups, which DuckDB stores in half the time.
        """
        if to_store and len(table) > ROW_GROUP and table.nbytes < self.settings.memory / 8:
            table = in_batches_of(table, ROW_GROUP)
        self._exposed.append(f"_dmql_{next(_scratch_numbers)}")
        is_fatal = any(map(holds_least_hugeint, table.columns))
        rows = with_hugeints(self.database.from_arrow(table)) if is_fatal else table
        self._register(self._exposed[-1], rows)
        return self._exposed[-1]

    def expose_constant(self, table: pa.Table) -> str:
        """Names a table after its rows, so that equal SQL always means the same thing."""
        digest = hashlib.sha256()
        for batch in table.combine_chunks().to_batches():
            digest.update(batch.serialize())
        name = f"{CONSTANT_PREFIX}{table.num_columns}_{digest.hexdigest()[:20]}"
        if name not in self._exposed:
            self._exposed.append(name)
            self._register(name, table)
        return name

    def close_later(self, close: Callable[[], None]) -> None:
        """When the scratch space is left."""
        self._closers.append(close)

    @contextmanager
    def scratch_space(self) -> Iterator[None]:
        kept, still_open = len(self._exposed), len(self._closers)
        try:
            yield
        finally:
            while len(self._closers) > still_open:
                self._closers.pop()()
            while len(self._exposed) > kept:
                with suppress(duckdb.Error):  # Rolling an aborted transaction back drops it.
                    self.database.unregister(self._exposed.pop())

    def _number_and_settings(self) -> tuple[int, Settings]:
        [(number, *settings)] = self.rows(
            "SELECT txid_current(), current_setting('threads'), current_setting('memory_limit'), "
            "current_database(), current_schema(), current_setting('temp_directory')"
        )
        return number, Settings.of(*settings)

    def text_of(self, value: pa.Array) -> str:
        """One value, for a message. Python has fewer years than SQL, and no infinite date."""
        table = self.expose(pa.Table.from_arrays([value], ["value"]))
        return str(self.rows(f"SELECT coalesce(value::VARCHAR, 'NULL') FROM {table}")[0][0])

    def time_zone(self) -> str:
        return str(self.rows("SELECT current_setting('TimeZone')")[0][0])

    def read_settings(self) -> Settings:
        """As they are now."""
        return self._number_and_settings()[1]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Joins the open transaction, or else opens one."""
        last, tables, self.is_unchanged = self._last_transaction, self._tables, False
        self._forget()
        # Trying BEGIN would abort an open one. Outside one, each query gets a new number.
        [(first, connections)] = self.rows(
            "SELECT txid_current(), * FROM duckdb_connection_count()"
        )
        second, self.settings = self._number_and_settings()
        if first == second:
            yield
            return
        self.database.begin()
        self.owns_transaction = True
        try:
            # Any transaction moves the number on as it begins, but not as it commits. So a write
            # shows only if no other connection could have had one open.
            if not self.is_borrowed and connections == 1:
                self._tick = min(self._tick, second - first)
                [(number,)] = self.rows("SELECT txid_current()")
                if (second - first, number - second) == (self._tick, 1):
                    self._last_transaction = number
                    self.is_unchanged = last == first - self._tick
                    self._tables = tables if self.is_unchanged else None
            yield
            with self._running():
                self.database.commit()
        except BaseException:
            with suppress(duckdb.Error):  # A commit that failed has rolled back already.
                self.database.rollback()
            raise
        finally:
            self.owns_transaction = False

"""The Python API."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Self, TypeVar

import duckdb
import pyarrow as pa

from dmql.engines.duckdb_engine import Engine
from dmql.engines.sql_errors import SqlError
from dmql.errors import Error
from dmql.language.script import Parameters
from dmql.result import Result
from dmql.session import Session
from dmql.sql import literal, quote_name
from dmql.statement_thread import StatementThread

if TYPE_CHECKING:
    from dmql.catalog.names import Names
    from dmql.display.charts.chart import Chart

Given = TypeVar("Given")
Returned = TypeVar("Returned")

WAREHOUSE = "warehouse"
"""The name of the one that `connect` is given."""
_LOCK_HOLDER = re.compile(r"Conflicting lock is held in (.*?\(PID \d+\))")


class Connection:
    """Runs DMQL and SQL on one DuckDB database. Made by `connect`."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, *, is_borrowed: bool, is_read_only: bool = False
    ) -> None:
        self.notices: list[str] = []
        """What the last call left out, chose or assumed."""
        self._engine = Engine(database, is_borrowed=is_borrowed, is_read_only=is_read_only)
        self._session = Session(self._engine)
        self._last: Result | None = None
        self._worker = StatementThread()
        self._keeps_thread = False
        self._names: tuple[int, Names] | None = None

    def execute(self, text: str, params: Parameters | None = None) -> pa.Table:
        """Runs any mix of DMQL and SQL, and returns the last result.

        `params` is a list for `?` marks, or a dict for `$name` marks.
        """
        last = Result.nothing()
        for result in self.results(text, params):
            if result.has_rows or not last.has_rows:
                last = result
        return last.table

    def results(self, text: str, params: Parameters | None = None) -> Iterator[Result]:
        """Like `execute`, but runs one statement at a time and yields what each gives."""
        if not isinstance(text, str):
            raise Error(f"A statement is text, not {type(text).__name__}.")
        if broken := re.search("[\ud800-\udfff]", text):
            raise Error(f"The text holds {broken[0]!a}, which is half of a character.")
        self._begin_call()
        statements = self._session.run(text, params)
        while result := self._interruptibly(lambda: next(statements, None)):
            self.notices += result.notices
            self._last = result if result.has_rows else self._last
            yield self._drawable(result)

    def chart(self, name: str | None = None) -> "Chart":
        """The last result as the picture that suits it, or as the one named, such as `network`."""
        from dmql.display.charts.choice import chart_of

        if not isinstance(name, str | None):
            raise Error(f"A chart's name is text, not {type(name).__name__}.")
        if self._last is None:
            raise Error(
                "There is no result to draw.", hint="Run a statement that gives rows first."
            )
        return chart_of(self._drawable(self._last), name)

    def _drawable(self, result: Result) -> Result:
        """What it has left for a chart to ask for must run as a statement does."""
        backdrop, as_mined = result.backdrop, result.as_mined
        return replace(
            result,
            backdrop=backdrop and partial(self._aside, backdrop),
            as_mined=as_mined and (lambda own: self._drawable(self._aside(as_mined, own))),
        )

    def _aside(self, work: Callable[[Given], Returned], given: Given) -> Returned:
        if self._engine.stop.is_set():
            self._engine.stop.clear()
        return self._interruptibly(lambda: self._session.aside(partial(work, given)))

    def register(self, name: str, data: object) -> None:
        """Names an Arrow, pandas or Polars frame, the data file at a path, or a warehouse."""
        if not isinstance(name, str):
            raise Error(f"A table's name is text, not {type(name).__name__}.")
        self._begin_call()
        if is_warehouse(data):
            # By default, only the thread that opened one of these may use it.
            self._keeps_thread |= any(own.__module__ == "sqlite3" for own in type(data).__mro__)
            self._interruptibly(
                lambda: self._engine.federate().connect(name, data, is_declared=False)
            )
        elif isinstance(data, str | os.PathLike):
            self._interruptibly(lambda: self._load_file(name, os.fspath(data)))
        else:
            # A statement may read its source more than once, which a stream does not allow.
            frame = data.read_all() if isinstance(data, pa.RecordBatchReader) else data
            self._interruptibly(lambda: self._engine.register(name, frame))

    def _load_file(self, name: str, path: str) -> None:
        from dmql.engines.files.reader import scan_sql

        with self._engine.scratch_space():
            rows = scan_sql(path, self._engine, self.notices)
            self._engine.write(f"CREATE OR REPLACE TEMP TABLE {quote_name(name)} AS {rows}")

    def names(self) -> "Names":
        """The tables, columns, models and definitions that there are, as the shell completes them.

        They are read again only once this connection has changed something.
        """
        from dmql.catalog.names import read_names

        if self._names is None or self._names[0] != self._engine.writes:
            self._begin_call()
            names = self._interruptibly(lambda: read_names(self._engine))
            self._names = self._engine.writes, names
        return self._names[1]

    def progress(self) -> float | None:
        """The share that is done of the running step, if that is known. Call it from any thread."""
        return self._engine.progress()

    def interrupt(self) -> None:
        """Stops the running statement, which raises `InterruptError`. Call it from any thread."""
        self._engine.interrupt()

    def close(self) -> None:
        """Closes the database too, unless it was handed to `connect` open."""
        if not self._worker.is_closed:
            self._engine.interrupt()
            self._worker.close()
            if self._engine.federation:
                self._engine.federation.close()
            if not self._engine.is_borrowed:
                self._engine.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()

    def _begin_call(self) -> None:
        self.notices = []
        if self._engine.stop.is_set():  # Clearing takes a lock that Ctrl-C could leave held.
            self._engine.stop.clear()

    def _interruptibly(self, work: Callable[[], Returned]) -> Returned:
        """DuckDB ignores Ctrl-C during long joins, so another thread works while this one waits."""
        if self._worker.is_closed:
            raise Error("The connection is closed.")
        if self._keeps_thread:
            return work()
        return self._worker.run(work, self._engine.interrupt, self._poll)

    def _poll(self) -> None:
        if self._engine.stop.is_set():  # DuckDB forgets one that lands between two queries.
            self._engine.interrupt()


def is_warehouse(target: object) -> bool:
    """Whether it is a URI, or an open connection to something other than DuckDB."""
    if isinstance(target, str):
        return "://" in target
    if any(kind.__name__ == "SparkSession" for kind in type(target).__mro__):
        return True
    return hasattr(target, "cursor") and not isinstance(target, duckdb.DuckDBPyConnection)


def connect(
    target: object = None,
    *,
    read_only: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
) -> Connection:
    """Opens a DuckDB file, or a database in memory, or borrows an open DuckDB connection.

    A warehouse's URI or open connection gives a database in memory whose bare names lead there.
    `memory_limit` is a number of bytes, or a size such as `"4GB"`.
    """
    if isinstance(target, duckdb.DuckDBPyConnection):
        if read_only or threads is not None or memory_limit is not None:
            hint = "Set read_only, threads and memory_limit where you open it."
            raise Error("A borrowed DuckDB connection keeps its own settings.", hint=hint)
        return Connection(target, is_borrowed=True)
    warehouse, target = (target, None) if is_warehouse(target) else (None, target)
    if not isinstance(target, str | os.PathLike | None):
        raise Error(
            f"dmql connects to a database or a warehouse, not to a {type(target).__name__}."
        )
    path = os.fspath(target or ":memory:")
    settings = {
        "python_enable_replacements": False,  # Or dmql's own variables could be read as tables.
        "enable_progress_bar": False,  # It is drawn on standard output, among the results.
        "perfect_ht_threshold": 17,  # Cuboids of up to 131,072 cells are added up in an array.
        "threads": threads,
        "memory_limit": f"{memory_limit}B" if isinstance(memory_limit, int) else memory_limit,
    }
    try:
        database = duckdb.connect(path, read_only=read_only and warehouse is None)
        for name, value in settings.items():
            if value is not None:
                database.sql(f"SET {name} = {literal(value)}")
    except duckdb.Error as error:
        if holder := _LOCK_HOLDER.search(str(error)):
            hint = "Close it there. Several programs can share a file only if all are read-only."
            raise Error(f"{path} is open in another program: {holder[1]}.", hint=hint) from None
        raise SqlError(str(error)) from None
    connection = Connection(database, is_borrowed=False, is_read_only=read_only)
    if warehouse is not None:
        with ExitStack() as on_failure:
            on_failure.enter_context(connection).register(WAREHOUSE, warehouse)
            connection.execute(f"USE {WAREHOUSE}")
            on_failure.pop_all()
    return connection


def query(text: str, params: Parameters | None = None, /, **frames: object) -> pa.Table:
    """Runs a script once, in memory, with each keyword argument as a table."""
    with connect() as connection:
        for name, frame in frames.items():
            connection.register(name, frame)
        return connection.execute(text, params)

"""One warehouse: its connection, and the snapshot in which a statement reads it."""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from dmql.engines.sql_errors import SqlError
from dmql.engines.warehouses.addresses import adopt, system_at
from dmql.engines.warehouses.dialects.dialect import Dialect, Field
from dmql.engines.warehouses.drivers import Driver
from dmql.errors import Error, InterruptError
from dmql.passwords import passwords_in

_SAVEPOINT = "dmql_statement"


class Sample(NamedTuple):
    size: float
    is_percentage: bool
    seed: int | None


@dataclass(frozen=True, eq=False)
class Table:
    warehouse: "Warehouse"
    schema: str
    name: str

    @property
    def path(self) -> str:
        return self.warehouse.dialect.path(self.schema, self.name)

    @cached_property
    def fields(self) -> list[Field]:
        return self.warehouse.fields(self)

    @cached_property
    def names(self) -> list[str]:
        """Of its fields. DuckDB would take "A" for a, so each of such twins gets a number."""
        uses = Counter(field.name.lower() for field in self.fields)
        numbers = itertools.count(1)

        def numbered(name: str) -> str:
            return next(new for n in numbers if (new := f"{name}_{n}").lower() not in uses)

        return [f.name if uses[f.name.lower()] == 1 else numbered(f.name) for f in self.fields]


class Warehouse:
    is_cluster = False
    """Whether it can run kernels where its rows lie."""

    def __init__(self, name: str, target: Any, stop: Event) -> None:
        """`target` is a URI, which is opened when it is first needed, or an open connection."""
        self.name, self._stop = name, stop
        self.uri = target if isinstance(target, str) else None
        self._driver: Driver | None = None
        self.dialect: Dialect
        if self.uri is None:
            self.dialect, self._driver = adopt(target)
        else:
            self.dialect = system_at(self.uri).dialect
        self._is_reading = False
        self.is_guest = False
        """Whether the statement runs within a transaction of the connection's owner."""
        self._listing: tuple[str, dict[str, list[Table]]] | None = None

    # What it holds

    @property
    def schema(self) -> str:
        """The one that a bare name means."""
        return self._listed()[0]

    def _listed(self) -> tuple[str, dict[str, list[Table]]]:
        if self._listing is None:
            by_schema: dict[str, list[Table]] = {}
            for schema, name in self.dialect.tables(self.rows):
                by_schema.setdefault(schema, []).append(Table(self, schema, name))
            current = self.dialect.current_schema(self.rows)
            self._listing = current, {current: [], **by_schema}
        return self._listing

    def find_schema(self, name: str | None) -> str | None:
        return self.schema if name is None else self._spelling(name, self._listed()[1])

    def tables(self, schema: str | None = None) -> list[Table]:
        return self._listed()[1].get(self.find_schema(schema) or "", [])

    def find(self, schema: str | None, name: str) -> Table | None:
        tables = {table.name: table for table in self.tables(schema)}
        return tables.get(self._spelling(name, tables) or "")

    def fields(self, table: Table) -> list[Field]:
        return self.dialect.fields(self.rows, table.schema, table.name)

    def sampled(self, table: Table, sample: Sample, alias: str) -> Table | None:
        """None if DuckDB has to draw it."""
        return None

    def _spelling(self, name: str, known: Iterable[str]) -> str | None:
        """Letter case counts only where it must."""
        alike = [own for own in known if own.lower() == name.lower()]
        if name in alike or len(alike) < 2:
            return name if name in alike else next(iter(alike), None)
        raise SqlError(f"In {self.name}, {name} could mean {' or '.join(sorted(alike))}.")

    # Reading

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._talking():
            return self._reading().rows(sql)

    def batches(self, sql: str, types: Sequence[str]) -> Generator[pa.RecordBatch]:
        with self._talking(), closing(self._reading().batches(sql, types)) as batches:
            for batch in batches:
                if self._stop.is_set():
                    raise InterruptError
                yield batch

    def _reading(self) -> Driver:
        if not self._is_reading:
            driver = self._begin(self.dialect.begin_reading)
            self._is_reading = True
            for setting in self.dialect.reading_settings:
                driver.rows(setting)
        assert self._driver
        return self._driver

    def _begin(self, statements: tuple[str, ...]) -> Driver:
        if self.uri is None:
            assert self._driver
            self.is_guest = self.dialect.has_open_work(self._driver.connection, self._driver.rows)
            if self.is_guest:  # So that a failure here does not spoil the owner's work.
                statements = (f"SAVEPOINT {_SAVEPOINT}",) * self.dialect.has_savepoints
        elif self._driver:
            try:
                self._driver.rows("SELECT 1")
            except Exception:  # Servers drop idle connections.
                self.close()
        self._driver = self._driver or system_at(self.uri or "").open(self.uri or "")
        for statement in statements:
            self._driver.rows(statement)
        return self._driver

    def _end(self, word: str) -> None:
        if self._driver and not self.is_guest:
            self._driver.end(word)
        elif self._driver and self.dialect.has_savepoints:
            if word == "ROLLBACK":
                self._driver.rows(f"ROLLBACK TO SAVEPOINT {_SAVEPOINT}")
            self._driver.rows(f"RELEASE SAVEPOINT {_SAVEPOINT}")

    def finish(self) -> None:
        """Lets go of the statement's snapshot."""
        was_reading, self._is_reading, self._listing = self._is_reading, False, None
        if was_reading:
            try:
                self._end("ROLLBACK")
            except Exception:
                self.close()

    # Writing

    def write(self, work: Callable[[Driver], None]) -> None:
        """Does all of some work, or none of it."""
        self.finish()
        with self._talking():
            driver = self._begin(self.dialect.begin_writing)
            try:
                work(driver)
                if self._stop.is_set():
                    raise InterruptError
                self._end("COMMIT")
            except BaseException:
                with suppress(Exception):
                    self._end("ROLLBACK")
                raise

    # The connection

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Drivers have no exception in common."""
        try:
            yield
        except (Error, MemoryError):
            raise
        except Exception as error:
            if self._stop.is_set():
                raise InterruptError from None
            raise WarehouseError(self, self._report(error)) from None

    def _report(self, error: Exception) -> str:
        report = str(error.args[1] if error.args[1:] and type(error.args[0]) is int else error)
        for password in passwords_in(self.uri or ""):
            report = report.replace(password, "***").replace(unquote(password), "***")
        report = report.partition("Query was:")[0].split("ERROR:  ", 1)[-1]  # ADBC quotes the SQL.
        return " ".join(report.split()) or type(error).__name__

    def cancel(self) -> None:
        if driver := self._driver:
            driver.cancel()

    def close(self) -> None:
        if self.uri is not None and self._driver:
            driver, self._driver = self._driver, None
            with suppress(Exception):
                driver.close()


class WarehouseError(Error):
    def __init__(self, warehouse: Warehouse, report: str) -> None:
        super().__init__(f"{warehouse.name} ({warehouse.dialect.name}) failed: {report}")

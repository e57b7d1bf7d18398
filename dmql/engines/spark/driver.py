"""Talks to a SparkSession, by calls that Spark Connect has."""

import re
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from dmql.engines.warehouses.drivers import Driver

_SETTINGS = {
    # Or an overflow would wrap around, and a bad cast give NULL.
    "spark.sql.ansi.enabled": "true",
    # Or arithmetic on wide decimals would round.
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    # Or ${...} would be replaced, even within text.
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.groupByOrdinal": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "122880",
}
_RETRIES = 4  # About four seconds. By default, a client waits ten minutes for a lost server.
_TRACE = re.compile(r"\n+JVM stacktrace:.*|\n\s+at [\w.$]+\(.*|;\n[':+].*", re.DOTALL)


class SparkError(Exception):
    """What Spark said, without its plans and stack traces."""


class SparkDriver(Driver):
    def __init__(self, session: Any, *, is_borrowed: bool = True) -> None:
        super().__init__(session)
        self._is_borrowed, self._tag = is_borrowed, f"dmql-{uuid.uuid4().hex}"
        self._replaced: dict[str, str] | None = None
        self._calls = 0
        self._is_connect = hasattr(type(session), "_active_session")

    @staticmethod
    def open(uri: str) -> "SparkDriver":
        """Unlike the builder, this leaves the program's own active session alone."""
        from pyspark.sql.connect.client.retries import DefaultPolicy
        from pyspark.sql.connect.session import SparkSession

        session = SparkSession("sc://" + uri.partition("://")[2])
        session.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
        return SparkDriver(session, is_borrowed=False)

    @contextmanager
    def session(self) -> Iterator[Any]:
        """The session, with dmql's settings. `cancel` stops what is run within this."""
        session = self.connection
        session.addTag(self._tag)
        if self._is_connect:  # It gives a checkpoint to the thread's active session.
            type(session)._active_session.session = session
        self._calls += 1
        try:
            if self._replaced is None:
                old = {name: session.conf.get(name) for name in _SETTINGS}
                self._replaced = {name: own for name, own in old.items() if own != _SETTINGS[name]}
                for name in self._replaced:
                    session.conf.set(name, _SETTINGS[name])
            yield session
        except GeneratorExit:
            self.cancel()  # Or the job would go on.
            raise
        except Exception as error:
            if type(error).__module__.partition(".")[0] not in ("pyspark", "py4j", "grpc"):
                raise
            raise SparkError(_gist(str(error))) from None
        finally:
            self._calls -= 1
            if not self._calls:
                session.removeTag(self._tag)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.session() as session:
            return list(map(tuple, session.sql(sql).collect()))

    def batches(self, sql: str, types: Sequence[str]) -> Generator[pa.RecordBatch]:
        with self.session() as session, closing(self.stream(session.sql(sql))) as batches:
            yield from batches

    def stream(self, frame: DataFrame) -> Generator[pa.RecordBatch]:
        """There is at least one batch. A session that is not Connect's gives them all at once."""
        with self.session() as session:
            if self._is_connect:
                plan = frame._plan.to_proto(session.client)  # type: ignore[operator]
                with closing(session.client.to_table_as_iterator(plan, {})) as parts:
                    for part in parts:
                        if isinstance(part, pa.Table):
                            yield from _batches_of(part)
            else:
                yield from _batches_of(frame.toArrow())

    def insert(self, head: str, values: Callable[[list[str]], str], rows: pa.Table) -> None:
        """As one job, which Spark commits whole. `head` may also be CREATE TABLE ... AS."""
        view = f"_dmql_{uuid.uuid4().hex}"
        with self.session() as session:
            session.createDataFrame(rows, from_arrow_schema(rows.schema)).createTempView(view)
            try:
                self.rows(f"{head} SELECT {values(rows.column_names)} FROM {view}")
            finally:
                with suppress(Exception):
                    session.catalog.dropTempView(view)

    def end(self, word: str) -> None:
        """There is no transaction, but a borrowed session gets its own settings back."""
        if self._is_borrowed:
            replaced, self._replaced = self._replaced or {}, None
            for name, value in replaced.items():
                self.connection.conf.set(name, value)

    def cancel(self) -> None:
        if self._calls:
            with suppress(Exception):
                self.connection.interruptTag(self._tag)

    def close(self) -> None:
        """`stop` would also end a local server that the program has started for itself."""
        client = self.connection.client
        client.set_retry_policies([])
        with closing(client):
            client.release_session()


def _batches_of(table: pa.Table) -> list[pa.RecordBatch]:
    columns = [pa.array([], kind) for kind in table.schema.types]
    return table.to_batches() or [pa.RecordBatch.from_arrays(columns, schema=table.schema)]


def _gist(report: str) -> str:
    if "Traceback (most recent call last)" in report:  # That of an executor's Python.
        raised = re.findall(r"^[\w.]*(?:Error|Exception): (.+)", _TRACE.sub("", report), re.M)
        return raised[-1] if raised else report
    if detail := re.search(r'details = "(.*)"', report):  # That of gRPC.
        return detail[1]
    return _TRACE.sub("", report)

"""Talks to a DB-API connection, or to an ADBC one, which is one that also speaks Arrow."""

import sys
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa

_BATCH_ROWS = 20_000
_MARKS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric": ":{0}", "named": ":{0}"}
_WIRE = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT"), (pa.int64(), int)),
    **dict.fromkeys(("FLOAT", "DOUBLE"), (pa.float64(), float)),
    "BLOB": (pa.binary(), bytes),
}


class Driver:
    def __init__(self, connection: Any, cancel: Callable[[], object] | None = None) -> None:
        self.connection, self._cancel = connection, cancel
        self._cursor: Any = None

    @contextmanager
    def _running(self, sql: str) -> Iterator[Any]:
        self._cursor = cursor = self.connection.cursor()
        try:
            if hasattr(cursor, "row_factory"):  # Its owner may have asked for dicts.
                cursor.row_factory = _PLAIN_ROWS.get(library_of(self.connection))
            cursor.execute(sql)
            yield cursor
        except BaseException:
            self.cancel()  # Or closing the cursor may read all that is left.
            raise
        finally:
            self._cursor = None
            with suppress(Exception):
                cursor.close()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._running(sql) as cursor:
            return list(map(_plain, cursor.fetchall())) if cursor.description else []

    def batches(self, sql: str, types: Sequence[str]) -> Generator[pa.RecordBatch]:
        """Columns that DuckDB can cast to these types of its own. There is at least one batch."""
        with self._running(sql) as cursor:
            rows = None
            while rows is None or len(rows) == _BATCH_ROWS:
                rows = cursor.fetchmany(_BATCH_ROWS)
                plain = map(_plain, rows) if rows and isinstance(rows[0], dict) else rows
                columns = list(zip(*plain, strict=True)) or [()] * len(types)
                yield _numbered(list(map(_array, columns, types)))

    def insert(self, head: str, values: Callable[[list[str]], str], rows: pa.Table) -> None:
        """`head` is INSERT INTO and a table. `values` gives a row's SQL from that of its cells."""
        style = _MARKS[getattr(sys.modules[library_of(self.connection)], "paramstyle", "pyformat")]
        marks = [style.format(number + 1) for number in range(rows.num_columns)]
        sql = f"{head.replace('%', '%%') if style == '%s' else head} VALUES ({values(marks)})"
        with closing(self.connection.cursor()) as cursor:
            for batch in rows.to_batches(_BATCH_ROWS):
                cursor.executemany(sql, list(zip(*batch.to_pydict().values(), strict=True)))

    def end(self, word: str) -> None:
        """COMMIT or ROLLBACK, as SQL for a connection that commits by itself, and as a call."""
        self.rows(word)
        with suppress(Exception):
            getattr(self.connection, word.lower())()

    def cancel(self) -> None:
        """From any thread."""
        if self._cursor is not None:
            own = (getattr(self.connection, name, None) for name in ("cancel", "interrupt"))
            for cancel in filter(None, (self._cancel, *own)):
                with suppress(Exception):
                    cancel()

    def close(self) -> None:
        self.connection.close()


class ArrowDriver(Driver):
    def batches(self, sql: str, types: Sequence[str]) -> Generator[pa.RecordBatch]:
        with self._running(sql) as cursor:
            reader = cursor.fetch_record_batch()
            yield _numbered([_unwrapped(pa.array([], kind)) for kind in reader.schema.types])
            for batch in reader:
                yield _numbered(list(map(_unwrapped, batch.columns)))

    def insert(self, head: str, values: Callable[[list[str]], str], rows: pa.Table) -> None:
        """Ingesting is quick, but takes only a table's exact types."""
        staging = f"_dmql_{uuid.uuid4().hex}"
        with closing(self.connection.cursor()) as cursor:
            cursor.adbc_ingest(staging, rows, temporary=True)
        cells = [f'"{name}"' for name in rows.column_names]
        self.rows(f'{head} SELECT {values(cells)} FROM "{staging}"')
        self.rows(f'DROP TABLE "{staging}"')

    def cancel(self) -> None:
        if (cursor := self._cursor) is not None:
            with suppress(Exception):
                cursor.adbc_cancel()


_PLAIN_ROWS: dict[str, Any] = {"psycopg": lambda _: tuple}


def library_of(connection: object) -> str:
    """The DB-API module that a connection's class, or the one that it extends, comes from."""
    paths = [kind.__module__.split(".") for kind in type(connection).__mro__]
    modules = [".".join(path[: end + 1]) for path in paths for end in range(len(path))]
    return next((m for m in modules if hasattr(sys.modules.get(m), "paramstyle")), modules[0])


def _plain(row: Any) -> tuple[Any, ...]:
    return tuple(row.values() if isinstance(row, dict) else row)


def _numbered(columns: list[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(columns, [f"c{number}" for number in range(len(columns))])


def _unwrapped(values: pa.Array) -> pa.Array:
    return values.storage if isinstance(values, pa.ExtensionArray) else values


def _array(values: Sequence[object], sql_type: str) -> pa.Array:
    kind, convert = _WIRE.get(sql_type, (pa.string(), str))
    try:
        return pa.array(values, kind)
    except pa.ArrowTypeError:
        return pa.array([None if value is None else convert(value) for value in values], kind)

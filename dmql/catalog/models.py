"""Stored results. Each is an ordinary table, with an entry that says how it was mined."""

from typing import Any

import pyarrow as pa

from dmql.catalog.parameters import Parameters
from dmql.catalog.store import Entry, Store
from dmql.engines.duckdb_engine import STORED_MARK, Engine
from dmql.errors import Error, unknown
from dmql.language.tree import Name
from dmql.sql import literal, quote_name

KIND = "model"


class Models:
    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine, self._store = engine, store
        self._parameters = Parameters(engine, store)

    def all(self) -> list[Entry]:
        return [entry for entry in self._store.entries(KIND) if self._is_ours(entry.name)]

    def find(self, name: str) -> Entry | None:
        entry = next((e for e in self._store.entries(KIND) if e.name.lower() == name.lower()), None)
        return entry if entry and self._is_ours(name) else None

    def get(self, name: Name) -> Entry:
        if entry := self.find(name.text):
            return entry
        error = unknown("stored result", name.text, (entry.name for entry in self.all()), name.span)
        error.hint = error.hint or f"Store one with MINE ... AS {name.span.text}."
        raise error

    def parameters(self, entry: Entry) -> Any:
        return entry.parameters or self._parameters.get(entry.name)

    def check_free(self, name: Name) -> None:
        is_taken = self._comments(name.text) or self._engine.is_remote(
            f"FROM {quote_name(name.text)}"
        )
        if is_taken and not self.find(name.text):
            raise Error(
                f"{name.text} is a table or view of yours, which AS never replaces.",
                name.span,
                "Choose another name, or drop it first.",
            )

    def save(self, entry: Entry, table: pa.Table, *, keeps_parameters: bool = False) -> None:
        rows, target = self._rows_in_order(table), self._table(entry.name)
        temporary = "TEMP" if self._store.is_read_only else ""
        self._engine.write(
            f"CREATE OR REPLACE {temporary} TABLE {target} AS FROM {rows}; "
            f"COMMENT ON TABLE {target} IS {literal(STORED_MARK)}"
        )
        self._store.put(entry)
        if keeps_parameters:
            return
        self._parameters.remove(entry.name)
        if entry.parameters:
            self._parameters.put(entry.name, entry.parameters)

    def _rows_in_order(self, table: pa.Table) -> str:
        """DRILL THROUGH finds a row by its place, which a connection can be set not to keep."""
        rows = self._engine.expose(table, to_store=True)
        if self._engine.rows("SELECT current_setting('preserve_insertion_order')") == [(True,)]:
            return rows
        numbers = f"(SELECT range AS _dmql_row FROM range({len(table)}))"
        return f"(SELECT {rows}.* FROM {rows} POSITIONAL JOIN {numbers} ORDER BY _dmql_row ASC)"

    def drop(self, name: Name) -> None:
        entry = self.get(name)
        if self._store.is_read_only and not self._engine.has_table(self._table(entry.name)):
            raise Error(f"{entry.name} is stored in a database that is open read-only.", name.span)
        self._engine.write(f"DROP TABLE {self._table(entry.name)}")
        self._store.remove(KIND, entry.name)
        self._parameters.remove(entry.name)

    def _table(self, name: str) -> str:
        store = self._store
        place = ("temp", "main") if store.is_read_only else (store.database, store.schema)
        return ".".join(map(quote_name, (*place, name)))

    def _is_ours(self, name: str) -> bool:
        """The mark goes when the table does, so a later table of its name is not taken for it."""
        return self._comments(name) == {STORED_MARK}

    def _comments(self, name: str) -> set[str | None]:
        """The comment on each table and view that the bare name could mean."""
        return {own.comment for own in self._engine.tables_named(name)}

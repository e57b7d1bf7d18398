"""The catalog's tables: named definitions as JSON, and the version of their format."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.sql import literal, quote_name

FORMAT_VERSION = 1

_COLUMNS = "(kind VARCHAR, schema_name VARCHAR, name VARCHAR, statement VARCHAR, details JSON)"
# A read-only database keeps new entries here, for as long as the connection lasts.
_TEMPORARY = "_dmql_definitions"


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    statement: str
    details: dict[str, Any]
    parameters: Any = None
    """What a model learned, in an entry that is fresh from mining. See `Models.parameters`."""


class Store:
    """The entries of the current database and schema."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.database, self.schema = engine.settings.database, engine.settings.schema
        self._home = f"{quote_name(self.database)}._dmql"
        places = (f"{self._home}.definitions", f"temp.{_TEMPORARY}")
        self._tables = [table for table in places if engine.has_table(table)]
        if engine.has_table(f"{self._home}.format"):
            self._check_format()

    @cached_property
    def is_read_only(self) -> bool:
        listing = "SELECT readonly FROM duckdb_databases() WHERE database_name = current_database()"
        return bool(self._engine.rows(listing)[0][0])

    def _check_format(self) -> None:
        [(version,)] = self._engine.rows(f"SELECT max(version) FROM {self._home}.format")
        if version != FORMAT_VERSION:
            raise Error(
                f"The catalog of {self.database} has format {version}, "
                f"and this dmql reads format {FORMAT_VERSION}.",
                hint="Upgrade dmql. Nothing was changed, and SQL still reads every table.",
            )

    def entries(self, *kinds: str) -> list[Entry]:
        """By name. A temporary entry hides a lasting one."""
        found = {
            (kind, name.lower()): Entry(kind, name, statement, json.loads(details))
            for table in self._tables
            for kind, name, statement, details in self._engine.rows(
                f"SELECT kind, name, statement, details FROM {table} WHERE {self._matching(*kinds)}"
            )
        }
        return [found[key] for key in sorted(found)]

    def put(self, entry: Entry) -> None:
        table = self._writable_table()
        self.remove(entry.kind, entry.name)
        row = (entry.kind, self.schema, entry.name, entry.statement, json.dumps(entry.details))
        self._engine.write(f"INSERT INTO {table} VALUES ({', '.join(map(literal, row))})")

    def remove(self, kind: str, name: str) -> None:
        self._engine.write(
            f"DELETE FROM {self._writable_table()} "
            f"WHERE {self._matching(kind)} AND lower(name) = lower({literal(name)})"
        )

    def _matching(self, *kinds: str) -> str:
        return (
            f"kind IN ({', '.join(map(literal, kinds))}) AND schema_name = {literal(self.schema)}"
        )

    def _writable_table(self) -> str:
        table = f"temp.{_TEMPORARY}" if self.is_read_only else f"{self._home}.definitions"
        if table not in self._tables:
            self._engine.write(
                f"CREATE TEMP TABLE {_TEMPORARY} {_COLUMNS}"
                if self.is_read_only
                else f"CREATE SCHEMA IF NOT EXISTS {self._home}; CREATE TABLE {table} {_COLUMNS}; "
                f"CREATE OR REPLACE TABLE {self._home}.format AS SELECT {FORMAT_VERSION} AS version"
            )
            self._tables.append(table)
        return table

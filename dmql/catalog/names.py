"""Every name that a statement could use, read at once, for the shell to complete."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error

# A warehouse is asked once for each table's columns, and the prompt waits.
_WAREHOUSE_SECONDS = 0.3
_OWN = "_dmql"
_LISTING = """
SELECT table_name, database_name, schema_name,
       database_name = 'temp'
           OR database_name = current_database() AND schema_name = current_schema(),
       any_value(estimated_size),
       list(column_name ORDER BY column_index), list(data_type ORDER BY column_index)
FROM duckdb_columns() AS columns
LEFT JOIN (SELECT table_oid, estimated_size FROM duckdb_tables()) USING (table_oid)
WHERE NOT internal
GROUP BY table_name, database_name, schema_name
-- Data files are temporary tables, and come first, in the order in which they were named.
ORDER BY min(table_oid) FILTER (database_name = 'temp') ASC NULLS LAST, lower(table_name) ASC"""


@dataclass(frozen=True)
class Relation:
    """Whatever can follow FROM."""

    name: str
    columns: dict[str, str]
    """Each one's type, or what else it is."""
    kind: str = "table"
    rows: int | None = None
    """DuckDB's estimate, for a table of its own."""
    places: tuple[str, ...] = ()
    """Its database and its schema."""
    is_bare: bool = True
    """Whether its name alone leads to it."""


@dataclass(frozen=True)
class Names:
    relations: tuple[Relation, ...] = ()
    stored: dict[str, list[str]] = field(default_factory=dict)
    """The models and the definitions, by kind."""
    tasks: dict[str, str] = field(default_factory=dict)
    """What mined each model, by its name in lower case."""
    levels: dict[str, str] = field(default_factory=dict)
    """Each one's hierarchy."""

    def find(self, path: list[str]) -> Relation | None:
        """By the parts of a dotted name, in lower case."""
        *places, name = path
        for relation in self._by_name.get(name, []):
            if set(places) <= set(map(str.lower, relation.places)) if places else relation.is_bare:
                return relation
        return None

    @cached_property
    def _by_name(self) -> dict[str, list[Relation]]:
        found: dict[str, list[Relation]] = {}
        for relation in self.relations:
            found.setdefault(relation.name.lower(), []).append(relation)
        return found


def read_names(engine: Engine) -> Names:
    listed = [
        Relation(
            name,
            dict(zip(columns, types, strict=True)),
            "view" if rows is None else "table",
            rows,
            (database, schema),
            is_bare,
        )
        for name, database, schema, is_bare, rows, columns, types in engine.rows(_LISTING)
    ]
    tables = [own for own in listed if not own.name.startswith(_OWN) and _OWN not in own.places]
    has_catalog = len(tables) < len(listed)
    with suppress(Error):  # The warehouse may be out of reach.
        tables += _warehouse_tables(engine)
    names = Names(tuple(tables))
    if has_catalog:  # Otherwise the prompt need not wait for its modules.
        from dmql.catalog.stored_names import with_stored_names

        with suppress(Error), engine.transaction():  # It may be that of a newer dmql.
            return with_stored_names(names, engine)
    return names


def _warehouse_tables(engine: Engine) -> Iterator[Relation]:
    """Only of the one that bare names lead to: no other is opened before a statement names it."""
    if not (engine.federation and (warehouse := engine.federation.default)):
        return
    try:
        tables = warehouse.tables()
        deadline = time.monotonic() + _WAREHOUSE_SECONDS
        for table in tables:
            columns = dict.fromkeys(table.names if time.monotonic() < deadline else (), "")
            yield Relation(table.name, columns, places=(warehouse.name, table.schema))
    finally:
        engine.federation.finish()

"""Every name that a statement could use, read at once, for the shell to complete."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dmql.catalog.definitions import KINDS, Cube, Definitions, Dimension, Hierarchy
from dmql.catalog.models import KIND, Models
from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.language.quoting import path_of

# A warehouse is asked once for each table's columns, and the prompt waits.
_WAREHOUSE_SECONDS = 0.3
_LISTING = """
SELECT table_name, database_name, schema_name,
       database_name = 'temp'
           OR database_name = current_database() AND schema_name = current_schema(),
       any_value(estimated_size),
       list(column_name ORDER BY column_index), list(data_type ORDER BY column_index)
FROM duckdb_columns() AS columns
LEFT JOIN (SELECT table_oid, estimated_size FROM duckdb_tables()) USING (table_oid)
WHERE NOT internal AND schema_name <> '_dmql' AND NOT starts_with(table_name, '_dmql')
GROUP BY table_name, database_name, schema_name
ORDER BY database_name <> 'temp', lower(table_name), table_name, database_name, schema_name"""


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
    tables = [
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
    with suppress(Error):  # The warehouse may be out of reach.
        tables += _warehouse_tables(engine)
    plain = Names(tuple(tables))
    with suppress(Error), engine.transaction():  # The catalog may be that of a newer dmql.
        return _with_catalog(plain, engine)
    return plain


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


def _with_catalog(tables: Names, engine: Engine) -> Names:
    definitions = Definitions(engine)
    models = Models(engine).all()
    stored = {word: [own.name for own in definitions.all(kind)] for word, kind in KINDS.items()}
    cubes = [_as_relation(cube, definitions, tables) for cube in definitions.all(Cube)]
    return Names(
        (*cubes, *tables.relations),
        {KIND: [model.name for model in models], **stored},
        {model.name.lower(): model.details["task"] for model in models},
        {
            level: hierarchy.name
            for hierarchy in definitions.all(Hierarchy)
            for level in (
                *(own["name"] for own in hierarchy.levels),
                *hierarchy.level_names.values(),
            )
        },
    )


def _as_relation(cube: Cube, definitions: Definitions, tables: Names) -> Relation:
    columns = {}
    for role in cube.roles:
        columns[role["name"]] = "dimension"
        dimension = definitions.find(Dimension, role["dimension"])
        if dimension and dimension.same_as:
            dimension = definitions.find(Dimension, dimension.same_as)
        for attribute in _attributes(dimension.columns if dimension else []):
            columns.setdefault(attribute, f"level of {role['name']}")
    columns |= dict.fromkeys(cube.measures, "measure")
    facts = tables.find(path_of(cube.tables or "") or [cube.name.lower()])
    for name, sql_type in facts.columns.items() if facts else ():
        columns.setdefault(name, sql_type)
    return Relation(cube.name, columns, Cube.kind)


def _attributes(columns: list[dict[str, Any]]) -> Iterator[str]:
    for own in columns:
        yield from _attributes(own["columns"]) if own["columns"] else [own["alias"] or own["name"]]

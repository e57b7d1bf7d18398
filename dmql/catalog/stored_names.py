"""Adds the names of models and definitions to those of tables."""

from collections.abc import Iterator
from typing import Any

from dmql.catalog.definitions import KINDS, Cube, Definitions, Dimension, Hierarchy
from dmql.catalog.models import KIND, Models
from dmql.catalog.names import Names, Relation
from dmql.engines.duckdb_engine import Engine
from dmql.language.quoting import path_of


def with_stored_names(tables: Names, engine: Engine) -> Names:
    definitions = Definitions(engine)
    models = Models(engine, definitions.store).all()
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

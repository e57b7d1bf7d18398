"""USE: a warehouse, an attached database, a schema, or a file of that name."""

from pathlib import Path

from dmql.engines.duckdb_engine import Engine
from dmql.errors import unknown
from dmql.language.tree import Name
from dmql.sql import literal, quote_name
from dmql.statements.warehouses import look_for_warehouses

_EXTENSIONS = ("", ".duckdb", ".db", ".ddb")


def use_database(name: Name, engine: Engine) -> None:
    warehouses = look_for_warehouses(engine)
    if engine.federation and (warehouse := engine.federation.get(name.text)):
        engine.federation.default = warehouse
        return
    places = engine.rows(
        "SELECT database_name, [database_name] FROM duckdb_databases() WHERE NOT internal "
        "UNION ALL SELECT schema_name, [database_name, schema_name] FROM duckdb_schemas() "
        "WHERE database_name = current_database()"
    )
    path = next((path for place, path in places if place.lower() == name.text.lower()), None)
    path = path or _attach(name.text, engine)
    if path is None:
        known = [*(place for place, _ in places), *warehouses]
        raise unknown("database, schema or database file", name.text, known, name.span)
    engine.write(f"USE {'.'.join(map(quote_name, path))}")
    if engine.federation:
        engine.federation.default = None
        look_for_warehouses(engine)


def _attach(name: str, engine: Engine) -> list[str] | None:
    wanted = Path(name)
    nearby = {file.name.lower(): file for file in wanted.parent.glob("*") if file.is_file()}
    for extension in _EXTENSIONS:
        if file := nearby.get(f"{wanted.name}{extension}".lower()):
            engine.write(f"ATTACH IF NOT EXISTS {literal(str(file))} AS {quote_name(file.stem)}")
            return [file.stem]
    return None

"""USE DATABASE: an attached database, a schema, or a file of that name."""

from pathlib import Path

from dmql.engines.duckdb_engine import Engine
from dmql.errors import unknown
from dmql.language.tree import Name
from dmql.sql import literal, quote_name

_EXTENSIONS = ("", ".duckdb", ".db", ".ddb")


def use_database(name: Name, engine: Engine) -> None:
    places = engine.rows(
        "SELECT database_name, [database_name] FROM duckdb_databases() WHERE NOT internal "
        "UNION ALL SELECT schema_name, [database_name, schema_name] FROM duckdb_schemas() "
        "WHERE database_name = current_database()"
    )
    path = next((path for place, path in places if place.lower() == name.text.lower()), None)
    path = path or _attach(name.text, engine)
    if path is None:
        raise unknown(
            "database, schema or database file", name.text, (p for p, _ in places), name.span
        )
    engine.write(f"USE {'.'.join(map(quote_name, path))}")


def _attach(name: str, engine: Engine) -> list[str] | None:
    wanted = Path(name)
    nearby = {file.name.lower(): file for file in wanted.parent.glob("*") if file.is_file()}
    for extension in _EXTENSIONS:
        if file := nearby.get(f"{wanted.name}{extension}".lower()):
            engine.write(f"ATTACH IF NOT EXISTS {literal(str(file))} AS {quote_name(file.stem)}")
            return [file.stem]
    return None

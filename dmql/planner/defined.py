"""Reads the rows that a definition names, and says so when they no longer fit it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from dmql.catalog.definitions import Definition
from dmql.engines.sql_errors import SqlError
from dmql.errors import Error, Span, UnknownNameError
from dmql.planner.context import Context
from dmql.planner.fragments import Fragment
from dmql.planner.tables import Tables


class StaleDefinitionError(Error):
    pass


def plain(context: Context) -> Context:
    """A definition means the same in every statement, and in it names mean just tables."""
    return replace(context, with_clauses=(), bindings=(), is_defining=True)


@contextmanager
def still_fitting(definition: Definition, place: Span) -> Iterator[None]:
    try:
        yield
    except (SqlError, UnknownNameError) as error:
        kind = definition.kind
        raise StaleDefinitionError(
            f"The {kind} {definition.name} does not match its tables. {error.message}",
            place,
            f"Restore the table, or DEFINE {kind.upper()} {definition.name} again.",
        ) from None


def filtered(tables: Tables, where: str | None) -> str:
    """The tables as one that can be joined."""
    if where is None and tables.scopes and tables.scopes[0].table == tables.text:
        return tables.text
    names = {column.name.lower() for column in tables.columns}
    condition = f" WHERE {Fragment(Span.of(where), tables.context).sql(names)}" if where else ""
    return f"(SELECT * FROM {tables.text}{condition})"

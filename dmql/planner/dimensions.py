"""A dimension, bound to its tables: a snowflake flattened into one table of attributes."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dmql.catalog.definitions import Cube, Dimension
from dmql.engines.duckdb_engine import Column
from dmql.errors import Error, Span, unknown
from dmql.language.tree import Name
from dmql.planner.context import Context
from dmql.planner.defined import filtered, plain
from dmql.planner.expression import Expression, words_of
from dmql.planner.tables import Scope, Tables, is_steady
from dmql.sql import quote_name


@dataclass
class DimensionTable:
    name: str
    sql: str
    alias: str
    key: Column
    link: str | None
    """The column of its parent that its key joins."""
    attributes: dict[str, str] = field(default_factory=dict)
    """Its own, as SQL by name."""
    children: list["DimensionTable"] = field(default_factory=list)

    def walk(self, wanted: Container[str]) -> list["DimensionTable"]:
        """Itself, and the tables under it that lead to a wanted attribute."""
        branches = (child.walk(wanted) for child in self.children)
        needed = (b for b in branches if any(a in wanted for t in b for a in t.attributes))
        return [self, *(table for branch in needed for table in branch)]


def original(dimension: Dimension, context: Context, place: Span) -> Dimension:
    """The dimension that a shared one leads to."""
    definitions, seen = context.definitions, [dimension.name]
    while name := dimension.same_as:
        if dimension.in_cube:
            cube = definitions.get(Cube, Name(dimension.in_cube, place))
            roles = {role["name"].lower(): role["dimension"] for role in cube.roles}
            if name.lower() not in roles:
                raise unknown(f"dimension of {cube.name}", name, roles, place)
            name = roles[name.lower()]
        dimension = definitions.get(Dimension, Name(name, place))
        if dimension.name in seen:
            circle = " is ".join([*seen, dimension.name])
            raise Error(f"The dimensions are defined as each other: {circle}.", place)
        seen.append(dimension.name)
    return dimension


class Snowflake:
    def __init__(self, definition: Dimension, name: str, context: Context, place: Span) -> None:
        """`name` is the role that it plays."""
        self.definition, self.name, self._place = definition, name, place
        self._context = plain(context)
        self._names = {definition.name.lower()}
        self._tables: list[Tables] = []
        self.attributes: list[Expression] = []
        """From fine to coarse, as they were listed. The first is the key."""
        self.links: set[str] = set()
        """The attributes that are keys of further tables."""
        self._columns: dict[str, Expression] = {}
        tables = definition.tables or quote_name(definition.name)
        self._root = self._bind(tables, definition.where, definition.columns, None)
        self.scope = Scope(
            name.lower(),
            f"{self.sql({a.name for a in self.attributes})} AS {quote_name(name)}",
            frozenset(self._names),
            self._root.sql if self._root.sql == tables else None,
            self._columns,
        )

    def _bind(
        self, text: str, where: str | None, listed: list[dict[str, Any]], link: str | None
    ) -> DimensionTable:
        tables = Tables(Span.of(text), self._context)
        self._names |= words_of(text)
        self._tables.append(tables)
        name = text.strip('"') if len(text) < 80 else self.definition.name
        by_name = {column.name.lower(): column for column in tables.columns}

        def column(wanted: str) -> Column:
            if wanted.lower() not in by_name:
                raise unknown(f"column of {name}", wanted, by_name, self._place)
            return by_name[wanted.lower()]

        alias = f"t{len(self._tables)}"
        table = DimensionTable(
            name, filtered(tables, where), alias, column(listed[0]["name"]), link
        )
        for entry in listed:
            if nested := entry["columns"]:
                own = column(entry["joined_on"] or nested[0]["name"])
                own_sql = f"{alias}.{quote_name(own.name)}"
                table.children.append(self._bind(quote_name(entry["name"]), None, nested, own_sql))
            else:
                self._add(table, column(entry["name"]), entry["alias"])
        return table

    def _add(self, table: DimensionTable, column: Column, alias: str | None) -> None:
        name, is_link = alias or column.name, table.link and column == table.key
        if name.lower() in self._columns:
            if is_link:
                return
            name = f"{table.name}_{name}"
        if is_link and alias is None:
            self.links.add(name)
        # The parent's column is kept where the further table lacks a row.
        own = f"{table.alias}.{quote_name(column.name)}"
        table.attributes[name] = table.link if is_link and table.link else own
        path = f"{quote_name(self.name)}.{quote_name(name)}"
        self.attributes.append(Expression(path, name, column.type, self._place, path))
        self._columns[name.lower()] = self.attributes[-1]
        self._columns[f"{table.name}.{column.name}".lower()] = self.attributes[-1]

    @property
    def key(self) -> Expression:
        return self.attributes[0]

    def sql(self, wanted: Container[str]) -> str:
        """A subquery with the key and the wanted attributes, which joins only their tables."""
        root, *others = tables = self._root.walk(wanted)
        columns = ", ".join(
            f"{sql} AS {quote_name(name)}"
            for table in tables
            for name, sql in table.attributes.items()
            if name in wanted or name == self.key.name
        )
        joins = "".join(
            f" LEFT JOIN {t.sql} AS {t.alias} ON {t.link} = {t.alias}.{quote_name(t.key.name)}"
            for t in others
        )
        return f"(SELECT {columns} FROM {root.sql} AS {root.alias}{joins})"

    def with_missing(self, wanted: Container[str], condition: str) -> str:
        """Some members, and the row of NULLs that facts without one have, as the role's table."""
        alias = quote_name(self.name)
        members = f"FROM {self.sql(wanted)} AS {alias} WHERE {condition}"
        return f"({members} UNION ALL BY NAME SELECT NULL AS _dmql_missing) AS {alias}"

    def keys(self, wanted: Container[str]) -> list[tuple[DimensionTable, str]]:
        """Each table that is joined for these attributes, and its key as SQL."""
        return [(table, quote_name(table.key.name)) for table in self._root.walk(wanted)]

    @cached_property
    def is_stored(self) -> bool:
        """Whether only a write to this database can change it."""
        where = self.definition.where or ""
        return is_steady(where, self._context.engine) and all(t.is_stored("") for t in self._tables)

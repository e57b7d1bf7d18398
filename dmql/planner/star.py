"""A cube as a FROM: the names of its facts' columns and of its dimensions' attributes."""

import re
from dataclasses import replace
from functools import cached_property

from dmql.catalog.definitions import Cube, Dimension
from dmql.engines.duckdb_engine import Column
from dmql.errors import Error, Span, nearest, unknown
from dmql.language.quoting import NAME, mask, path_of, unquote
from dmql.planner.context import Context
from dmql.planner.defined import plain, still_fitting
from dmql.planner.dimensions import Snowflake, original
from dmql.planner.expression import Expression, words_of
from dmql.planner.joins import Joins, Role
from dmql.planner.references import with_columns
from dmql.planner.tables import Origin, Scope, Tables
from dmql.sql import quote_name

_LONE_TABLE = re.compile(rf"(?P<name>{NAME})(?:\s+(?:AS\s+)?(?P<alias>{NAME}))?", re.IGNORECASE)


def open_tables(span: Span, context: Context) -> Tables:
    """A cube hides a table of the same name, and a CTE hides both."""
    if not context.is_defining and (lone := _LONE_TABLE.fullmatch(mask(span.text))):
        name = unquote(span.part(*lone.span("name")).text)
        alias = unquote(span.part(*lone.span("alias")).text) if lone["alias"] else name
        if not context.is_cte(name) and (cube := context.definitions.find(Cube, name)):
            return Star(cube, alias, span, context)
    try:
        return Tables(span, context)
    except Error as error:
        missing = getattr(error, "culprit", None)
        cubes = [] if context.is_defining else context.definitions.all(Cube)
        if missing and (match := nearest(missing, (cube.name for cube in cubes), cutoff=0.75)):
            error.hint = f"Did you mean the cube {match}?"
            if match.lower() == missing.lower():
                error.message = f"{missing} is a cube, which must stand alone after FROM."
                error.hint = "Add the other table to it as a dimension."
        raise


class Star(Tables):
    def __init__(self, cube: Cube, alias: str, span: Span, context: Context) -> None:
        self.cube, self.span, self.context = cube, span, context
        self._qualifiers = {alias.lower(), cube.name.lower()}
        is_taken = any(role["name"].lower() == cube.name.lower() for role in cube.roles)
        self._alias = quote_name(cube.name + "_facts" * is_taken)
        self._extras: dict[str, str] = {}
        """Columns of joined fact tables that were named with their table, as SQL by new name."""
        with still_fitting(cube, span):
            self.facts = Tables(Span.of(cube.tables or quote_name(cube.name)), plain(context))
            self.text = self.facts.text
            self._table = self.text if path_of(self.text) else None
            # A subquery renames repeated names.
            own = self.facts.columns if self._table else context.columns(f"FROM {self._rows()}")
            self._fact_columns = {column.name.lower(): self._fact(*column) for column in own}
            self.roles = [self._role(**role) for role in cube.roles]
        self.joins = Joins(self.roles, self._rows, self._table, span, context)
        attributes = (attribute for role in self.roles for attribute in role.attributes)
        self.columns = [Column(e.name, e.type) for e in (*self._fact_columns.values(), *attributes)]

    def _fact(self, name: str, sql_type: str) -> Expression:
        sql = f"{self._alias}.{quote_name(name)}"
        return Expression(sql, name, sql_type, self.span, sql)

    def _rows(self) -> str:
        extras = "".join(f", {sql} AS {quote_name(name)}" for name, sql in self._extras.items())
        return f"{self._table or f'(SELECT *{extras} FROM {self.text})'} AS {self._alias}"

    def _role(self, name: str, dimension: str, joined_on: str | None) -> Role:
        snowflake, links = None, [joined_on or dimension]
        if defined := self.context.definitions.find(Dimension, dimension):
            defined = original(defined, self.context, self.span)
            with still_fitting(defined, self.span):
                snowflake = Snowflake(defined, name, self.context, self.span)
            own = [name, f"{name}_key", f"{name}_id"] * (name.lower() != defined.name.lower())
            links = [joined_on] if joined_on else [*own, snowflake.key.name, name]
        for link in links:
            if column := self._fact_columns.get(link.lower()):
                return Role(name, column, snowflake)
        if snowflake is None:
            raise unknown("dimension or fact column", links[0], self._fact_columns, self.span)
        wanted = joined_on or snowflake.key.name
        raise unknown(f"fact column for {name}", wanted, self._fact_columns, self.span)

    def clause(self, query: str, *, to_run: bool) -> str:
        return self.joins.clause(query, to_run=to_run)

    def find_role(self, name: str) -> Role | None:
        return next((role for role in self.roles if role.name.lower() == name.lower()), None)

    def role_of(self, expression: Expression) -> Role | None:
        sql = expression.bare_sql
        return next((r for r in self.roles if any(a.sql == sql for a in r.attributes)), None)

    def sole_role(self, sql: str) -> Role | None:
        """The dimension on whose member alone some SQL depends."""
        roles = [role for role in self.roles if role.named_in(sql)]
        if len(roles) != 1 or f"{self._alias}." in sql:
            return None
        # A subquery may name a fact's column bare, and random() differs for each fact.
        words = words_of(re.sub(r'"[^"]*"\."[^"]*"', "", sql))
        unstable = self.context.engine.functions.unstable if words else ()
        return roles[0] if words.isdisjoint([*self._fact_columns, *unstable]) else None

    def lone_column(self, name: str, span: Span) -> Expression | None:
        found = self.find_column([name], span)
        return found and replace(found, span=span)

    def find_column(
        self, path: list[str], span: Span, *, in_aggregate: bool = False
    ) -> Expression | None:
        """In an aggregate, a fact's column comes before an attribute of the same name."""
        *qualifiers, name = path
        is_cube = qualifiers and not self.find_role(qualifiers[0])
        if is_cube and qualifiers[0] in {*self._qualifiers, unquote(self._alias).lower()}:
            qualifiers, in_aggregate = qualifiers[1:], True
        if qualifiers:
            return self._qualified(qualifiers, name)
        fact = self._fact_columns.get(name)
        if fact and (in_aggregate or any(r.link == fact and r.snowflake for r in self.roles)):
            return fact
        found = {fact.sql: (self.cube.name, fact)} if fact else {}
        for role in self.roles:
            found |= {a.sql: (role.name, a) for a in role.attributes if a.name.lower() == name}
        if len(found) > 1:
            hint = f"Write {' or '.join(f'{owner}.{name}' for owner, _ in found.values())}."
            message = f"The cube {self.cube.name} has {len(found)} columns named {name}."
            raise Error(message, span, hint)
        if found:
            return found.popitem()[1][1]
        named = self.find_role(name)
        return named.attributes[0] if named else None

    def _qualified(self, qualifiers: list[str], name: str) -> Expression | None:
        named, path = self.find_role(qualifiers[0]), f"{qualifiers[-1]}.{name}"
        for role in [named] if named else self.roles:
            columns = role.snowflake.scope.columns if role.snowflake else {}
            by_role = columns.get(name) if named and not qualifiers[1:] else None
            if found := by_role or columns.get(path):
                return next(a for a in role.attributes if a.name == found.name)
        for scope, column in self.facts.origins(f"{quote_name(qualifiers[-1])}.{quote_name(name)}"):
            if len(self.facts.scopes) == 1:
                return self._fact_columns[column]
            self._extras[path] = scope.columns[column].sql
            return replace(self._fact(path, scope.columns[column].type), name=name)
        return self._fact_columns.get(name) if qualifiers[0] in self._qualifiers else None

    def resolve(self, sql: str, span: Span, *, in_aggregate: bool = False) -> str:
        def column(text: str) -> str | None:
            found = self.find_column(path_of(text) or [text], span, in_aggregate=in_aggregate)
            return found.sql if found else None

        return with_columns(sql, span, column)

    def fact_sql(self, column: str) -> str | None:
        """A resolved column as the fact tables' own FROM has it, unless it is a dimension's."""
        if not column.startswith(f"{self._alias}."):
            return None
        name = unquote(column.removeprefix(f"{self._alias}."))
        return self._extras.get(name, quote_name(name))

    def every_column(self) -> str:
        return ", ".join(column.sql for column in self._fact_columns.values())

    def attributes(self, span: Span, table: str | None, excluded: str) -> list[Expression]:
        """What a star stands for: the attributes of one dimension, or of all."""
        role = self.find_role(table) if table else None
        if table and not role and table.lower() not in self._qualifiers:
            raise unknown("dimension", table, (role.name for role in self.roles), span)
        found = [attribute for r in ([role] if role else self.roles) for attribute in r.attributes]
        left_out = words_of(excluded)
        if strange := left_out - {named.name.lower() for named in self.columns}:
            raise unknown("column", min(strange), (a.name for a in found), span)
        return [replace(a, span=span) for a in found if a.name.lower() not in left_out]

    @cached_property
    def scopes(self) -> list[Scope]:
        facts = Scope("", self._rows(), words_of(self.text), self._table, self._fact_columns)
        return [*(role.snowflake.scope for role in self.roles if role.snowflake), facts]

    def origins(self, sql: str) -> list[Origin]:
        sql = sql.removeprefix("(").removesuffix(")")
        found = [
            Origin(role.snowflake.scope, attribute.name.lower())
            for role in self.roles
            for attribute in role.attributes
            if role.snowflake and attribute.sql == sql
        ]
        facts = (name for name, column in self._fact_columns.items() if column.sql == sql)
        return found + [Origin(self.scopes[-1], name) for name in facts]

    def is_stored(self, query: str) -> bool:
        joined = (role.snowflake for role in self.roles if role.snowflake and role.named_in(query))
        return self.facts.is_stored(query) and all(snowflake.is_stored for snowflake in joined)

"""A cube as a FROM: its facts, joined to just the dimensions that a query names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from dmql.catalog.definitions import Cube, Dimension
from dmql.engines.duckdb_engine import Column
from dmql.errors import Error, Span, unknown
from dmql.language.quoting import NAME, mask, path_of, unquote
from dmql.planner.context import Context
from dmql.planner.defined import filtered, plain, still_fitting
from dmql.planner.dimensions import Snowflake, original
from dmql.planner.expression import Expression, words_of
from dmql.planner.references import with_columns
from dmql.planner.tables import Origin, Scope, Tables
from dmql.sql import quote_name

_LONE_TABLE = re.compile(rf"(?P<name>{NAME})(?:\s+(?:AS\s+)?(?P<alias>{NAME}))?", re.IGNORECASE)
_SMALL_INTEGER = re.compile(r"U?(TINY|SMALL)INT|U?INTEGER|BIGINT")
# Up to this range of keys, DuckDB's inner join is an array look-up and several times faster.
_MOST_PADDED_KEYS = 1_000_000


@dataclass
class Role:
    """One dimension of a cube."""

    name: str
    link: Expression
    """The facts' column."""
    snowflake: Snowflake | None
    padding: range | None = None
    """Every whole number that the facts' column could hold, if those are few and none is NULL."""

    @property
    def attributes(self) -> list[Expression]:
        """From fine to coarse."""
        if self.snowflake is None:
            return [self.link]
        key, *others = self.snowflake.attributes
        return [replace(key, sql=self.link.sql, type=self.link.type), *others]

    def named_in(self, sql: str) -> set[str]:
        return {a.name for a in self.attributes[1:] if a.sql in sql}


def open_tables(span: Span, context: Context) -> Tables:
    """A cube hides a table of the same name, and a CTE hides both."""
    if not context.is_defining and (lone := _LONE_TABLE.fullmatch(mask(span.text))):
        name, alias = (
            lone[g] and unquote(span.part(*lone.span(g)).text) for g in ("name", "alias")
        )
        if not context.is_cte(name) and (cube := context.definitions.find(Cube, name)):
            return Star(cube, alias or name, span, context)
    try:
        return Tables(span, context)
    except Error as error:
        missing = getattr(error, "culprit", None)
        if missing and not context.is_defining and context.definitions.find(Cube, missing):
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
        self._prepared: set[str] = set()
        with still_fitting(cube, span):
            self.facts = Tables(Span.of(cube.tables or quote_name(cube.name)), plain(context))
            self._is_plain = path_of(self.facts.text) is not None
            columns = self.facts.columns
            if not self._is_plain:  # A subquery renames repeated names.
                columns = context.columns(f"FROM {self._fact_table()}")
            self._fact_columns = {c.name.lower(): self._fact(*c) for c in columns}
            self.roles = [self._role(**role) for role in cube.roles]
        self.text = self.facts.text
        attributes = (a for role in self.roles for a in role.attributes)
        self.columns = [Column(e.name, e.type) for e in (*self._fact_columns.values(), *attributes)]

    def _fact(self, name: str, sql_type: str) -> Expression:
        path = f"{self._alias}.{quote_name(name)}"
        return Expression(
            path, name, sql_type, self.span, f"{quote_name(self.cube.name)}.{quote_name(name)}"
        )

    def _fact_table(self) -> str:
        extras = "".join(f", {sql} AS {quote_name(name)}" for name, sql in self._extras.items())
        rows = self.facts.text if self._is_plain else f"(SELECT *{extras} FROM {self.facts.text})"
        return f"{rows} AS {self._alias}"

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

    def find_role(self, name: str) -> Role | None:
        return next((role for role in self.roles if role.name.lower() == name.lower()), None)

    def role_of(self, expression: Expression) -> Role | None:
        sql = expression.bare_sql
        return next((r for r in self.roles if any(a.sql == sql for a in r.attributes)), None)

    def sole_role(self, sql: str, *, or_key: bool = False) -> Role | None:
        """The dimension whose attributes are all that some SQL reads."""
        roles = [r for r in self.roles if r.snowflake and r.named_in(sql)]
        if not roles and or_key:
            return next((r for r in self.roles if r.snowflake and r.link.sql == sql), None)
        reads_facts = f"{self._alias}." in sql or ("(" in sql and self._may_vary(sql))
        return roles[0] if len(roles) == 1 and not reads_facts else None

    def _may_vary(self, sql: str) -> bool:
        """A subquery may name a fact's column bare, and random() differs for each fact."""
        own = re.sub(r'"[^"]*"\."[^"]*"', "", sql)
        return not words_of(own).isdisjoint(
            self._fact_columns.keys() | self.context.engine.functions.unstable
        )

    @cached_property
    def fact_condition(self) -> str | None:
        """The cube's WHERE, if it is about the fact tables alone."""
        try:
            rows = filtered(self.facts, self.cube.where)
            self.context.columns(f"FROM {rows}")
        except Error:
            return None
        return (
            self.cube.where and rows.removeprefix(f"(SELECT * FROM {self.facts.text} WHERE ")[:-1]
        )

    def lone_column(self, name: str, span: Span) -> Expression | None:
        found = self.find_column([name], span)
        return found and replace(found, span=span)

    def find_column(
        self, path: list[str], span: Span, *, in_aggregate: bool = False
    ) -> Expression | None:
        *qualifiers, name = path
        if qualifiers and qualifiers[0] in self._qualifiers and not self.find_role(qualifiers[0]):
            qualifiers, in_aggregate = qualifiers[1:], True
        if qualifiers:
            return self._qualified(qualifiers, name)
        fact = self._fact_columns.get(name)
        found = {a.sql: a for r in self.roles for a in r.attributes if a.name.lower() == name}
        is_link = any(role.link == fact and role.snowflake for role in self.roles)
        if fact and (in_aggregate or is_link or not found.keys() - {fact.sql}):
            return fact
        if len(found) + bool(fact) > 1:
            owners = [
                (self.cube.name if a == fact else a.text.split(".")[0].strip('"'))
                for a in (*found.values(), *filter(None, [fact]))
            ]
            hint = f"Write {' or '.join(f'{owner}.{name}' for owner in owners)}."
            raise Error(
                f"The cube {self.cube.name} has {len(owners)} columns named {name}.", span, hint
            )
        if found:
            return found.popitem()[1]
        role = self.find_role(name)
        return role.attributes[0] if role else None

    def _qualified(self, qualifiers: list[str], name: str) -> Expression | None:
        named = self.find_role(qualifiers[0])
        for role in [named] if named else self.roles:
            columns = role.snowflake.scope.columns if role.snowflake else {}
            by_table = columns.get(f"{qualifiers[-1]}.{name}")
            if found := (columns.get(name) if named and not qualifiers[1:] else None) or by_table:
                return next(a for a in role.attributes if a.name == found.name)
        for scope, column in self.facts.origins(f"{quote_name(qualifiers[-1])}.{quote_name(name)}"):
            if len(self.facts.scopes) == 1:
                return self._fact_columns[column]
            self._extras[f"{scope.alias}.{column}"] = scope.columns[column].sql
            return self._fact(f"{scope.alias}.{column}", scope.columns[column].type)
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
        found = [a for r in ([role] if role else self.roles) for a in r.attributes]
        left_out = words_of(excluded)
        for name in (
            left_out - {c.name.lower() for c in self.columns} - {r.name.lower() for r in self.roles}
        ):
            raise unknown("column", name, (a.name for a in found), span)
        return [replace(a, span=span) for a in found if a.name.lower() not in left_out]

    @cached_property
    def scopes(self) -> list[Scope]:
        table = self.facts.text if self._is_plain else None
        facts = Scope("", self._fact_table(), words_of(self.text), table, self._fact_columns)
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

    def clause(self, query: str, *, to_run: bool) -> str:
        return self.joined(query, to_run=to_run)

    def joined(self, query: str, *, to_run: bool, tables: Mapping[str, str] | None = None) -> str:
        """`tables` stand in for the dimensions that they are named after."""
        joins = [self._fact_table()]
        for role in self.roles:
            wanted = role.named_in(query)
            if role.snowflake and (wanted or role.name in (tables or ())):
                members = (tables or {}).get(role.name) or self.members(role, wanted, to_run=to_run)
                kind = "JOIN" if role.padding else "LEFT JOIN"
                condition = f"{role.link.sql} = {role.snowflake.key.sql}"
                joins.append(f"{kind} {members} AS {quote_name(role.name)} ON {condition}")
        return "\n".join(joins)

    def members(self, role: Role, wanted: set[str], *, to_run: bool = True) -> str:
        """A dimension's table, padded with empty rows where that lets an inner join keep all facts."""
        assert role.snowflake
        if to_run:
            self.check_keys(role.snowflake, wanted)
            if role.name not in self._prepared:
                self._prepared.add(role.name)
                role.padding = self._key_range(role)
        members, key = role.snowflake.sql(wanted), quote_name(role.snowflake.key.name)
        if not role.padding:
            return members
        keys = f"SELECT range::{role.link.type} AS {key} FROM range({role.padding.start}, {role.padding.stop})"
        return f"(FROM ({keys}) LEFT JOIN {members} USING ({key}))"

    def check_keys(self, snowflake: Snowflake, wanted: set[str]) -> None:
        for query, column in snowflake.repeated_keys(wanted):
            [(repeated,)] = self.context.engine.rows(query)
            if repeated is not None:
                raise Error(
                    f"{column} is a key of the dimension {snowflake.name}, but holds {repeated} "
                    "more than once, so the join would count facts several times.",
                    self.span,
                    "Remove the repeats, or define the dimension with a WHERE that leaves one row.",
                )

    def _key_range(self, role: Role) -> range | None:
        """A table's statistics have it, whereas a view would be read twice."""
        assert role.snowflake
        types, engine = (role.link.type, role.snowflake.key.type), self.context.engine
        if not all(map(_SMALL_INTEGER.fullmatch, types)) or not engine.is_table(self.facts.text):
            return None
        link = role.link.sql
        [(low, high, nulls)] = engine.rows(
            f"SELECT min({link}), max({link}), (SELECT 1 FROM {self._fact_table()} "
            f"WHERE {link} IS NULL LIMIT 1) FROM {self._fact_table()}"
        )
        is_dense = low is not None and not nulls and high - low < _MOST_PADDED_KEYS and high < 2**62
        return range(low, high + 1) if is_dense else None

"""Joins a cube's facts to just the dimensions that a query names, losing and repeating no fact."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dmql.errors import Error, Span
from dmql.planner.context import Context
from dmql.planner.dimensions import Snowflake
from dmql.planner.expression import Expression
from dmql.sql import quote_name

_SMALL_INTEGER = re.compile(r"U?(TINY|SMALL)INT|U?INTEGER|BIGINT")
# DuckDB makes an inner join an array look-up, three times faster, if it knows the keys to be few.
_MOST_DENSE_KEYS = 500_000
FEWEST_FACTS_TO_TUNE = 500_000


@dataclass(frozen=True, eq=False)
class Role:
    """One dimension of a cube."""

    name: str
    link: Expression
    """The facts' column."""
    snowflake: Snowflake | None

    @cached_property
    def attributes(self) -> list[Expression]:
        """From fine to coarse. The key is read from the facts, which need no join for it."""
        if self.snowflake is None:
            return [self.link]
        key, *others = self.snowflake.attributes
        return [replace(key, sql=self.link.sql, type=self.link.type), *others]

    def named_in(self, sql: str) -> set[str]:
        return {attribute.name for attribute in self.attributes[1:] if attribute.sql in sql}


def dense_key(number: str, keys: range, sql_type: str) -> str:
    """The key at a place in a range. The remainder changes nothing, but tells DuckDB the bounds."""
    return f"({keys.start} + {number} % {len(keys)})::{sql_type}"


class Joins:
    def __init__(
        self,
        roles: list[Role],
        facts: Callable[[], str],
        fact_table: str | None,
        place: Span,
        context: Context,
    ) -> None:
        self._roles = [role for role in roles if role.snowflake]
        self._facts, self._fact_table = facts, fact_table
        self._place, self._context = place, context
        self._checked: set[str] = set()

    def clause(self, query: str, *, to_run: bool) -> str:
        """One that is only to be bound is not checked or tuned."""
        if to_run:
            self.check_keys(query)
        joins = [self._facts()]
        for role in self._roles:
            if role.snowflake and (wanted := role.named_in(query)):
                kind, members = "LEFT JOIN", role.snowflake.sql(wanted)
                if to_run and (keys := self.key_ranges.get(role)):
                    # With an empty row for each missing member, an inner join keeps every fact.
                    key = quote_name(role.snowflake.key.name)
                    every = f"{dense_key('range', keys, role.link.type)} AS {key}"
                    padding = f"(SELECT {every} FROM range({len(keys)}))"
                    kind, members = "JOIN", f"(FROM {padding} LEFT JOIN {members} USING ({key}))"
                condition = f"{role.link.sql} = {role.snowflake.key.sql}"
                joins.append(f"{kind} {members} AS {quote_name(role.name)} ON {condition}")
        return "\n".join(joins)

    def check_keys(self, query: str) -> None:
        lasting: set[str] = self._context.kept.setdefault("unique keys", set())
        keys = [
            (role.snowflake, table, column)
            for role in self._roles
            if role.snowflake and (wanted := role.named_in(query))
            for table, column in role.snowflake.keys(wanted)
            if f"{table.sql}.{column}" not in self._checked | lasting
        ]
        tests = (
            f"(SELECT count({key}) > count(DISTINCT {key}) FROM {t.sql})" for _, t, key in keys
        )
        for (snowflake, table, key), repeats in zip(keys, self._row(tests), strict=True):
            if repeats:
                first = (
                    f"SELECT {key} FROM {table.sql} GROUP BY 1 HAVING count({key}) > 1 ORDER BY 1"
                )
                [value] = self._row([f"({first} LIMIT 1)::VARCHAR"])
                raise Error(
                    f"{table.name}.{table.key.name} is a key of the dimension {snowflake.name}, "
                    f"but holds {value} more than once, "
                    "so the join would count facts several times.",
                    self._place,
                    "Remove the repeats, or define the dimension with a WHERE that leaves one row.",
                )
            (lasting if snowflake.is_stored else self._checked).add(f"{table.sql}.{key}")

    def _row(self, expressions: Iterable[str], tail: str = "") -> tuple[Any, ...]:
        listed = ", ".join(expressions)
        rows = self._context.engine.rows(f"SELECT {listed}{tail}") if listed else []
        return rows[0] if rows else ()

    @cached_property
    def key_ranges(self) -> dict[Role, range]:
        """For many facts: each key's possible values, where those are few and none is NULL.

        A table's statistics have them, whereas a view would have to be read twice.
        """
        table, engine = self._fact_table, self._context.engine
        if not table or not engine.is_table(table):
            return {}
        roles = [
            role
            for role in self._roles
            if role.snowflake
            and all(map(_SMALL_INTEGER.fullmatch, (role.link.type, role.snowflake.key.type)))
        ]
        asked = [f"(SELECT count(*) FROM {table})", *(f"stats({role.link.sql})" for role in roles)]
        size, *found = self._row(asked, f" FROM {self._facts()} LIMIT 1") or [0]
        if size < FEWEST_FACTS_TO_TUNE:
            return {}
        ranges = {}
        for role, statistics in zip(roles, found, strict=False):
            match statistics:
                case {"min": int(low), "max": int(high), "has_null": False}:
                    if high - low < _MOST_DENSE_KEYS and max(-low, high) < 2**62:
                        ranges[role] = range(low, high + 1)
        return ranges

"""A cuboid of partial aggregates, and how coarser ones are read from it."""

from dataclasses import dataclass

import pyarrow as pa

from dmql.planner.hierarchies.ladder import Level
from dmql.planner.joins import Role
from dmql.planner.source import Source
from dmql.planner.summaries.scan import exactly


@dataclass(frozen=True)
class Cells:
    table: pa.Table
    keys: dict[str, str]
    """The type of each, by its SQL over the source."""
    parts: list[str]
    """The aggregates, whose columns follow the keys'."""
    rows: tuple[str, ...]
    """The tables and conditions that gave its rows."""

    def place(self, sql: str) -> int | None:
        columns = [*self.keys, *self.parts]
        return columns.index(sql) if sql in columns else None


class Restatement:
    """Rewrites SQL over a source as SQL over its cells, and exposes just the columns it used."""

    def __init__(self, cells: Cells, source: Source) -> None:
        self._cells, self._source = cells, source
        self._used: set[int] = set()
        self._joins: list[str] = []
        self._implied: dict[str, str | None] = {}

    def column(self, sql: str) -> str | None:
        if (index := self._cells.place(sql)) is None:
            return None
        self._used.add(index)
        return _typed(f"c{index}", self._cells.keys.get(sql, ""))

    def key(self, level: Level) -> str | None:
        if own := self.column(level.key):
            return own
        if finer := next(filter(None, map(self.column, level.stand_ins)), None):
            return level.key_of(finer)
        inputs = [self.column(c.sql) or self._imply(c.sql, c.type) for c in level.inputs]
        return None if None in inputs else level.key_of(*inputs)

    def _imply(self, sql: str, sql_type: str) -> str | None:
        """An attribute of a dimension, where the cells' own attributes of it leave it one value."""
        star = self._source.star
        if sql not in self._implied and star and (role := star.sole_role(sql)):
            keys = [k for k in self._cells.keys if k == role.link.sql or star.sole_role(k) is role]
            self._implied[sql] = self._look_up(sql, sql_type, role, keys) if keys else None
        return self._implied.get(sql)

    def _look_up(self, sql: str, sql_type: str, role: Role, keys: list[str]) -> str | None:
        star, engine = self._source.star, self._source.context.engine
        assert star and role.snowflake
        mentions = " ".join([*keys, sql])
        star.joins.check_keys(mentions)
        own = [role.snowflake.key.sql if key == role.link.sql else key for key in keys]
        listed = ", ".join(map(exactly, own, map(self._cells.keys.__getitem__, keys)))
        members = role.snowflake.with_missing(
            role.named_in(mentions), f"{role.snowflake.key.sql} NOTNULL"
        )
        rows = f"SELECT DISTINCT {listed}, {exactly(sql, sql_type)} AS _dmql_value FROM {members}"
        pairs = engine.query(
            f"SELECT * EXCLUDE (_dmql_value), any_value(_dmql_value), count(*) = 1 "
            f"FROM ({rows}) GROUP BY ALL"
        )
        if pairs.column(-1).combine_chunks().false_count:
            return None
        alias, names = f"m{len(self._joins)}", [f"k{number}" for number in range(len(keys))]
        table = engine.expose(pairs.rename_columns([*names, "value", "is_single"]))
        same = " AND ".join(
            f"{alias}.{name} IS NOT DISTINCT FROM {self.column(key)}"
            for name, key in zip(names, keys, strict=True)
        )
        self._joins.append(f" LEFT JOIN {table} AS {alias} ON {same}")
        return _typed(f"{alias}.value", sql_type)

    def tables(self) -> str:
        table = self._cells.table.select(sorted(self._used))
        return self._source.context.engine.expose(table) + "".join(self._joins)


def _typed(sql: str, sql_type: str) -> str:
    """Arrow forgets an enum's order."""
    return f"CAST({sql} AS {sql_type})" if sql_type.startswith("ENUM") else sql

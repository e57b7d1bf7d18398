"""A cuboid of partial aggregates, and when it can answer for a coarser one."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.duckdb_engine import CONSTANT_PREFIX, Engine
from dmql.language.quoting import mask
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.source import Source
from dmql.planner.star import Role
from dmql.sql import quote_name

_FUNCTION = re.compile(r"\b(\w+)\s*\(|\b(current_\w+|localtime\w*)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    table: pa.Table
    columns: list[str]
    """What each column holds, as SQL over the source: the keys, and then the aggregates."""
    key_count: int
    rows: tuple[str, ...]
    """The tables and conditions that gave its rows."""
    query: str
    enums: dict[int, str]
    """By column, the types whose order Arrow forgets."""


class Restatement:
    """Rewrites SQL over a source as SQL over its cells, and exposes just the columns it used."""

    def __init__(self, cells: Cells, source: Source) -> None:
        self._cells, self._source = cells, source
        self._used: set[int] = set()
        self._joins: list[str] = []
        self._found: dict[str, str | None] = {}

    def column(self, sql: str) -> str | None:
        if sql not in self._cells.columns:
            return None
        index = self._cells.columns.index(sql)
        self._used.add(index)
        enum = self._cells.enums.get(index)
        return f"CAST(c{index} AS {enum})" if enum else f"c{index}"

    def key(self, level: Level) -> str | None:
        if own := self.column(level.key):
            return own
        if finer := next(filter(None, map(self.column, level.stand_ins)), None):
            return level.key_of(finer)
        inputs = [self.column(c.sql) or self._implied(c.sql) for c in level.inputs]
        return None if None in inputs else level.key_of(*inputs)

    def _implied(self, sql: str) -> str | None:
        """An attribute of a dimension, where the cells' own attributes of it leave it one value."""
        star = self._source.star
        if sql not in self._found and star and (role := star.sole_role(sql, or_key=True)):
            self._found[sql] = self._look_up(sql, role)
        return self._found.get(sql)

    def _look_up(self, sql: str, role: Role) -> str | None:
        star, engine = self._source.star, self._source.context.engine
        assert star and role.snowflake
        keys = self._cells.columns[: self._cells.key_count]
        keys = [key for key in keys if star.sole_role(key, or_key=True) is role]
        if not keys:
            return None
        own = [role.snowflake.key.sql if key == role.link.sql else key for key in keys]
        wanted = role.named_in(" ".join([*keys, sql]))
        star.check_keys(role.snowflake, wanted)
        members = role.snowflake.sql(wanted)
        # The row of NULLs is that of facts whose member is missing.
        rows = f"(FROM {members} UNION ALL BY NAME SELECT NULL AS _dmql_missing) AS {quote_name(role.name)}"
        pairs = engine.query(
            f"SELECT {', '.join(own)}, min({sql}), count(DISTINCT [{sql}]) FROM {rows} GROUP BY ALL"
        )
        if (
            sql == role.link.sql
            or pc.max(pairs.column(-1)).as_py() > 1
            or pa.types.is_dictionary(pairs.field(-2).type)
        ):
            return None
        alias = f"m{len(self._joins)}"
        names = [f"k{number}" for number in range(len(keys))]
        table = engine.expose(pairs.rename_columns([*names, "value", "n"]))
        same = (
            f"{alias}.{n} IS NOT DISTINCT FROM {self.column(k)}"
            for n, k in zip(names, keys, strict=True)
        )
        self._joins.append(f" LEFT JOIN {table} AS {alias} ON {' AND '.join(same)}")
        return f"{alias}.value"

    def tables(self) -> str:
        used = sorted(self._used)
        table = self._cells.table.select(used).rename_columns([f"c{index}" for index in used])
        return self._source.context.engine.expose(table) + "".join(self._joins)


def is_repeatable(query: str, engine: Engine) -> bool:
    """Whether only a write to this database can change what a query gives."""
    import sqlglot
    from sqlglot import exp

    called = {(call or word).lower() for call, word in _FUNCTION.findall(mask(query))}
    if any(
        name in engine.functions.unstable or name.startswith(("current_", "localtime"))
        for name in called
    ):
        return False
    try:
        parsed = sqlglot.parse_one(query, read="duckdb")
    except sqlglot.errors.SqlglotError:
        return False
    own = {cte.alias.lower() for cte in parsed.find_all(exp.CTE)}
    for table in parsed.find_all(exp.Table):
        name = ".".join(quote_name(part.name) for part in table.parts)
        is_made = isinstance(table.this, exp.GenerateSeries) or table.name.startswith(
            CONSTANT_PREFIX
        )
        if not (is_made or table.name.lower() in own or engine.is_table(name)):
            return False
    return parsed.find(exp.TableSample) is None

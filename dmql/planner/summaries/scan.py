"""The one pass over the facts that gives a cuboid of partial aggregates."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.joins import Role, dense_key
from dmql.planner.source import Source
from dmql.sql import quote_name


def exactly(key: str, sql_type: str) -> str:
    """Under a collation, which spelling stands for a group would be left to chance."""
    return f'({key}) COLLATE "binary"' if sql_type == "VARCHAR" else key


def group_by(count: int) -> str:
    return f"\nGROUP BY {', '.join(str(number + 1) for number in range(count))}" if count else ""


class _Coded(NamedTuple):
    """A dimension's members as small numbers, which group several times faster than names."""

    sql: str
    join: str
    members: dict[str, pa.Array]
    """Each key's value, by number."""


def scan(source: Source, keys: list[str], parts: list[str], *conditions: str) -> pa.Table:
    """A column for each key, and then for each aggregate."""
    where = source.where(*conditions)
    coded = _code_dimensions(source, keys)
    grouped = [key for key in keys if not any(key in dimension.members for dimension in coded)]
    selected = ", ".join([*(dimension.sql for dimension in coded), *grouped, *parts])
    tables = source.tables.clause(selected + where, to_run=True)
    joins = "".join(dimension.join for dimension in coded)
    grouping = group_by(len(coded) + len(grouped))
    table = source.context.read(f"SELECT {selected}\nFROM {tables}{joins}{where}{grouping}")

    columns = dict(zip(grouped + parts, table.columns[len(coded) :], strict=True))
    for dimension, codes in zip(coded, table.columns, strict=False):
        columns |= {key: members.take(codes) for key, members in dimension.members.items()}
    ordered = [columns[sql] for sql in keys + parts]
    return pa.Table.from_arrays(ordered, [f"c{index}" for index in range(len(ordered))])


def _code_dimensions(source: Source, keys: list[str]) -> list[_Coded]:
    if (star := source.star) is None:
        return []
    owned: dict[Role, list[str]] = {}
    for key in keys:
        if (role := star.sole_role(key)) and role in star.joins.key_ranges:
            owned.setdefault(role, []).append(key)
    star.joins.check_keys(" ".join(keys))
    return [_code(source, role, own, star.joins.key_ranges[role]) for role, own in owned.items()]


def _code(source: Source, role: Role, keys: list[str], known: range) -> _Coded:
    assert role.snowflake
    engine, key, listed = source.context.engine, role.snowflake.key.sql, ", ".join(keys)
    is_used = f"{key} BETWEEN {known.start} AND {known[-1]}"
    # Facts without a member belong to the row of NULLs, whose place is after the last key's.
    query = (
        f"SELECT coalesce({key} - {known.start}::BIGINT, {len(known)}), "
        f"dense_rank() OVER (ORDER BY {listed}) - 1, {listed}\n"
        f"FROM {role.snowflake.with_missing(role.named_in(listed), is_used)}"
    )
    engine.note(query, "SQL")
    table = engine.query(query)
    places, ranks = map(arrays.to_numpy, table.columns[:2])
    count = int(ranks.max()) + 1
    kind, sql_type = (np.uint8, "UTINYINT") if count < 256 else (np.uint32, "UINTEGER")
    codes = np.full(len(known) + 1, ranks[places.argmax()], kind)
    codes[places] = ranks
    examples = np.empty(count, np.int64)
    examples[ranks] = np.arange(len(ranks))

    columns = {"place": np.arange(len(known)), "code": codes[:-1]}
    exposed = engine.expose(arrays.table_of({n: arrays.to_arrow(c) for n, c in columns.items()}))
    alias = quote_name(f"_dmql_{role.name}")
    numbered = (
        f"SELECT {dense_key('place', known, role.link.type)} AS _dmql_key, "
        f"code % {count}::{sql_type} AS _dmql_code FROM {exposed}"
    )
    members = table.take(arrays.to_arrow(examples)).columns[2:]
    return _Coded(
        f"{alias}._dmql_code",
        f"\nJOIN ({numbered}) AS {alias} ON {role.link.sql} = {alias}._dmql_key",
        dict(zip(keys, members, strict=True)),
    )

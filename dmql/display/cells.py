"""Lets DuckDB spell out a result's values.

It knows every type that a result can hold, infinite dates and nanoseconds included, where Python
objects would overflow or round. It also works a column at a time.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from dmql.engines.arrow_types import with_hugeints
from dmql.sql import literal

_BATCH_ROWS = 50_000
_AMBIGUOUS_ITEM = r"""'(?i)^$|^null$|^\s|\s$|[][{},''"]|=>|→'"""


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    sql: str
    type: DuckDBPyType

    @property
    def is_float(self) -> bool:
        return self.type.id in ("float", "double")

    @property
    def is_number(self) -> bool:
        whole = self.type.id.endswith(("int", "integer", "bignum"))
        return whole or self.is_float or self.type.id == "decimal"

    @property
    def is_nested(self) -> bool:
        return self.type.id in ("list", "array", "struct", "map", "union", "variant")


class Cells:
    """A result as something to evaluate SQL expressions over, in the order of its rows."""

    def __init__(self, con: duckdb.DuckDBPyConnection, table: pa.Table) -> None:
        self._con = con
        # A result's own names may repeat.
        names = [f"c{index}" for index in range(table.num_columns)]
        self._as_given = con.from_arrow(table.rename_columns(names))
        self._relation = with_hugeints(self._as_given)
        self.columns = list(map(Column, table.column_names, names, self._relation.types))

    def constants(self, expressions: Iterable[str]) -> tuple[object, ...]:
        """The values of expressions that name no column."""
        return self._con.sql(f"SELECT {', '.join(expressions)}").fetchall()[0]

    def batches(self, expressions: Iterable[str]) -> Iterator[pa.RecordBatch]:
        yield from self._relation.select(", ".join(expressions)).to_arrow_reader(_BATCH_ROWS)

    def copy(self, expressions: Iterable[str], path: str, options: str) -> None:
        self._con.register("shown", self._as_given.select(", ".join(expressions)))
        self._con.execute(f"COPY shown TO {literal(path)} ({options})")


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Starting one takes longer than printing most results."""
    return duckdb.connect(config={"arrow_large_buffer_size": True})


@contextmanager
def cells_of(table: pa.Table) -> Iterator[Cells]:
    with _database().cursor() as con:
        con.execute("SET enable_progress_bar = false")
        if zone := _time_zone(table.schema.types):
            con.execute(f"SET SESSION TimeZone = {literal(zone)}")
        yield Cells(con, table)


def item_text(item: str, item_type: DuckDBPyType) -> str:
    """SQL for an item or a list of them, in quotes only where it could be misread without."""
    text = f"{item}::VARCHAR"
    if item_type.id == "varchar":
        quoted = f"'''' || replace({item}, '''', '''''') || ''''"
        text = f"if(regexp_matches({item}, {_AMBIGUOUS_ITEM}), {quoted}, {item})"
    elif item_type.id == "list":
        element = item_text(f"{item}_", item_type.child)
        texts = f"list_transform({item}, lambda {item}_: {element})"
        text = f"'[' || array_to_string({texts}, ', ') || ']'"
    return f"coalesce({text}, 'NULL')"


def steps_text(sequence: str, sequence_type: DuckDBPyType) -> str:
    """SQL for a list of sets of items, as `a → {b, c}`."""
    items = f"{item_text('step', sequence_type.child)}[2:-2]"
    step = f"if(len(step) = 1, {items}, '{{' || {items} || '}}')"
    steps = f"list_transform({sequence}, lambda step: {step})"
    return f"coalesce(array_to_string({steps}, ' → '), 'NULL')"


def distinct(names: list[str]) -> list[str]:
    """The names, with a suffix on each repeat: parsers keep only one value for a key."""
    keys: list[str] = []
    for name in names:
        key, copy = name, 0
        while key in keys or (copy and key in names):
            copy += 1
            key = f"{name}_{copy}"
        keys.append(key)
    return keys


def _time_zone(types: Iterable[pa.DataType]) -> str | None:
    for arrow_type in types:
        children = (arrow_type.field(index).type for index in range(arrow_type.num_fields))
        if zone := getattr(arrow_type, "tz", None) or _time_zone(children):
            return str(zone)
    return None

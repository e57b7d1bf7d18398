"""Puts partitions' results together, and orders and limits them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dmql.engines.sql_errors import SqlError
from dmql.errors import Span, unknown
from dmql.language import tree
from dmql.language.quoting import NAME
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner import arrays
from dmql.planner.context import Context
from dmql.planner.fragments import Fragment
from dmql.sql import named_apart, quote_name

_COLUMN_ORDER = re.compile(rf"(?i){NAME}(\s+(ASC|DESC|NULLS|FIRST|LAST))*")


def led_by(table: pa.Table, names: Iterable[str], columns: list[pa.Array]) -> pa.Table:
    all_names = [*named_apart(names, table.column_names), *table.column_names]
    return pa.Table.from_arrays([*columns, *table.columns], all_names)


def stacked(tables: list[pa.Table]) -> tuple[pa.Table, arrays.Array]:
    """One after another, and how many rows each has."""
    table = pa.concat_tables(tables)
    if len(tables) > 64:  # Thousands of small chunks slow every reader down.
        table = table.combine_chunks()
    return table, np.array([len(own) for own in tables])


def join_partitions(tables: list[pa.Table], names: list[str], values: list[pa.Array]) -> pa.Table:
    return _labelled(*stacked(tables), names, values)


def _labelled(
    table: pa.Table, sizes: arrays.Array, names: list[str], values: list[pa.Array]
) -> pa.Table:
    return led_by(table, names, [_repeated(own, sizes) for own in values]) if names else table


def _repeated(values: pa.Array, sizes: arrays.Array) -> pa.Array:
    kind = values.type
    if values.null_count or not pa.types.is_primitive(kind) or kind in (pa.bool_(), pa.null()):
        return values.take(arrays.to_arrow(_partition_numbers(sizes)))
    repeated = np.repeat(arrays.view(values, f"V{kind.byte_width}"), sizes)
    return pa.Array.from_buffers(kind, len(repeated), [None, pa.py_buffer(repeated.view(np.uint8))])


def _partition_numbers(sizes: arrays.Array) -> arrays.Array:
    return np.repeat(np.arange(len(sizes)), sizes)


def _heads(table: pa.Table, sizes: arrays.Array, limit: int) -> tuple[pa.Table, arrays.Array]:
    """The first rows of each partition, and how many those are."""
    kept = np.minimum(sizes, min(limit, len(table)))
    if (kept[:-1] == sizes[:-1]).all():
        return table.slice(0, kept.sum()), kept
    skipped = np.cumsum(sizes - kept) - (sizes - kept)
    return table.take(arrays.to_arrow(np.arange(kept.sum()) + np.repeat(skipped, kept))), kept


def is_ordered_by(clauses: tree.Clauses, column: str) -> bool:
    """Whether ORDER BY asks for just this column, largest first."""
    pattern = rf'(?i)"?{column}"?\s+DESC'
    return len(clauses.order_by) == 1 and bool(re.fullmatch(pattern, clauses.order_by[0].text))


def arrange(
    table: pa.Table,
    sizes: arrays.Array,
    names: list[str],
    values: list[pa.Array],
    clauses: tree.Clauses,
    context: Context,
) -> pa.Table:
    """Ties under ORDER BY keep the task's own order, and each partition has its own LIMIT."""
    if names and not len(values[0]):  # A task's answer for no rows belongs to no partition.
        table, sizes = table[:0], np.zeros_like(sizes)
    if not clauses.order_by and clauses.limit is not None:
        table, sizes = _heads(table, sizes, clauses.limit)
    table = _labelled(table, sizes, names, values)
    if not clauses.order_by:
        return table
    numbered = table.append_column("_dmql_row", arrays.to_arrow(np.arange(len(table))))
    numbered = numbered.append_column("_dmql_part", arrays.to_arrow(_partition_numbers(sizes)))
    columns = ", ".join(map(quote_name, table.column_names))
    # A duration would come back as an interval, which Arrow cannot cast.
    is_taken = any(map(pa.types.is_duration, table.schema.types))
    rows = f"SELECT {'_dmql_row' if is_taken else columns} FROM {context.engine.expose(numbered)}"
    terms = [_ordering(term, rows, table.column_names, context) for term in clauses.order_by]
    order = f"ORDER BY {', '.join(terms)}, _dmql_row ASC"
    if clauses.limit is None:
        sql = f"{rows} {order}"
    elif names:
        place = f"row_number() OVER (PARTITION BY _dmql_part {order})"
        sql = f"{rows} QUALIFY {place} <= {clauses.limit} {order}"
    else:
        sql = f"{rows} {order} LIMIT {clauses.limit}"
    arranged = context.engine.read(sql)
    return table.take(arranged[0]) if is_taken else arranged.cast(table.schema)


def arranged_query(query: str, clauses: tree.Clauses, context: Context) -> str:
    """As `arrange`, for rows that are not at hand and have no order of their own."""
    rows, names = f"SELECT * FROM ({query})", [own.name for own in context.columns(query)]
    terms = [_ordering(term, rows, names, context) for term in clauses.order_by]
    tail = f"ORDER BY {', '.join(terms)}" if terms else ""
    if clauses.limit is not None:
        tail += f" LIMIT {clauses.limit}"
        if terms and all(map(_COLUMN_ORDER.fullmatch, terms)):
            query = context.in_place(query, tail)
    return f"SELECT * FROM ({query}) {tail}"


def _ordering(term: Span, rows: str, names: list[str], context: Context) -> str:
    if re.match(r"(?i)ALL\b", term.text):
        return ", ".join(quote_name(name) + term.text[3:] for name in names)
    sql = Fragment(term, context).sql({name.lower() for name in names})
    if (position := re.fullmatch(r"(?is)(\d{1,9})((?:\s+[a-z]+)*)", sql)) and 0 < int(
        position[1]
    ) <= len(names):
        sql = quote_name(names[int(position[1]) - 1]) + position[2]
    if "count" in names:
        sql = re.sub(r"(?i)\bcount\s*\(\s*\*\s*\)", '"count"', sql)
    for name in names:  # Such as sum(revenue), which here is a column.
        if "(" in name:
            sql = re.sub(rf'(?i)(?<!"){re.escape(name)}', lambda found: quote_name(found[0]), sql)
    try:
        context.engine.columns(f"{rows} ORDER BY {sql}")
    except SqlError as error:
        error.span = error.locate(term)
        if error.is_syntax:
            raise misspelt_clause(term) or error from None
        if error.culprit and "Referenced column" in error.message:
            raise unknown("result column", error.culprit, names, error.span) from None
        raise
    return sql

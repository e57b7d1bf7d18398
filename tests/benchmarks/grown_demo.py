"""The demo's large tables at any size, in shapes that nothing was tuned on."""

import math
import re

import duckdb

import dmql
import dmql.demo

SHAPES = ("plain", "wide", "long text", "skewed", "partitions")
_OWN_KEYS = {"basket", "order_id", "customer_id", "visitor", "review_id", "source", "target"}
_LEAST_ROWS = 1_000
_PADDING_COLUMNS = 100
_PARTITIONS = 200
# The examples' conditions name values of the other text columns.
_LENGTHENED = {"item", "segment", "product", "review"}


def write(path, rows, shape="plain", seed=1):
    """Copies each large table, with new keys and shaken numbers, until it has about `rows`."""
    with duckdb.connect(path) as database, dmql.connect(database) as con:
        dmql.demo.load(con)
        for (table,) in database.sql("SHOW TABLES").fetchall() if rows else ():
            [(size,)] = database.sql(f"SELECT count(*) FROM {table}").fetchall()
            if size < _LEAST_ROWS:
                continue
            own = database.table(table)
            columns = [
                f'{_grown(name, str(kind), shape, seed)} AS "{name}"'
                for name, kind in zip(own.columns, own.types, strict=True)
            ]
            if shape == "wide":
                columns += [f"hash(rowid, {n}) % 9 AS {table}{n}" for n in range(_PADDING_COLUMNS)]
            if shape == "partitions":
                key = f'"{own.columns[0]}"'
                columns.append(f"hash({key}, copy) % {_PARTITIONS} AS {table}_part")
            database.sql(
                f"CREATE OR REPLACE TABLE {table} AS SELECT {', '.join(columns)} "
                f"FROM range({math.ceil(rows / size)}) copies(copy), {table} "
                f"ORDER BY copy, rowid LIMIT {rows}"
            )


def _grown(name, kind, shape, seed):
    column, chance = f'"{name}"', f"(hash(rowid, copy, '{name}', {seed}) % 10000 + 1) / 10000"
    if name in _OWN_KEYS and "INT" in kind:
        return f"{column} + copy * 100000"
    if name.endswith("_id") or name == "rating":
        return column
    if kind == "TIMESTAMP":
        return f"{column} + to_days((copy * 35)::INT)"
    if re.match("DOUBLE|DECIMAL", kind) or name in ("age", "income"):
        spread = f"pow({chance}, -0.8)" if shape == "skewed" else f"(0.95 + {chance} / 10)"
        return f"CAST({column} * {spread} AS {'INTEGER' if 'INT' in kind else 'DOUBLE'})"
    if name in _LENGTHENED and shape == "long text":
        return f"repeat('a rather long name ', 10) || {column}"
    return column


def statement_for(example, shape):
    """One statement, without its semicolon."""
    statement = example.removesuffix(";")
    table = re.search(r"FROM (\w+)", statement)
    if shape == "partitions" and table and "PARTITION BY" not in statement:
        return f"{statement} PARTITION BY {table[1]}_part"
    return statement

"""The demo's large tables at any size, in shapes that nothing was tuned on."""

import math
import re

import duckdb
import pyarrow as pa

import dmql
import dmql.demo

SHAPES = ("plain", "wide", "long text", "skewed", "partitions")
_GROWN = ("baskets", "sales", "customers", "clicks", "readings", "links", "reviews", "homes")
_OWN_KEYS = {"basket", "order_id", "customer_id", "visitor", "review_id", "home_id"}
_PADDING_COLUMNS = 100
_PARTITIONS = 200
# The examples' conditions name values of the other text columns.
_LENGTHENED = {"item", "segment", "review", "style", "source", "target"}
_DAYS_OF_READINGS = 728  # Whole weeks, so that the weekly pattern runs on from copy to copy.
_TOWNS_IN_A_ROW = 32
_TOWN_DEGREES = {"longitude": 6 / 78.6, "latitude": 6 / 111.2}
# These would read no more on the larger tables, or would find ever more by chance.
_REWRITTEN = {
    "product = 'parmezan' FROM products": "review = 'Good parmezan: a fair price.' FROM reviews",
    "count = 20,": "support = 0.2%,",
}


def write(path, rows, shape="plain", seed=1):
    """Copies each large table, with new keys and shaken numbers, until it has `rows`."""
    with duckdb.connect(path) as database, dmql.connect(database) as con:
        dmql.demo.load(con)
        if rows:
            database.sql(
                f"DELETE FROM readings WHERE date >= DATE '2024-01-01' + {_DAYS_OF_READINGS}"
            )
            copies = {table: _grow(database, table, rows, shape, seed) for table in _GROWN}
            for table in ("places", "districts"):
                _copy_to_towns(database, table, copies["homes"])


def _grow(database, table, rows, shape, seed):
    own = database.table(table)
    copies = math.ceil(rows / len(own))
    columns = [
        f'{_grown(name, str(kind), shape, seed)} AS "{name}"'
        for name, kind in zip(own.columns, own.types, strict=True)
    ]
    if shape == "wide":
        columns += [f"hash(rowid, copy, {n}) % 9 AS {table}{n}" for n in range(_PADDING_COLUMNS)]
    if shape == "partitions":
        key = f'hash("{own.columns[0]}", copy)'
        key = {"readings": "(store_id + 8 * copy)", "links": "copy"}.get(table, key)
        columns.append(f"{key} % {_PARTITIONS} AS {table}_part")
    database.sql(
        f"CREATE OR REPLACE TABLE {table} AS SELECT {', '.join(columns)} "
        f"FROM range({copies}) copies(copy), {table} ORDER BY copy, rowid LIMIT {rows}"
    )
    return copies


def _grown(name, kind, shape, seed):
    column, chance = f'"{name}"', f"((hash(rowid, copy, '{name}', {seed}) % 10000 + 1) / 10000)"
    if name in _OWN_KEYS:
        return f"{column} + copy * 100000"
    if name in _TOWN_DEGREES:
        town = f"copy {'%' if name == 'longitude' else '//'} {_TOWNS_IN_A_ROW}"
        return f"{column} + ({town} + {chance} / 100) * {_TOWN_DEGREES[name]}"
    if kind == "TIMESTAMP":
        return f"{column} + to_days((copy * 35)::INT)"
    if kind == "DATE":
        return f"{column} + (copy * {_DAYS_OF_READINGS})::INT"
    if re.match("DOUBLE|DECIMAL", kind) or name in ("age", "income", "price"):
        spread = f"pow({chance}, -0.8)" if shape == "skewed" else f"(0.95 + {chance} / 10)"
        return f"CAST({column} * {spread} AS {'INTEGER' if 'INT' in kind else 'DOUBLE'})"
    if name in (
        "source",
        "target",
    ):  # Each copy is a site. A fifth of its links lead to older ones.
        site = f"if({chance} < 0.2, floor(copy * {chance} * 5)::BIGINT, copy)"
        column = f"concat({column}, nullif({site if name == 'target' else 'copy'}, 0))"
    if name == "review":  # A real vocabulary grows with the text.
        column = f"{column} || ' word' || floor(pow(copy + 1, 2 * {chance}))::BIGINT"
    if name in _LENGTHENED and shape == "long text":
        return f"repeat('a rather long name ', 10) || {column}"
    return column


def _copy_to_towns(database, table, towns):
    """The towns lie side by side, and each has its own places and districts."""
    copied = [
        {**row, "shape": _moved(row["shape"], town), name: f"{row[name]} {town}"}
        for row in database.table(table).to_arrow_table().to_pylist()
        for name in list(row)[:1]
        for town in range(towns)
    ]
    database.sql(f"DROP TABLE {table}")
    database.from_arrow(pa.Table.from_pylist(copied)).create(table)


def _moved(shape, town):
    north, east = divmod(town, _TOWNS_IN_A_ROW)
    by = east * _TOWN_DEGREES["longitude"], north * _TOWN_DEGREES["latitude"]
    return re.sub(
        r"(-?[\d.]+) (-?[\d.]+)",
        lambda at: f"{float(at[1]) + by[0]:.6f} {float(at[2]) + by[1]:.6f}",
        shape,
    )


def statements_for(example, shape):
    """What must run beforehand, and the statement itself. That is empty if it has no such shape."""
    before, _, statement = " ".join(example.split()).removesuffix(";").rpartition(";")
    for old, new in _REWRITTEN.items():
        statement = statement.replace(old, new)
    if shape == "partitions":
        table = re.search(r"FROM (\w+|\()", statement)
        if not table or table[1] not in _GROWN:
            return before, ""
        statement = f"{statement.replace('WHERE store_id = 1', '')} PARTITION BY {table[1]}_part"
    return before, statement

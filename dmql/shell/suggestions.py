"""Statements to start from, written for the columns of the user's own tables."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from dmql import Connection, Error
from dmql.catalog.names import Names, Relation
from dmql.engines.files.headings import names_codes
from dmql.engines.keywords import spelled
from dmql.sql import quote_name

_MOST = 3
_TABLES_READ = 3
_ROWS_READ = 10_000
_COLUMNS_READ = 40
_FEWEST_ROWS = 20
_MOST_CLASSES = 10

_WHOLE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?")
_FRACTIONAL = re.compile(r"DOUBLE|FLOAT|DECIMAL.*")
# What such columns tend to be called.
_BASKETS = ("basket", "order", "invoice", "transaction", "receipt", "cart", "session", "customer")
_VISITORS = ("session", "visit", "user")
_ITEMS = ("item", "product", "description", "article", "sku", "stock", "page")
_CLASSES = ("class", "target", "label", "churn", "surviv", "outcome", "species", "fraud", "status")


class _Column(NamedTuple):
    name: str
    type: str
    distinct: int
    filled: int

    @property
    def is_number(self) -> bool:
        return bool(_WHOLE.fullmatch(self.type) or _FRACTIONAL.fullmatch(self.type))

    @property
    def is_discrete(self) -> bool:
        return self.type in ("VARCHAR", "BOOLEAN") or bool(_WHOLE.fullmatch(self.type))


def suggestions(con: Connection, names: Names) -> list[str]:
    """Only DuckDB's own tables are looked into: a view or a warehouse could take any time."""
    tables = [own for own in names.relations if own.is_bare and own.name.lower() not in names.tasks]
    tables.sort(key=lambda own: -(own.rows or 0))
    by_kind: dict[str, str] = {}
    for table in (own for own in tables[:_TABLES_READ] if own.rows):
        with suppress(Error):
            for statement in _mining(spelled(table.name), _profile(con, table)):
                by_kind.setdefault(statement.split()[1], statement)
    found = list(by_kind.values())
    if tables:
        first = spelled(tables[0].name)
        found.append(f"MINE SUMMARY FROM {first};" if tables[0].rows else f"FROM {first} LIMIT 5;")
    return found[:_MOST]


def _profile(con: Connection, table: Relation) -> list[_Column]:
    """From the first rows, in which a basket's items are likely to lie together."""
    columns = list(table.columns.items())
    columns[_COLUMNS_READ - 1 : -1] = []  # The last is often the class.
    names = [quote_name(name) for name, _ in columns]
    # Each count(DISTINCT) takes milliseconds to set up, however few the rows.
    counts = ", ".join(f"list_unique(list({name})), count({name})" for name in names)
    rows = f"SELECT {', '.join(names)} FROM {quote_name(table.name)} LIMIT {_ROWS_READ}"
    found = [own[0].as_py() or 0 for own in con.execute(f"SELECT {counts} FROM ({rows})").columns]
    return [_Column(*own, *found[2 * place : 2 * place + 2]) for place, own in enumerate(columns)]


def _mining(table: str, columns: list[_Column]) -> Iterator[str]:
    if pair := _owner_and_item(columns, _VISITORS):
        visitor, step = (spelled(own.name) for own in pair)
        times = [spelled(own.name) for own in columns if own.type.startswith("TIMESTAMP")]
        for time in times[:1]:
            events = f"RELATED TO {step} FROM {table} GROUP BY {visitor} SEQUENCE BY {time}"
            yield f"MINE PATHS {events} WITH min_length = 2;"
    if pair := _owner_and_item(columns, _BASKETS):
        basket, item = (spelled(own.name) for own in pair)
        yield f"MINE ASSOCIATIONS RELATED TO {item} FROM {table} GROUP BY {basket};"
        yield f"MINE ITEMSETS RELATED TO {item} FROM {table} GROUP BY {basket};"
        return
    rows = max(own.filled for own in columns)
    if rows < _FEWEST_ROWS:
        return
    if target := _class(columns):
        yield f"MINE CLASSIFICATION ANALYZE {spelled(target.name)} RELATED TO * FROM {table};"
    measures = [
        spelled(own.name)
        for own in columns
        if own.is_number and own.distinct > _MOST_CLASSES and not names_codes(own.name)
        if own.filled > rows / 2
    ]
    if len(measures) > 1:
        yield f"MINE CLUSTERS RELATED TO {', '.join(measures[:4])} FROM {table};"


def _owner_and_item(
    columns: list[_Column], words: tuple[str, ...]
) -> tuple[_Column, _Column] | None:
    repeating = [own for own in columns if own.is_discrete and 2 < own.distinct < own.filled]
    # An order's date and status repeat too, but far more often than its number.
    keys = [own for own in repeating if 1.2 < own.filled / own.distinct < 100]
    named = [own for own in keys if len(columns) == 2 or _called([own], words)]
    basket = max(named, key=lambda own: (bool(_called([own], words)), own.distinct), default=None)
    others = [own for own in repeating if own is not basket]
    others.sort(key=lambda own: (names_codes(own.name), own.is_number, -own.distinct))
    item = _called(others, _ITEMS) or (others[0] if others and len(columns) == 2 else None)
    return (basket, item) if basket and item else None


def _class(columns: list[_Column]) -> _Column | None:
    few = [own for own in columns if own.is_discrete and 1 < own.distinct <= _MOST_CLASSES]
    if not any(own.distinct > 1 and own not in few[-1:] for own in columns):
        return None
    few = [own for own in few if not names_codes(own.name)]
    few.sort(key=lambda own: own.distinct)
    two_valued = [own for own in few if own.distinct == 2]
    if columns[-1] in two_valued and not _called(two_valued, _CLASSES):
        return columns[-1]
    return _called(two_valued, _CLASSES) or _called(few, _CLASSES) or next(iter(few), None)


def _called(columns: list[_Column], words: tuple[str, ...]) -> _Column | None:
    return next((own for word in words for own in columns if word in own.name.lower()), None)

"""Reads baskets as (basket, item): one a row, or a table with a column of flags for each item."""

from itertools import dropwhile

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import Row
from dmql.engines.files.lists import KEY_NAME, Lists, note_lookalikes
from dmql.engines.files.spellings import INTEGER
from dmql.engines.files.survey import is_among
from dmql.engines.files.tables import column_names
from dmql.engines.files.typed import labels
from dmql.errors import Error
from dmql.sql import literal, quote_name

_FEW_ROWS = 5
_ZEROS = frozenset({"0", "0.0"})
_PRESENT = frozenset({"1", "1.0", "true", "t", "yes", "y", "x"})
_ABSENT = _ZEROS | {"false", "f", "no", "n", "?", ""}


def listed_baskets(file: File, lists: Lists) -> str:
    """A key that has no items gets a NULL one, so that its basket counts."""
    pairs = ((key, item) for key, items in lists.keyed() for item in items or [""])
    rows = file.spool(pairs, 2)
    values = labels(file, rows, {"basket": "c0", "item": "c1"})
    note_lookalikes(file, rows, "c1")
    return f"SELECT {values['basket']} AS basket, {values['item']} AS item FROM ({rows})"


def is_one_hot(head: list[Row]) -> bool:
    """Whether flags or counts stand under a row of names, perhaps after a column of keys."""
    table = list(dropwhile(lambda row: row.filled == row.cells[:1], head))
    width = len(table[0].cells) if table else 0
    if len(table) < 2 or any(len(row.cells) != width for row in table[:-1]):
        return False
    names, *rows = ([cell.lower() for cell in row.cells[width > 2 :]] for row in table)
    cells = {cell for row in rows for cell in row}
    if {*names, *cells} <= {"0", "1"}:
        return width > 2
    if cells <= _ABSENT or cells & set(filter(None, names)):
        return False
    counts = cells - _ABSENT - _PRESENT
    # A list of numbered items names none twice.
    repeats = any(len(set(row.cells)) < len(row.filled) for row in table[1:])
    are_counts = all(cell.removesuffix(".0").isdecimal() for cell in counts)
    is_named = not all(map(str.isdecimal, filter(None, names)))
    return not counts or (are_counts and repeats and is_named and bool(cells & _ZEROS))


def one_hot_baskets(file: File, table: str) -> str:
    columns = [column.name for column in file.engine.columns(table)]
    key = "row_number() OVER ()"
    if _has_key(file, table, columns[0]):
        key = quote_name(columns.pop(0))
    if not columns:
        raise Error(f"{file.name} has no column of flags.")
    cells = f"[{', '.join(f'lower({quote_name(name)}::VARCHAR)' for name in columns)}]"
    rows = f"SELECT {key} AS basket, {cells} AS cells FROM ({table})"
    odd = f"list_position(list_transform(cells, lambda cell: {_is_held('cell')} IS NULL), true)"
    for place, cell in file.engine.rows(
        f"SELECT {odd} AS place, cells[place] FROM ({rows}) WHERE place IS NOT NULL LIMIT 1"
    ):
        raise Error(
            f"Column {columns[place - 1]} of {file.name} holds {excerpt(cell)}, "
            "which is neither a flag nor a count.",
            hint=f"If each row lists its items, {advice('layout = lists')} "
            "A plain IMPORT reads any table, and MINE takes its rows as baskets.",
        )
    names = [*map(int, columns)] if all(map(INTEGER.matcher(), columns)) else columns
    items = f"list_where({literal(names)}, list_transform(cells, lambda cell: {_is_held('cell')}))"
    file.note("each column was read as an item, with flags under it", "layout = lists")
    return (
        "SELECT basket, unnest(if(len(items) = 0, [NULL], items)) AS item "
        f"FROM (SELECT basket, {items} AS items FROM ({rows}))"
    )


def _has_key(file: File, table: str, first: str) -> bool:
    """The first column holds keys if it has words, if it never repeats, or if it is named so."""
    if file.choices.key is not None:
        return file.choices.key
    cell = f"lower({quote_name(first)}::VARCHAR)"
    is_flag = is_among(cell, _ABSENT | _PRESENT)
    [(has_words, are_flags, distinct, rows, has_zero)] = file.engine.rows(
        f"SELECT bool_or({_is_held(cell)} IS NULL), bool_and({is_flag}), "
        f"count(DISTINCT {cell}), count(*), bool_or({is_among(cell, _ZEROS)}) FROM ({table})"
    )
    if has_words or (are_flags and distinct < rows):
        return bool(has_words)
    # A few counts may well differ, but then one of them is 0.
    never_repeats = distinct == rows > (_FEW_ROWS if has_zero else 2)
    return bool(never_repeats or first == column_names([""])[0] or KEY_NAME.fullmatch(first))


def _is_held(cell: str) -> str:
    """NULL for what is neither a flag nor a count."""
    return (
        f"(CASE WHEN {cell} IS NULL OR {is_among(cell, _ABSENT)} THEN false "
        f"WHEN {is_among(cell, _PRESENT)} OR try_cast({cell} AS DOUBLE) > 0 THEN true END)"
    )

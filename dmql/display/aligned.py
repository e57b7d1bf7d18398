"""Tables for people to read: aligned text, rules and Markdown."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat, zip_longest
from typing import Any

import pyarrow as pa

from dmql.display.cells import Column, cells_of, item_text
from dmql.display.dendrogram import dendrogram_lines, is_dendrogram
from dmql.display.escape import markdown_cell, one_line
from dmql.display.summaries import as_rules, crosstab
from dmql.display.trees import conditions_of, rule_lines, tree_lines

_RESHAPED = {"crosstab": crosstab, "rules": as_rules}
_GAP = "  "
_LEAVES_SHOWN = 200
_PLAN_SCHEMAS = (["step", "engine", "detail"], ["explain_key", "explain_value"])
_PLAIN_FLOATS = (1e-4, 1e15)


@dataclass(slots=True)
class _Shown:
    """A column as text, with its heading in the first cell."""

    cells: list[str]
    right_aligned: bool = False

    def pad(self, least: int = 0) -> int:
        """Bring all cells to one width, and return it."""
        justify = str.rjust if self.right_aligned else str.ljust
        if all(map(str.isascii, self.cells)):
            widest = max(least, max(map(len, self.cells), default=0))
            self.cells = list(map(justify, self.cells, repeat(widest)))
            return widest
        widths = list(map(_width, self.cells))
        widest = max(least, max(widths))
        self.cells = [
            justify(cell, len(cell) + widest - width)
            for cell, width in zip(self.cells, widths, strict=True)
        ]
        return widest


def text_table(table: pa.Table, display: str | None, max_rows: int | None) -> Iterator[str]:
    """An aligned table. Past `max_rows` it shows the head and the tail, and says so."""
    if table.column_names in _PLAN_SCHEMAS:
        yield from _lines(_plan_columns(table))
        return
    if display == "tree" and is_dendrogram(table):
        yield from dendrogram_lines(table)
        return
    if display in _RESHAPED:
        table = _RESHAPED[display](table)
    total = table.num_rows
    footer = f"{total:,} row{'' if total == 1 else 's'}"
    if display in ("tree", "rules") and (paths := conditions_of(table)):
        most = max(max_rows, _LEAVES_SHOWN) if max_rows else total
        yield from _lines(_path_columns(table[:most], paths[:most], display))
        yield f"({footer}{f'; the first {most} are shown' * (total > most)})\n"
        return
    end = max_rows // 2 if max_rows and total > max_rows else 0
    if end:
        table = pa.concat_tables([table.slice(0, end), table.slice(total - end)])
        footer += f"; the first and last {end} are shown"
    columns = _columns(table, one_line)
    if display == "rules":
        _join_rule_sides(table, columns)
    if end:
        for column in columns:
            column.cells.insert(1 + end, "…")
    yield from _lines(columns)
    yield f"({footer})\n"


def markdown(table: pa.Table) -> Iterator[str]:
    columns = _columns(table, markdown_cell)
    for column in columns:
        dashes = "-" * (column.pad(least=3) - 1)
        column.cells.insert(1, dashes + (":" if column.right_aligned else "-"))
    for row in zip(*(column.cells for column in columns), strict=True):
        yield f"| {' | '.join(row)} |\n"


def _lines(columns: list[_Shown]) -> Iterator[str]:
    for column in columns:
        underline = "─" * column.pad()
        column.cells.insert(1, underline)
    for row in zip(*(column.cells for column in columns), strict=True):
        yield _GAP.join(row).rstrip(" ") + "\n"


def _columns(table: pa.Table, escape: Callable[[str], str]) -> list[_Shown]:
    with cells_of(table) as cells:
        values: list[list[Any]] = [[] for _ in cells.columns]
        for batch in cells.batches(map(_readable, cells.columns)):
            for gathered, array in zip(values, batch.columns, strict=True):
                gathered += array.to_pylist()
    shown = []
    for column, gathered in zip(cells.columns, values, strict=True):
        texts = _rounded(gathered) if column.is_float else gathered
        shown.append(
            _Shown(
                [escape(column.name), *(texts if column.is_number else map(escape, texts))],
                right_aligned=column.is_number,
            )
        )
    return shown


def _readable(column: Column) -> str:
    """SQL for a column's text; floats stay numbers, to be rounded together."""
    if column.is_float:
        return f"{column.sql}::VARCHAR::DOUBLE" if column.type.id == "float" else column.sql
    if column.type.id == "list":
        return item_text(column.sql, column.type)
    return f"coalesce({column.sql}::VARCHAR, 'NULL')"


def _rounded(numbers: list[float | None]) -> list[str]:
    """The numbers with the same count of decimals: up to four, or six if some are small."""
    low, high = _PLAIN_FLOATS
    plain = [size for size in map(abs, filter(None, numbers)) if low <= size < high]
    most = max(4, 2 - math.floor(math.log10(min(plain, default=1))))
    enough = (
        places
        for places in range(1, most)
        if all(round(size, places) == round(size, most) for size in plain)
    )
    fixed = f".{next(enough, most)}f"
    return [
        "NULL"
        if number is None
        else format(number, fixed if not number or low <= abs(number) < high else ".3g")
        for number in numbers
    ]


def _join_rule_sides(table: pa.Table, columns: list[_Shown]) -> None:
    """Replace the two item lists of each rule with `a, b => c`, the arrows under one another."""
    places = [table.schema.get_field_index(name) for name in ("antecedent", "consequent")]
    if -1 in places or not all(_is_list(table.field(place).type) for place in places):
        return
    antecedents, consequents = (
        [cell if cell == "NULL" else cell[1:-1] for cell in columns[place].cells[1:]]
        for place in places
    )
    left = _Shown(antecedents)
    left.pad()
    rules = (f"{body} => {head}" for body, head in zip(left.cells, consequents, strict=True))
    columns[places[0]] = _Shown(["rule", *rules])
    del columns[places[1]]


def _path_columns(table: pa.Table, paths: list[list[str]], display: str) -> list[_Shown]:
    """The columns before the conditions are partitions, and become the first conditions."""
    place = table.schema.get_field_index("conditions")
    table = table.remove_column(place)
    columns = _columns(table, one_line)
    paths = [
        [*(f"{own.cells[0]} = {own.cells[row]}" for own in columns[:place]), *map(one_line, path)]
        for row, path in enumerate(paths, 1)
    ]
    if display == "tree":
        lines = tree_lines(paths)
    else:
        lines = rule_lines(paths, columns.pop(table.schema.get_field_index("prediction")).cells[1:])
    for column in columns[place:]:
        column.cells[1:] = ["" if row is None else column.cells[1 + row] for _, row in lines]
    return [_Shown([display.removesuffix("s"), *(text for text, _ in lines)]), *columns[place:]]


def _is_list(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type))


def _plan_columns(table: pa.Table) -> list[_Shown]:
    """A plan's columns, with a row for each line of its text."""
    if "explain_value" in table.column_names:
        table = table.select(["explain_value"]).rename_columns(["plan"])
    columns = [_Shown([name]) for name in table.column_names]
    for row in table.to_pylist():
        texts = (str(value).expandtabs(4).strip("\n").split("\n") for value in row.values())
        for line in zip_longest(*texts, fillvalue=""):
            for column, cell in zip(columns, line, strict=True):
                column.cells.append(one_line(cell))
    return columns


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # its tables take a while to load, and most results are ASCII

    return int(wcswidth(text))

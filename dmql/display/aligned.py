"""Tables for people to read: aligned text, rules and Markdown."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat, zip_longest
from typing import Any

import pyarrow as pa

from dmql.display.cells import Column, cells_of, item_text, steps_text
from dmql.display.dendrogram import dendrogram_lines, is_dendrogram
from dmql.display.escape import markdown_cell, one_line
from dmql.display.summaries import as_rules, crosstab
from dmql.display.trees import conditions_of, rule_lines, tree_lines
from dmql.wording import counted

_RESHAPED = {"crosstab": crosstab, "rules": as_rules}
GAP = "  "
_PATH_WIDTH = 72
_PLAN_SCHEMAS = (["step", "engine", "detail"], ["explain_key", "explain_value"])
_PLAIN_FLOATS = (1e-4, 1e15)
_COUNT = re.compile(r"^(\d+)\.0+$")


@dataclass(slots=True)
class Shown:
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
        widths = list(map(width_of, self.cells))
        widest = max(least, max(widths))
        self.cells = [
            justify(cell, len(cell) + widest - width)
            for cell, width in zip(self.cells, widths, strict=True)
        ]
        return widest


def text_table(table: pa.Table, display: str | None) -> Iterator[str]:
    """An aligned table with every row in full, for a pipe or a file."""
    if is_plan(table):
        yield from _lines(plan_columns(table))
        return
    if display == "tree" and is_dendrogram(table):
        yield from dendrogram_lines(table)
        return
    table = reshaped(table, display)
    if display in ("tree", "rules") and (paths := conditions_of(table)):
        columns = path_columns(table, paths, display)
    else:
        columns = shown_columns(table, one_line)
        if display == "rules":
            _join_rule_sides(table, columns)
    yield from _lines(columns)
    yield f"({row_count(table)})\n"


def row_count(table: pa.Table) -> str:
    return counted(len(table), "row")


def is_plan(table: pa.Table) -> bool:
    return table.column_names in _PLAN_SCHEMAS


def reshaped(table: pa.Table, display: str | None) -> pa.Table:
    return _RESHAPED[display](table) if display in _RESHAPED else table


def markdown(table: pa.Table) -> Iterator[str]:
    columns = shown_columns(table, markdown_cell)
    for column in columns:
        dashes = "-" * (column.pad(least=3) - 1)
        column.cells.insert(1, dashes + (":" if column.right_aligned else "-"))
    for row in zip(*(column.cells for column in columns), strict=True):
        yield f"| {' | '.join(row)} |\n"


def _lines(columns: list[Shown]) -> Iterator[str]:
    for column in columns:
        underline = "─" * column.pad()
        column.cells.insert(1, underline)
    for row in zip(*(column.cells for column in columns), strict=True):
        yield GAP.join(row).rstrip(" ") + "\n"


def shown_columns(
    table: pa.Table, escape: Callable[[str], str], *, is_polished: bool = False
) -> list[Shown]:
    """`is_polished` writes sequences with arrows, and the counts among metrics as whole numbers."""
    has_counts = is_polished and "metric" in table.column_names
    with cells_of(table) as cells:
        values: list[list[Any]] = [[] for _ in cells.columns]
        for batch in cells.batches(_readable(own, is_polished) for own in cells.columns):
            for gathered, array in zip(values, batch.columns, strict=True):
                gathered += array.to_pylist()
    shown = []
    for column, gathered in zip(cells.columns, values, strict=True):
        texts = _rounded(gathered) if column.is_float else gathered
        if has_counts and column.is_float:
            texts = [_COUNT.sub(r"\1", text) for text in texts]
        shown.append(
            Shown(
                [escape(column.name), *(texts if column.is_number else map(escape, texts))],
                right_aligned=column.is_number,
            )
        )
    return shown


def _readable(column: Column, is_polished: bool) -> str:
    """SQL for a column's text; floats stay numbers, to be rounded together."""
    if column.is_float:
        return f"{column.sql}::VARCHAR::DOUBLE" if column.type.id == "float" else column.sql
    if column.type.id == "list":
        is_steps = is_polished and column.name == "sequence" and column.type.child.id == "list"
        return (steps_text if is_steps else item_text)(column.sql, column.type)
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


def rule_sides(table: pa.Table) -> list[int]:
    """The places of the antecedent and the consequent, if the rows are rules."""
    places = [table.schema.get_field_index(name) for name in ("antecedent", "consequent")]
    are_lists = -1 not in places and all(_is_list(table.field(place).type) for place in places)
    return places if are_lists else []


def unbracketed(lists: Shown) -> list[str]:
    return [cell if cell == "NULL" else cell[1:-1] for cell in lists.cells[1:]]


def _join_rule_sides(table: pa.Table, columns: list[Shown]) -> None:
    """Replace the two item lists of each rule with `a, b => c`, the arrows under one another."""
    if not (places := rule_sides(table)):
        return
    antecedents, consequents = (unbracketed(columns[place]) for place in places)
    left = Shown(antecedents)
    left.pad()
    rules = (f"{body} => {head}" for body, head in zip(left.cells, consequents, strict=True))
    columns[places[0]] = Shown(["rule", *rules])
    del columns[places[1]]


def path_columns(
    table: pa.Table, paths: list[list[str]], display: str, width: int = _PATH_WIDTH
) -> list[Shown]:
    """The columns before the conditions are partitions, and become the first conditions."""
    place = table.schema.get_field_index("conditions")
    table = table.remove_column(place)
    columns = shown_columns(table, one_line)
    paths = [
        [*(f"{own.cells[0]} = {own.cells[row]}" for own in columns[:place]), *map(one_line, path)]
        for row, path in enumerate(paths, 1)
    ]
    if display == "tree":
        lines = tree_lines(paths, width)
    else:
        heads = columns.pop(table.schema.get_field_index("prediction")).cells[1:]
        lines = rule_lines(paths, heads, width)
    for column in columns[place:]:
        column.cells[1:] = ["" if row is None else column.cells[1 + row] for _, row in lines]
    return [Shown([display.removesuffix("s"), *(text for text, _ in lines)]), *columns[place:]]


def _is_list(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type))


def plan_columns(table: pa.Table) -> list[Shown]:
    """A plan's columns, with a row for each line of its text."""
    if "explain_value" in table.column_names:
        table = table.select(["explain_value"]).rename_columns(["plan"])
    columns = [Shown([name]) for name in table.column_names]
    for row in table.to_pylist():
        texts = (str(value).expandtabs(4).strip("\n").split("\n") for value in row.values())
        for line in zip_longest(*texts, fillvalue=""):
            for column, cell in zip(columns, line, strict=True):
                column.cells.append(one_line(cell))
    return columns


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # its tables take a while to load, and most results are ASCII

    return int(wcswidth(text))

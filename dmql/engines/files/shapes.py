"""A rough look at cells, which is enough to tell names and remarks from data."""

import re

from dmql.engines.files.grid import Row
from dmql.engines.files.spellings import MARKERS

YEAR = re.compile(r"(19|20)\d\d")
TOTAL_WORDS = "(grand |overall )?totals?|sum|totaal|totale|summe|gesamt(summe)?|итого|合[计計]|总计"
TOTAL = re.compile(rf"({TOTAL_WORDS})\W*", re.IGNORECASE)

_DIGITS = re.compile(r"\d+")
_SHAPES = re.compile(
    r"(?P<time>\d{1,4}([-./])\d\d?\2\d{1,4}([ T].*)?|\d\d?:\d\d:\d\d)"
    r"|(?P<number>[-+−($€£¥₹\s]*([\d.,'\s]*\d(e[-+]?\d+)?|inf|nan)[-)%$€£\s]*)"
    r"|(?P<flag>true|false)",
    re.IGNORECASE,
)


def shape(cell: str) -> str | None:
    if not cell or cell in MARKERS:
        return None
    found = _SHAPES.fullmatch(cell)
    return found.lastgroup if found else "text"


def column_shapes(rows: list[Row]) -> dict[int, str]:
    """Of each column that holds only numbers, only times or only flags."""
    table = [row for row in rows if len(row.filled) > 1] or rows
    shapes = {}
    for index in range(max((len(row.cells) for row in table), default=0)):
        found = filter(None, (shape(row.cell(index)) for row in table))
        if (first := next(found, "text")) != "text" and all(other == first for other in found):
            shapes[index] = first
    return shapes


def names_numbers(top: Row, below: list[Row]) -> bool:
    """Whether the row has text above all the numbers and dates, as only a header has."""
    shapes = {shape(top.cell(index)) for index in column_shapes(below) if index or top.cell(0)}
    return shapes == {"text"}


def is_series(cells: list[str]) -> bool:
    """Whether they differ only in their digits, as T1, T2 and T10 do."""
    forms = {_DIGITS.sub("0", cell) for cell in cells}
    return len(forms) == 1 < len(set(cells))

"""Tells whether a table's first row holds the names of its columns."""

import re
from itertools import pairwise

from dmql.engines.files.file import File, excerpt
from dmql.engines.files.grid import Row
from dmql.engines.files.shapes import column_shapes, shape

_YEAR = re.compile(r"(19|20)\d\d")
_PADDED = re.compile(r"0\d+")
_ENOUGH_ROWS = 10


def is_header(top: Row, below: list[Row]) -> bool:
    """It is, unless it has numbers and dates wherever the rows under it do."""
    if not below:
        return set(map(shape, top.filled)) <= {"text", None}
    shapes = column_shapes(below)
    if tops := {index: shape(top.cell(index)) for index in shapes if shape(top.cell(index))}:
        unlike = [index for index in tops if tops[index] != shapes[index]]
        is_unlike = unlike == [*tops] or not all(_is_code(top, below, n) for n in unlike)
        return is_unlike or _are_years(top, below) or _are_positions(top, below)
    # Among text alone, a value comes again in its column, and a name does not.
    repeats = _repeats(top, below)
    return len(below) < _ENOUGH_ROWS or 2 * sum(repeats.values()) <= len(repeats)


def _is_code(top: Row, below: list[Row], index: int) -> bool:
    """As A1 is, above 007."""
    has_digit = any(map(str.isdigit, top.cell(index)))
    return has_digit and any(_PADDED.fullmatch(row.cell(index)) for row in below)


def _repeats(top: Row, below: list[Row]) -> dict[int, bool]:
    """Of each column that has several values, whether its first cell is among them."""
    others = [row for row in below if row.cells != top.cells]
    columns = ({row.cell(index) for row in others} - {""} for index in range(len(top.cells)))
    return {index: top.cells[index] in own for index, own in enumerate(columns) if len(own) > 1}


def _are_years(top: Row, below: list[Row]) -> bool:
    """As in `country, 2023, 2024`. Two that are further apart could be prices."""
    years = [cell for cell in top.cells if shape(cell) == "number"]
    if not all(map(_YEAR.fullmatch, years)):
        return False
    steps = [int(later) - int(earlier) for earlier, later in pairwise(years)]
    are_in_order = steps in ([1], [-1]) or (len(steps) > 1 and (min(steps) > 0 or max(steps) < 0))
    return are_in_order and not all(map(_YEAR.fullmatch, below[0].cells[-len(years) :]))


def _are_positions(top: Row, below: list[Row]) -> bool:
    """As in `shop, 1, 2, 3` above fractions, or the `, 0, 1` that pandas writes."""
    numbered = [index for index, cell in enumerate(top.cells) if shape(cell) == "number"]
    cells = [top.cells[index] for index in numbered]
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    if any(int(later) - int(earlier) != 1 for earlier, later in pairwise(cells)):
        return False
    if top.cells[:2] == ["", "0"] and all(row.cells[0] for row in below):
        return True
    return len(cells) > 2 and not any(row.cell(n).isdecimal() for row in below for n in numbered)


def note_doubts(file: File, top: Row, below: list[Row]) -> None:
    """Of a row that was taken for the header."""
    if not column_shapes(below):
        for index, is_repeated in _repeats(top, below).items():
            if is_repeated:
                remark = f"the first row is a header, although {excerpt(top.cells[index])} recurs"
                file.note(remark, "header = false")
                break
    # A row of units cannot be told from a row of data that has words for its numbers.
    if len(below) < 3 or set(map(shape, below[0].cells)) - {None, "text"}:
        return
    if any(shape(below[0].cell(index)) for index in column_shapes(below[1:])):
        remark = f"line {below[0].line} may be part of the header, but was read as data"
        file.note(remark, "header = 2")

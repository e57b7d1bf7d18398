"""Tells whether a table's first row holds the names of its columns."""

import re
from itertools import pairwise

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import Row
from dmql.engines.files.headings import is_sure_name, is_usual_name
from dmql.engines.files.shapes import YEAR, column_shapes, is_series, shape

_PADDED = re.compile(r"0\d+")
_ENOUGH_ROWS = 10


def has_header(file: File, top: Row, below: list[Row]) -> bool:
    """Raises an error where the signs point both ways."""
    verdict = is_header(top, below)
    if verdict is None:
        recurring = excerpt(top.cells[min(_recurring(top, below))])
        raise file.error_at(
            top.line,
            f"may be a header or data, since {recurring} is also a value below it",
            f"If it is data, {advice('header = false')} If not, write header = true. "
            "For a list of items on each line, use IMPORT BASKETS.",
        )
    if not verdict and not file.choices.names:
        remark = "it has no header, so its columns are column0, column1 and so on"
        file.note(remark, "names = (...) or header = true")
    is_guess = 0 < len(below) < _ENOUGH_ROWS and not any(map(is_sure_name, top.cells))
    is_guess = is_guess or bool(_recurring(top, [row for row in below if row.cells != top.cells]))
    if verdict and is_guess and {shape(cell) for row in below for cell in row.filled} == {"text"}:
        file.note(f"the first row is a header: {excerpt(top.text)}", "header = false")
    return verdict


def is_header(top: Row, below: list[Row]) -> bool | None:
    """It is, unless it has numbers and dates wherever the rows under it do. None is a doubt."""
    if not below:
        return set(map(shape, top.filled)) <= {"text", None}
    shapes = column_shapes(below)
    if tops := {index: shape(top.cell(index)) for index in shapes if shape(top.cell(index))}:
        unlike = [index for index in tops if tops[index] != shapes[index]]
        is_unlike = unlike == [*tops] or not all(_is_code(top, below, n) for n in unlike)
        return is_unlike or _are_years(top, below) or _are_positions(top, below)
    return _is_header_of_text(top, below)


def _is_header_of_text(top: Row, below: list[Row]) -> bool | None:
    """Among text alone, a value comes again or is one of a series, and a name does neither."""
    # Files that were joined repeat their header, so a row that equals the first proves nothing.
    others = [row for row in below if row.cells != top.cells or len(top.cells) == 1]
    columns = [{row.cell(index) for row in others} for index in range(len(top.cells))]
    # A survey may write a column's own name as its tick.
    ticked = {index for index, own in enumerate(columns) if own == {top.cells[index], ""}}
    recurring = _recurring(top, others) - ticked
    varied = [index for index, own in enumerate(columns) if len(own - {""}) > 1]
    in_place = [index for index in varied if top.cells[index] in columns[index] - {""}]
    if len(below) >= _ENOUGH_ROWS and 2 * len(in_place) > len(varied):
        return False
    is_matrix = len(top.cells) > 2 and top.cells[1:] == [row.cells[0] for row in below]
    names = (cell for index, cell in enumerate(top.cells) if index not in recurring)
    if is_matrix or ticked or any(map(is_sure_name if recurring else is_usual_name, names)):
        return True
    if any(map(_starts_series, top.cells, columns)) or 2 * len(recurring) > len(top.filled):
        return False
    if len(below) < _ENOUGH_ROWS:
        return None if recurring or len(others) < len(below) else True
    # A glossary may list its own heading, among values that never repeat.
    is_glossary = all(len(columns[index]) == len(others) for index in recurring)
    return True if is_glossary or 3 * len(recurring) < len(top.filled) else None


def _starts_series(cell: str, below: set[str]) -> bool:
    """T1 does above T2 and T10. A1 above A11 and A12 names them."""
    values = below - {""}
    return is_series([cell, *values]) and not all(value.startswith(cell) for value in values)


def _recurring(top: Row, below: list[Row]) -> set[int]:
    """In its own column, or in one with values in common, as baskets and edges have."""
    columns = [{row.cell(index) for row in below} - {""} for index in range(len(top.cells))]
    holders = {cell: own | {top.cells[n]} for n, own in enumerate(columns) for cell in own}
    return {
        index
        for index, (cell, own) in enumerate(zip(top.cells, columns, strict=True))
        if cell in own or own & holders.get(cell, set())
    }


def _is_code(top: Row, below: list[Row], index: int) -> bool:
    """As A1 is, above 007."""
    has_digit = any(map(str.isdigit, top.cell(index)))
    return has_digit and any(_PADDED.fullmatch(row.cell(index)) for row in below)


def _are_years(top: Row, below: list[Row]) -> bool:
    """As in `country, 2023, 2024`. Two that are further apart could be prices."""
    years = [cell for cell in top.cells if shape(cell) == "number"]
    if not all(map(YEAR.fullmatch, years)):
        return False
    steps = [int(later) - int(earlier) for earlier, later in pairwise(years)]
    are_in_order = steps in ([1], [-1]) or (len(steps) > 1 and (min(steps) > 0 or max(steps) < 0))
    return are_in_order and not all(map(YEAR.fullmatch, below[0].cells[-len(years) :]))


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

"""Finds the table in a grid: the titles above it, its header, and the footer below it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import COMMENT_SIGNS, Body, Grid, Row
from dmql.engines.files.spellings import MARKERS

TOTAL = re.compile(
    r"((grand |overall )?totals?|sum|totaal|totale|summe|gesamt(summe)?|итого|合[计計]|总计)\W*",
    re.IGNORECASE,
)
_SHAPES = re.compile(
    r"(?P<time>\d{1,4}([-./])\d\d?\2\d{1,4}([ T].*)?|\d\d?:\d\d:\d\d)"
    r"|(?P<number>(?!0\d)[-+−]?([\d.,'\s]*\d(e[-+]?\d+)?|inf|nan))|(?P<flag>true|false)",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(19|20)\d\d")
_PHRASE = re.compile(r"[\s:#`]")
_ENOUGH_ROWS = 10


@dataclass(frozen=True)
class Layout:
    headings: list[str]
    """Empty where the file gives a column no name."""
    body: Body
    sample: list[Row]
    """The body's first rows."""


def find_layout(file: File, grid: Grid) -> Layout:
    if not grid.head:
        raise file.empty()
    rows = grid.head[_titles(file, grid.head) if file.choices.skip is None else 0 :]
    header = file.choices.header
    if header is None:
        header = int(_is_header(rows[0], rows[1:]))
        if not header and not file.choices.names:
            remark = "it has no header, so its columns are column0, column1 and so on"
            file.note(remark, "names = (...) or header = true")
    width = max(
        len(row.cells) for row in (rows if file.choices.ragged and not header else rows[:1])
    )
    headings = rows[0].cells if header else [""] * width
    least_width = max(index + 1 for index, cell in enumerate(rows[0].cells) if cell)
    sample = rows[header:]
    footer = file.choices.footer
    if footer is None:
        footer = _footer(file, grid.tail, sample, least_width)
    if grid.tail[-1:] == grid.head[-1:]:
        sample = sample[: max(0, len(sample) - footer)]
    if file.choices.header is None and header:
        _note_units(file, sample)
    line = sample[0].line if sample else rows[-1].line + 1
    return Layout(headings, Body(line, footer, width, least_width), sample)


def _is_header(top: Row, below: list[Row]) -> bool:
    """It is, unless it has numbers and dates wherever the rows under it do."""
    if not below:
        return set(map(_shape, top.filled)) <= {"text", None}
    shapes = _shapes(below)
    if tops := {index: _shape(top.cell(index)) for index in shapes if _shape(top.cell(index))}:
        return any(tops[index] != shapes[index] for index in tops) or _are_years(top, below[0])
    # Among text alone, a value comes again in its column, and a name does not.
    others = [row for row in below if row.cells != top.cells]
    return len(others) < _ENOUGH_ROWS or not all(
        any(row.cell(index) == cell for row in others)
        for index, cell in enumerate(top.cells)
        if cell
    )


def _shape(cell: str) -> str | None:
    if not cell or cell in MARKERS:
        return None
    found = _SHAPES.fullmatch(cell)
    return found.lastgroup if found else "text"


def _shapes(rows: list[Row]) -> dict[int, str]:
    """Of each column that holds only numbers, only times or only flags."""
    table = [row for row in rows if len(row.filled) > 1] or rows
    shapes = {}
    for index in range(max((len(row.cells) for row in table), default=0)):
        found = filter(None, (_shape(row.cell(index)) for row in table))
        if (first := next(found, "text")) != "text" and all(other == first for other in found):
            shapes[index] = first
    return shapes


def _are_years(top: Row, second: Row) -> bool:
    """As in `country, 2023, 2024`."""
    years = [cell for cell in top.cells if _shape(cell) == "number"]
    return (
        len(years) > 1
        and all(map(_YEAR.fullmatch, years))
        and all(earlier < later for earlier, later in pairwise(years))
        and not all(map(_YEAR.fullmatch, second.cells[-len(years) :]))
    )


def _names_numbers(top: Row, below: list[Row]) -> bool:
    """Whether the row has text above all the numbers and dates, as only a header has."""
    shapes = {_shape(top.cell(index)) for index in _shapes(below) if index or top.cell(0)}
    return shapes == {"text"}


def _titles(file: File, head: list[Row]) -> int:
    """How many rows stand above the table."""
    rows = [row for row in head if not row.filled[0].startswith(COMMENT_SIGNS)] or head
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda own: (widths[own], own))
    columns = len({index for row in rows for index, cell in enumerate(row.cells) if cell})
    count = 0
    while count + 1 < len(head) and (more := _title_block(head[count:], width, columns)):
        count += more
    if not count:
        return 0
    last, top = head[count - 1], head[count]
    is_plain = top.follows_gap or (len(last.filled) == 1 and _PHRASE.search(last.text))
    if not (
        is_plain or last.text.startswith(COMMENT_SIGNS) or _names_numbers(top, head[count + 1 :])
    ):
        raise file.error_at(
            last.line,
            f"may be a title or the names of the columns: {excerpt(last.text)}",
            f"If it is a title, {advice(f'skip = {top.line - 1}')} If not, write skip = 0. "
            "For a list of items on each line, use IMPORT BASKETS.",
        )
    _note_left_out(file, head[:count], "above the table", "skip = a number of lines")
    return count


def _title_block(rows: list[Row], width: int, columns: int) -> int:
    """How many of these rows, from the first, are one title, comment or block of details."""
    first = rows[0]
    if first.filled[0].startswith(COMMENT_SIGNS) and len(first.cells) != width:
        return 1
    if columns == 1 or _shape(first.filled[0]) != "text":
        return 0
    if len(first.filled) == 1 and (first.cells[0] or columns > 2):
        return 1
    # Details such as `Exported, 2024-05-01`, or the names of groups of columns.
    for index, top in enumerate(rows[1:_ENOUGH_ROWS], 1):
        widest = max(len(row.filled) for row in rows[:index])
        if top.follows_gap and len(top.filled) > widest:
            is_apart = len(top.cells) == width and all(len(r.cells) < width for r in rows[:index])
            if is_apart or _is_full_header(top, rows[index + 1 :]):
                return index
        if len(top.filled) > widest + 1 and _is_full_header(top, rows[index + 1 :]):
            return index
    return 0


def _is_full_header(top: Row, below: list[Row]) -> bool:
    return set(map(_shape, top.filled)) == {"text"} and _names_numbers(top, below)


def _footer(file: File, tail: list[Row], sample: list[Row], least_width: int) -> int:
    """How many rows stand below the table."""
    if least_width == 1 or file.choices.ragged:
        return 0
    starts_with_numbers = 0 in _shapes(sample + tail)
    most = min(len(tail), len(sample)) - 1
    count = 0
    for place, row in enumerate(reversed(tail[-most:] if most > 0 else []), 1):
        is_short, is_lone = len(row.cells) < least_width, len(row.filled) == 1
        if _shape(row.filled[0]) != "text" or not (is_short or (is_lone and row.cells[0])):
            break
        is_phrase = bool(_PHRASE.search(row.text) or TOTAL.fullmatch(row.text))
        # Any one of these can be true of a row of data.
        signs = is_short + (is_lone and is_phrase) + starts_with_numbers + row.follows_gap
        if signs >= 2 and (is_short or is_phrase) and (row.follows_gap or place == count + 1):
            count = place
    if count:
        _note_left_out(file, tail[-count:], "below the table", "footer = 0")
    return count


def _note_units(file: File, sample: list[Row]) -> None:
    """A row of units cannot be told from a row of data that has words for its numbers."""
    if len(sample) < 3 or set(map(_shape, sample[0].cells)) - {None, "text"}:
        return
    if any(_shape(sample[0].cell(index)) for index in _shapes(sample[1:])):
        remark = f"line {sample[0].line} may be part of the header, but was read as data"
        file.note(remark, "header = 2")


def _note_left_out(file: File, rows: list[Row], where: str, setting: str) -> None:
    shown = ", ".join(excerpt(row.text) for row in rows[:3]) + ", ..." * bool(rows[3:])
    subject = "the row" if len(rows) == 1 else f"{len(rows)} rows"
    file.note(f"{subject} {where} {'were' if rows[1:] else 'was'} left out: {shown}", setting)

"""Finds the table in a grid: the titles above it, its header, and the footer below it."""

import re
from collections import Counter
from dataclasses import dataclass

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import COMMENT_SIGNS, Body, Grid, Row
from dmql.engines.files.header import has_header, is_header
from dmql.engines.files.shapes import TOTAL, column_shapes, names_numbers, shape
from dmql.engines.files.subheader import further_rows, headings_of, needs_groups

_PHRASE = re.compile(r"[\s:#`]")
_REMARK = re.compile(
    r"^[#`(*©]|:|^(sources?|notes?|generated|printed|exported|created|page|end of)\b"
    r"|^\d+ (rows?|records?)\b",
    re.IGNORECASE,
)
_MOST_DETAILS = 10
_WORDS_OF_A_NAME = 3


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
        header = _header_rows(file, rows)
    if header:
        headings = headings_of(rows[:header])
    else:
        headings = [""] * max(len(row.cells) for row in (rows if file.choices.ragged else rows[:1]))
    first = headings if header else rows[0].cells
    width, least_width = len(headings), max(index + 1 for index, cell in enumerate(first) if cell)
    sample = rows[header:]
    footer = file.choices.footer
    if footer is None:
        footer = _footer(file, grid.tail, sample, least_width)
    if grid.tail[-1:] == grid.head[-1:]:
        sample = sample[: max(0, len(sample) - footer)]
    line = sample[0].line if sample else rows[-1].line + 1
    return Layout(headings, Body(line, footer, width, least_width), sample)


def _header_rows(file: File, rows: list[Row]) -> int:
    top, *below = rows
    if more := further_rows(file, top, below):
        lines = ", ".join(excerpt(row.text) for row in below[:more])
        file.note(f"the header goes on with {lines}", "header = 1")
        return 1 + more
    return int(has_header(file, top, below))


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
    below = head[count + 1 :]
    # A row as wide as the table may have lost all cells but one, unless a header follows it.
    is_apart = len(last.cells) < len(top.cells) or (len(top.filled) > 2 and is_header(top, below))
    is_phrase = len(last.filled) == 1 and _PHRASE.search(last.text)
    is_value = any(last.text in row.cells for row in head[count:])
    is_plain = top.follows_gap or (is_phrase and is_apart and not is_value)
    if not (is_plain or last.text.startswith(COMMENT_SIGNS) or names_numbers(top, below)):
        raise file.error_at(
            last.line,
            f"may be a title or part of the table: {excerpt(last.text)}",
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
    if columns == 1:
        return 0
    if shape(first.filled[0]) != "text":  # Such as the day of the report.
        is_alone = len(first.filled) == 1 and rows[1].follows_gap
        return int(is_alone and _is_full_header(rows[1], rows[2:]))
    if len(first.filled) == 1 and (first.cells[0] or columns > 2):
        return 1
    # Details such as `Exported, 2024-05-01`, or the names of groups of columns.
    for index, top in enumerate(rows[1:_MOST_DETAILS], 1):
        widest = max(len(row.filled) for row in rows[:index])
        if top.follows_gap and len(top.filled) > widest:
            is_apart = len(top.cells) == width and all(len(r.cells) < width for r in rows[:index])
            if is_apart or _is_full_header(top, rows[index + 1 :]):
                return index
        if len(top.filled) > widest + 1 and _is_full_header(top, rows[index + 1 :]):
            return index - needs_groups(rows[index - 1], top)
    return 0


def _is_full_header(top: Row, below: list[Row]) -> bool:
    return set(map(shape, top.filled)) == {"text"} and names_numbers(top, below)


def _footer(file: File, tail: list[Row], sample: list[Row], least_width: int) -> int:
    """How many rows stand below the table."""
    if least_width == 1 or file.choices.ragged:
        return 0
    body = sample + tail[::-1][: len(sample)]  # In a short file, the tail has the header too.
    data = [row for row in body if not TOTAL.fullmatch(row.filled[0])]
    starts_with_numbers = 0 in column_shapes(data)
    most = min(len(tail), len(sample)) - 1
    full = (row for row in sample if len(row.cells) >= least_width and row.filled[1:])
    firsts = [row.cells[0] for row in full if not TOTAL.fullmatch(row.cells[0])]
    count = 0
    for place, row in enumerate(reversed(tail[-most:] if most > 0 else []), 1):
        is_short, is_lone = len(row.cells) < least_width, len(row.filled) == 1
        if shape(row.filled[0]) != "text" or not (is_short or (is_lone and row.cells[0])):
            break
        is_phrase = bool(_PHRASE.search(row.text) or TOTAL.fullmatch(row.text))
        # Any one of these can be true of a row of data.
        signs = is_short + (is_lone and is_phrase) + starts_with_numbers + row.follows_gap
        is_apart = starts_with_numbers and (is_short or row.follows_gap)
        is_foreign = is_apart or _is_remark(row.filled[0], firsts)
        is_footer = is_foreign and signs >= 2 and (is_short or is_phrase)
        if is_footer and (row.follows_gap or place == count + 1):
            count = place
    if count:
        _note_left_out(file, tail[-count:], "below the table", "footer = 0")
    elif most > 0 and tail[-1].follows_gap and tail[-1].filled == tail[-1].cells[:1]:
        file.note(f"the last row was read as data: {excerpt(tail[-1].text)}", "footer = 1")
    return count


def _is_remark(text: str, values: list[str]) -> bool:
    """Whether its wording or its length sets the text apart from a column's values."""
    if TOTAL.fullmatch(text) or (_REMARK.search(text) and not any(map(_REMARK.search, values))):
        return True
    longest = max((len(value.split()) for value in values), default=0)
    return len(text.split()) > max(2 * longest, _WORDS_OF_A_NAME)


def _note_left_out(file: File, rows: list[Row], where: str, setting: str) -> None:
    shown = ", ".join(excerpt(row.text) for row in rows[:3]) + ", ..." * bool(rows[3:])
    subject = "the row" if len(rows) == 1 else f"{len(rows)} rows"
    file.note(f"{subject} {where} {'were' if rows[1:] else 'was'} left out: {shown}", setting)

"""Headers of several rows: units under the names, or the names of groups above them."""

import re
from itertools import takewhile

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import Row
from dmql.engines.files.headings import is_usual_name
from dmql.engines.files.shapes import YEAR, column_shapes, shape

_MOST_FURTHER_ROWS = 2
_UNIT = re.compile(
    r"[(\[].*[)\]]|(in )?([%‰#$€£¥₹]|°\w?|[kcmµμn]?[gmls][23²³]?|[kmg]?(wh?|hz|pa|b)|[thv]"
    r"|eur|usd|gbp|chf|jpy|pcs|units|lbs?|oz|ft|mi|min|sec|days|years|ppm|ppb|percent|thousands"
    r"|millions|int(eger)?|float|double|numeric|number|date(time)?)(/\w+)?",
    re.IGNORECASE,
)
_STAND_IN = re.compile(
    r".*\d.*|none|nil|unknown|missing|absent|pending|tb[acd]|n\.?[ad]\.?|not .*|no .*|\W+|x",
    re.IGNORECASE,
)
"""What a row of data may have in place of a number."""


def further_rows(file: File, top: Row, below: list[Row]) -> int:
    """How many of the rows under a header's first belong to it."""
    wordy = list(takewhile(lambda row: _has_only_names(top, row, below), below))
    if not wordy or not _are_names(top.filled):
        return 0
    body = below[len(wordy) :]
    typed = column_shapes(body) if len(wordy) <= _MOST_FURTHER_ROWS else {}
    if not typed:
        return int(len(below) > 1 and _are_names_in_groups(top, below[0], below[1:]))
    count = 0
    for row in wordy:
        if not _continues(file, [top, *wordy[:count]], row, body, set(typed)):
            break
        count += 1
    return count


def headings_of(header: list[Row]) -> list[str]:
    """The first row that tells all columns apart, or else each name after its group's."""
    width = max(len(row.cells) for row in header)
    used = [index for index in range(width) if any(row.cell(index) for row in header)]
    for row in header:
        if len({row.cell(index) for index in used} - {""}) == len(used) or not header[1:]:
            return [row.cell(index) for index in range(width)]
    parts: dict[int, list[str]] = {index: [] for index in range(width)}
    for place, row in enumerate(header, 1):
        group = ""
        for index in used:
            is_spanned = any(lower.cell(index) for lower in header[place:])
            group = row.cell(index) or (group if is_spanned else "")
            parts[index].append(group)
    return [" ".join(dict.fromkeys(filter(None, own))) for own in parts.values()]


def needs_groups(above: Row, names: Row) -> bool:
    """Whether names repeat, and the row above spreads over them to tell them apart."""
    repeat = len(set(names.filled)) < len(names.filled)
    return repeat and any(above.cells[2:]) and _are_names(above.filled)


def _are_names(cells: list[str]) -> bool:
    return all(shape(cell) in ("text", None) or YEAR.fullmatch(cell) for cell in cells)


def _has_only_names(top: Row, row: Row, below: list[Row]) -> bool:
    """Years are names under groups, unless their columns go on with years."""
    values = [index for index, cell in enumerate(row.cells) if shape(cell) not in (None, "text")]
    return not values or (
        _has_groups(top, row)
        and all(YEAR.fullmatch(row.cells[index]) for index in values)
        and not all(YEAR.fullmatch(below[-1].cell(index)) for index in values)
    )


def _has_groups(top: Row, row: Row) -> bool:
    """Whether a name of the first row is repeated, or spans the empty cells after it."""
    return any(
        cell and top.cell(index) in ("", top.cell(index - 1)) and any(top.cells[:index])
        for index, cell in enumerate(row.cells[1:], 1)
    )


def _are_names_in_groups(top: Row, row: Row, below: list[Row]) -> bool:
    if not _has_groups(top, row) or any(set(row.filled) & set(own.cells) for own in below):
        return False
    return any(map(is_usual_name, row.filled))


def _continues(file: File, header: list[Row], row: Row, body: list[Row], typed: set[int]) -> bool:
    """Of a row of words between a header and columns of numbers or dates."""
    words = [row.cell(index) for index in typed if shape(row.cell(index))]
    if not words:  # pandas gives the name of its index a row of its own.
        is_index = row.filled == row.cells[:1] and not any(own.cells[0] for own in header)
        return is_index and len(header) > 1
    if all(map(_UNIT.fullmatch, words)):
        return True
    texts = {
        index: [own.cell(index) for own in body]
        for index in range(len(row.cells))
        if index not in typed
    }
    if any(row.cells[index] and row.cells[index] in own for index, own in texts.items()):
        return False
    # A name that stands for both rows leaves the lower cell empty, or is merged into it.
    is_unlabelled = bool(texts) and all(
        row.cells[index] in ("", header[0].cell(index)) for index in texts
    )
    is_unlabelled &= any(map(all, texts.values()))
    if _has_groups(header[0], row) and len(words) > 1:
        return True
    if all(map(_STAND_IN.fullmatch, words)):
        return False
    if is_unlabelled or len(body) < 2:
        return is_unlabelled
    raise file.error_at(
        row.line,
        f"may be part of the header or data, since it has {excerpt(words[0])} above a column of "
        "numbers or dates",
        f"If it is part of the header, {advice(f'header = {len(header) + 1}')} "
        f"If it is data, write header = {len(header)}.",
    )

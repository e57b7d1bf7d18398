"""Headers of several rows: units under the names, or the names of groups above them."""

import re
from collections.abc import Iterable
from itertools import takewhile

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import Row
from dmql.engines.files.headings import is_usual_name
from dmql.engines.files.shapes import YEAR, column_shapes, shape

_MOST_FURTHER_ROWS = 2
_UNIT = re.compile(
    r"(?i)(?!(?-i:[A-Z])$)[(\[]?(in )?([%‰#$€£¥₹]|°\w?|[kcmµμn]?[gmls][23²³]?|[hkmg]?(wh?|hz|pa|b)"
    r"|[thv]|eur|usd|gbp|chf|jpy|pcs|units?|lbs?|oz|ft|min?|sec|days|years|[pr]pm|percent|thousands"
    r"|millions|int(eger)?|float|double|numeric|number|text|string|date(time)?)(/\w+)?[)\]]?"
)
"""A lone capital is more often a size or a grade."""
_STAND_IN = re.compile(r"(?i)none|unknown|missing|absent|free|tb[acd]|n\.?[ad]\.?|not? .*|\W+|x")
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
    for count, row in enumerate(wordy):
        if not _continues(file, [top, *wordy[:count]], row, body, set(typed)):
            return count
    return len(wordy)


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
    if not (_has_groups(top, values) and all(YEAR.fullmatch(row.cells[n]) for n in values)):
        return not values
    later = [own.cell(n) for own in below if own is not row for n in values if own.cell(n)]
    return 2 * sum(1 for cell in later if YEAR.fullmatch(cell)) < len(later)


def _has_groups(top: Row, columns: Iterable[int]) -> bool:
    """Whether the name before one of these columns is repeated over it, or spans its empty cell."""
    return any(top.cell(n) in ("", top.cell(n - 1)) and any(top.cells[:n]) for n in columns)


def _are_names_in_groups(top: Row, row: Row, below: list[Row]) -> bool:
    is_grouped = _has_groups(top, (index for index, cell in enumerate(row.cells) if cell))
    are_usual = 2 * sum(map(is_usual_name, row.filled)) > len(row.filled)
    return is_grouped and are_usual and not any(set(row.filled) & set(own.cells) for own in below)


def _continues(file: File, header: list[Row], row: Row, body: list[Row], typed: set[int]) -> bool:
    """Of a row of words between a header and columns of numbers or dates."""
    words = {index: row.cell(index) for index in sorted(typed) if shape(row.cell(index))}
    if not words:  # pandas gives the name of its index a row of its own.
        is_index = row.filled == row.cells[:1] and not any(own.cells[0] for own in header)
        return is_index and len(header) > 1
    texts = {n: [own.cell(n) for own in body] for n in range(len(row.cells)) if n not in typed}
    if any(row.cells[index] and row.cells[index] in own for index, own in texts.items()):
        return False
    # A name that stands for both rows leaves the lower cell empty, or is merged into it.
    labels = [row.cells[n] for n in texts if row.cells[n] not in ("", header[0].cell(n))]
    has_label = not all(map(_UNIT.fullmatch, labels))
    if not has_label and all(map(_UNIT.fullmatch, words.values())):
        return True
    names = [*dict.fromkeys(word for word in words.values() if not _STAND_IN.fullmatch(word))]
    is_unlabelled = not has_label and any(map(all, texts.values()))
    is_grouped, repeats = _has_groups(header[0], words), len(set(words.values())) < len(words)
    is_heading = not has_label or repeats or all(map(is_usual_name, labels))
    if names[1:] and (is_unlabelled or (is_grouped and is_heading)):
        return True
    # One word beside a label is a value, as in `Basic, free` or `shirt, XL`.
    has_signs = is_grouped or names[2:] or not texts or any(map(_UNIT.fullmatch, names))
    if body[1:] and ((names[1:] and has_signs) or any(name.endswith("?") for name in names)):
        raise file.error_at(
            row.line,
            f"may be part of the header or data, since it has {excerpt(names[0])} above a column "
            "of numbers or dates",
            f"If it is part of the header, {advice(f'header = {len(header) + 1}')} "
            f"If it is data, write header = {len(header)}.",
        )
    if body[1:] and names:
        file.note(f"line {row.line} was read as data", f"header = {len(header) + 1}")
    return False

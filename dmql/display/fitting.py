"""Fits columns of text into a width: by narrowing the wide ones, and then by leaving some out."""

from collections.abc import Container, Iterable
from itertools import zip_longest
from typing import NamedTuple

from dmql.display.aligned import GAP, Shown, width_of

_NEVER_NARROWED = 26  # A timestamp stays whole.
_NARROWEST = 18
_TEXT_SHARE = 0.42


class Fit(NamedTuple):
    widths: dict[int, int]
    """By the place of each column that stays."""
    spare: int


def natural_width(column: Shown) -> int:
    return max(map(width_of, column.cells))


def total_width(widths: Iterable[int]) -> int:
    return sum(width + len(GAP) for width in widths) - len(GAP)


def fit(columns: list[Shown], room: int, *, main: Container[int], from_right: bool) -> Fit:
    """The `main` columns go last and get more room. Others go from the middle, or the right."""
    natural = list(map(natural_width, columns))
    if total_width(natural) <= room:
        return Fit(dict(enumerate(natural)), room - total_width(natural))
    wide = [
        place
        for place, column in enumerate(columns)
        if not column.right_aligned and natural[place] > _NEVER_NARROWED
    ]
    share = int(room * _TEXT_SHARE)
    widths = dict(enumerate(natural))
    for place in wide:
        widths[place] = min(natural[place], max(_NARROWEST, share * (place in main)))
    centre = len(columns) if from_right else len(columns) * 0.6
    for place in sorted(widths, key=lambda own: (own == 0, own in main, abs(own - centre))):
        if place in main and total_width(widths.values()) > room:
            widths |= {own: _NARROWEST for own in wide if own in widths}
        if total_width(widths.values()) <= room or len(widths) == 1:
            break
        del widths[place]
    widths = {place: min(width, room) for place, width in widths.items()}
    spare = room - total_width(widths.values())
    while spare and (narrowed := [place for place in widths if widths[place] < natural[place]]):
        widths[min(narrowed, key=widths.__getitem__)] += 1
        spare -= 1
    return Fit(widths, spare)


def clipped(text: str, width: int) -> str:
    return _folded(text, width, 1)[0]


def folded(row: Iterable[tuple[str, int]], most_lines: int) -> list[tuple[str, ...]]:
    """The lines of a row, from its cells and their widths."""
    return list(zip_longest(*(_folded(*cell, most_lines) for cell in row), fillvalue=""))


def _folded(cell: str, width: int, most_lines: int) -> list[str]:
    cell = cell[: 4 * (width + 1) * most_lines]  # Accents and joiners take no room.
    if width_of(cell) <= width:
        return [cell]
    from wcwidth import clip, wrap  # its tables take a while to load

    lines = [cell]
    if most_lines > 1 and width > 4:
        lines = wrap(cell, width, subsequent_indent="  ", break_on_hyphens=False) or [""]
        if len(lines) <= most_lines:
            return list(lines)
        lines[most_lines - 1 :] = [" ".join(lines[most_lines - 1 : most_lines + 1])]
    return [*lines[:-1], f"{clip(lines[-1], 0, width - 1).rstrip()}…"]

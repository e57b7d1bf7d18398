"""What delimited text and a spreadsheet have in common: rows of cells that hold text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

HEAD_ROWS = 200
TAIL_ROWS = 30
COMMENT_SIGNS = ("#", "%", "@")
"""Data can start with them too, so they are never the only sign of a comment."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the spaces around them."""
    follows_gap: bool
    """Whether an empty row comes just before it."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def text(self) -> str:
        return ", ".join(self.filled)

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Body(NamedTuple):
    """The part of a grid that holds the table's values."""

    line: int
    """Of its first row."""
    footer: int
    """How many rows at the grid's end are left out."""
    width: int
    least_width: int
    """A row may end early only after this many cells."""


class Grid(Protocol):
    """Empty rows are not listed, nor counted as part of a footer."""

    head: list[Row]
    tail: list[Row]
    separator: str | None
    """None in a spreadsheet."""

    def rows(self) -> Iterator[Row]: ...

    def cells(self, body: Body) -> str:
        """SQL that gives text in the columns c0, c1 and so on."""


def filled_rows(records: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Row]:
    follows_gap = False
    for line, cells in records:
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield Row(line, stripped, follows_gap)
        follows_gap = not any(stripped)

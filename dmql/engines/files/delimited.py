"""Delimited text as a grid.

DuckDB reads the file itself where it can do so strictly. Otherwise Python's slower reader, which
takes any line ends and names the line of a fault, writes the table's rows out for it.
"""

import io
from collections import deque
from collections.abc import Iterator
from itertools import islice

from dmql.engines.files.dialect import Lines, physical_lines
from dmql.engines.files.file import advice, read_cells
from dmql.engines.files.grid import HEAD_ROWS, TAIL_ROWS, Body, Row, filled_rows
from dmql.errors import Error

_TAIL_BYTES = 1 << 16
_FEW_WIDTHS = 2


class Delimited:
    def __init__(self, lines: Lines) -> None:
        self._lines, self._file = lines, lines.file
        self.separator: str | None = lines.separator
        self.head = list(islice(lines.rows(), HEAD_ROWS))
        self.tail = self.head[-TAIL_ROWS:] if len(self.head) < HEAD_ROWS else self._last_rows()

    def rows(self) -> Iterator[Row]:
        return self._lines.rows()

    def cells(self, body: Body) -> str:
        if not body.footer and self._suits_duckdb(body):
            lines = self._lines
            rows = read_cells(
                lines.path,
                body.width,
                lines.separator,
                self._file.choices.quote,
                skip=body.line - 1,
            )
            # Text that is not valid UTF-8 shows only in the columns that are read.
            if self._file.engine.can_run(f"SELECT count(COLUMNS(*)) FROM ({rows})"):
                return rows
        return self._file.spool(self._without_footer(body), body.width)

    def _suits_duckdb(self, body: Body) -> bool:
        """Whether the file is free of what DuckDB would misread without complaint."""
        quote, separator = self._file.choices.quote, self._lines.separator
        if not separator.isascii() or (separator == " " and self._lines.squeezes):
            return False
        lines = physical_lines(self._file, self._lines.path)
        skipped, first = list(islice(lines, body.line - 1)), list(islice(lines, HEAD_ROWS))
        # It skips rows and not lines, and loses its count where their ends differ.
        ends = {line[len(line.rstrip("\r\n")) :] for line in skipped + first[:1]} - {""}
        if len(ends) > 1 or (quote and any(line.count(quote) % 2 for line in skipped)):
            return False
        # It keeps the quotes of a value that two spaces precede.
        return not (quote and any(f"  {quote}" in line for line in first))

    def _last_rows(self) -> list[Row]:
        """Their numbers count from some line near the end."""
        with self._lines.path.open("rb") as stream:
            stream.seek(max(0, self._lines.path.stat().st_size - _TAIL_BYTES))
            text = stream.read().decode(errors="replace")
        lines = io.StringIO(text, newline="").readlines()[1:]
        # A line starts a row only if the quotes from there to the end pair up.
        quotes = [line.count(self._file.choices.quote or "\n\n") for line in lines]
        start, remaining = 0, sum(quotes)
        while remaining % 2:
            start, remaining = start + 1, remaining - quotes[start]
        try:
            return list(deque(filled_rows(self._lines.divided(lines[start:])), TAIL_ROWS))
        except Error:
            return list(deque(self._lines.rows(), TAIL_ROWS))

    def _without_footer(self, body: Body) -> Iterator[list[str]]:
        held: deque[tuple[int, list[str]]] = deque()
        for line, cells in self._lines.records():
            if line >= body.line and "".join(cells).strip():
                held.append((line, cells))
                if len(held) > body.footer:
                    line, cells = held.popleft()
                    yield cells if len(cells) == body.width else self._fitted(line, cells, body)

    def _fitted(self, line: int, cells: list[str], body: Body) -> list[str]:
        if "".join(cells[body.width :]).strip():
            remedy = (
                f"Put quotes around values that hold {self.separator!r}. If titles stand above "
                f"the table, {advice('skip = their number of lines')}"
            )
        elif len(cells) < body.least_width and not self._file.choices.ragged:
            remedy = (
                f"If its last cells are empty, {advice('ragged = true')} "
                "If it is a footer, write footer = its number of rows."
            )
        else:
            return (cells + [""] * body.width)[: body.width]
        lists = "For a list of items on each line, use IMPORT BASKETS or IMPORT SEQUENCES."
        is_ragged = len({len(row.cells) for row in self.head}) > _FEW_WIDTHS
        raise self._file.error_at(
            line,
            f"does not have as many cells as the first row: {len(cells)}, not {body.width}",
            f"{lists} {remedy}" if is_ragged else f"{remedy} {lists}",
        )

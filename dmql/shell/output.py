"""Prints results to a stream, and all else to standard error."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from textwrap import wrap
from typing import TextIO

import duckdb

from dmql import Error, Result
from dmql.display import render
from dmql.display.escape import printable
from dmql.display.terminal import RED, screen_lines
from dmql.shell import progress
from dmql.shell.pager import page
from dmql.shell.screen import screen_of

_MOST_PAGED_ROWS = 100_000


@dataclass(slots=True)
class Printer:
    """Writes one result after another in one format."""

    stream: TextIO
    form: str
    is_raw: bool = False
    results: int = 0
    pager: list[str] | None = None
    advice: str = ""
    """How to see what a terminal has no room for."""

    def show(self, result: Result) -> None:
        if result.has_rows:
            self._write(result)
        for notice in result.notices:
            tell(f"Note: {notice}")
        if result.display == "chart" and self.form == "table" and len(result.table):
            self._offer_chart(result)

    def finish(self) -> None:
        """After the last statement, while the database is still open."""

    def _offer_chart(self, result: Result) -> None:
        if not self.stream.isatty():
            tell("Note: To draw the chart, add -o and a name that ends in .svg, .png or .html.")
            return
        from dmql.shell.pictures import save_beside

        tell(f"Chart: {save_beside(result)}")

    def show_whole(self, result: Result) -> None:
        """Again, and not fitted to the screen."""
        if not self.stream.isatty():
            self._write(result)
        elif self.pager:
            page(self._terminal_lines(result, _MOST_PAGED_ROWS), self.pager)
        else:
            self.show_lines(self._terminal_lines(result, _MOST_PAGED_ROWS))

    def show_lines(self, lines: Iterable[str]) -> None:
        """Through the pager, if there is one and they would fill the screen."""
        rest, height = iter(lines), screen_of(self.stream).height
        first = list(islice(rest, height))
        if self.pager and len(first) == height:
            page(chain(first, rest), self.pager)
        else:
            self.stream.writelines(f"{line}\n" for line in chain(first, rest))
            self.stream.flush()

    def _write(self, result: Result) -> None:
        if self.results and self.form != "json":
            self.stream.write("\n")
        self.results += 1
        if self.stream.isatty():
            self.show_lines(self._terminal_lines(result))
        else:
            self.stream.writelines(self._pieces(result))
            self.stream.flush()

    def _pieces(self, result: Result) -> Iterator[str]:
        return render(result.table, self.form, display=result.display, is_raw=self.is_raw)

    def _terminal_lines(self, result: Result, rows: int | None = None) -> Iterable[str]:
        if self.form == "table" and result.display != "text":
            screen = screen_of(self.stream, "" if rows else self.advice)
            notes = sum(len(_wrapped(f"Note: {own}", screen.width)) for own in result.notices)
            screen = screen._replace(height=screen.height - notes)
            return screen_lines(result.table, result.display, screen, rows)
        pieces = map(printable, self._pieces(result))
        if self.form == "json":  # Its pieces make one line.
            return ["".join(pieces).removesuffix("\n")]
        return (line for piece in pieces for line in piece.removesuffix("\n").split("\n"))


def tell(message: str, style: str | None = None) -> None:
    """On a terminal, the first line gets the style, and notes and hints break between words."""
    lines = printable(message).split("\n")
    if sys.stderr and sys.stderr.isatty():
        screen = screen_of(sys.stderr)
        lines = [own for line in lines for own in _wrapped(line, screen.width)]
        lines[0] = screen.painted(lines[0], style) if style else lines[0]
    with progress.set_aside():
        print(*lines, sep="\n", file=sys.stderr)


def _wrapped(line: str, width: int) -> list[str]:
    if not line.startswith(("Note: ", "Hint: ")):
        return [line]
    return wrap(line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def report(failure: BaseException) -> int:
    """Say what went wrong, and return the exit status that goes with it."""
    if _is_interrupt(failure):
        tell("Interrupted.")
        return 130
    if isinstance(failure, Error):
        tell(f"Error: {failure}", RED)
    elif isinstance(failure, OSError) and failure.strerror:
        tell(f"Error: {f'{failure.filename}: ' if failure.filename else ''}{failure.strerror}.")
    elif isinstance(failure, MemoryError):
        tell("Error: There is not enough memory.")
    else:
        summary = str(failure).partition("\n")[0]
        tell(f"Error: dmql failed unexpectedly. {type(failure).__name__}: {summary}")
    return 1


def _is_interrupt(failure: BaseException | None) -> bool:
    """DuckDB wraps the KeyboardInterrupt, or replaces it, if Ctrl-C arrives while it is at work."""
    if failure is None:
        return False
    is_replaced = isinstance(failure, RuntimeError) and str(failure) == "Query interrupted"
    is_own = isinstance(failure, KeyboardInterrupt | duckdb.InterruptException)
    return is_own or is_replaced or _is_interrupt(failure.__cause__ or failure.__context__)

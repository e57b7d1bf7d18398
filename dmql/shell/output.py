"""Prints results to a stream, and all else to standard error."""

import sys
from dataclasses import dataclass
from typing import TextIO

import duckdb

from dmql import Error, Result
from dmql.display import render
from dmql.display.escape import printable

_TERMINAL_ROWS = 40


@dataclass(slots=True)
class Printer:
    """Writes one result after another in one format."""

    stream: TextIO
    form: str
    is_raw: bool = False
    results: int = 0

    def show(self, result: Result) -> None:
        if result.has_rows:
            self._write(result)
        for notice in result.notices:
            tell(f"Note: {notice}")

    def _write(self, result: Result) -> None:
        on_terminal = self.stream.isatty()
        if self.results and self.form != "json":
            self.stream.write("\n")
        self.results += 1
        max_rows = _TERMINAL_ROWS if on_terminal else None
        pieces = render(
            result.table, self.form, display=result.display, max_rows=max_rows, is_raw=self.is_raw
        )
        self.stream.writelines(map(printable, pieces) if on_terminal else pieces)
        self.stream.flush()


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def report(failure: BaseException) -> int:
    """Say what went wrong, and return the exit status that goes with it."""
    if _is_interrupt(failure):
        tell("Interrupted.")
        return 130
    if isinstance(failure, Error):
        tell(f"Error: {failure}")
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

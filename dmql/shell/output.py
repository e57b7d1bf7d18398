"""Where results and messages go: results to a stream or a file, all else to standard error."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import TextIO

from dmql import Error, Result
from dmql.display import render
from dmql.display.escape import printable

_TERMINAL_ROWS = 40
_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown", ".markdown": "markdown"}
_OTHER_FORMATS = (
    ".db", ".ddb", ".duckdb", ".gz", ".html", ".jsonl", ".ndjson", ".parquet", ".tsv", ".xlsx",
)  # fmt: skip


@dataclass(slots=True)
class Printer:
    """Writes one result after another in one format."""

    stream: TextIO
    form: str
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
        pieces = render(result.table, self.form, display=result.display, max_rows=max_rows)
        self.stream.writelines(map(printable, pieces) if on_terminal else pieces)
        self.stream.flush()


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def report(failure: BaseException) -> int:
    """Say what went wrong, and return the exit status that goes with it."""
    # DuckDB wraps the KeyboardInterrupt when Ctrl-C arrives while it is at work.
    if KeyboardInterrupt in (type(failure), type(failure.__cause__), type(failure.__context__)):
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


def format_of(path: str | None) -> str:
    """The format that an output file's name asks for."""
    suffix = Path(path or "").suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise Error(
            f"-o does not write {suffix} files.",
            hint="Name the file .csv, .json, .md or .txt. "
            "For Parquet, run COPY (...) TO 'result.parquet'.",
        )
    return _FORMAT_OF_SUFFIX.get(suffix, "table")


@contextmanager
def printing_to(path: str | None, form: str) -> Iterator[Printer]:
    """A printer to standard output, or to a file that is replaced only if all goes well."""
    if path is None:
        yield Printer(sys.stdout, form)
        return
    if path in ("/dev/stdout", "/dev/stderr") or (Path(path).exists() and not Path(path).is_file()):
        # A device or a pipe cannot be replaced, only written to.
        with Path(path).open("a", encoding="utf-8", newline="") as stream:
            yield Printer(stream, form)
        return

    file = Path(path).resolve()
    if file.exists() and not os.access(file, os.W_OK):
        raise Error(f"Cannot write {path}: the file is read-only.")
    draft = file.with_name(f".dmql-{token_hex(6)}.tmp")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}.") from None
    try:
        if file.exists():
            shutil.copymode(file, draft)
        with draft.open("w", encoding="utf-8", newline="") as stream:
            printer = Printer(stream, form)
            yield printer
        if printer.results:
            draft.replace(file)
        else:
            tell(f"Note: No statement returned a result, so {path} was not written.")
    finally:
        draft.unlink(missing_ok=True)

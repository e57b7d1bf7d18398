"""Chooses where the command line's results go, and in what format."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TextIO

from dmql import Error, Result, display
from dmql.atomic import replacing
from dmql.shell.output import Printer, tell

_DOCUMENTS = {"parquet": "dmql.display.parquet", "xlsx": "dmql.display.workbook"}
"""Formats that are written whole, by their module's `write(results, path)`."""
DRAWN_FORMATS = ("html", "svg", "png")
FORMATS = (*display.FORMATS, *_DOCUMENTS, *DRAWN_FORMATS)

_FORMAT_OF_SUFFIX = {".md": "markdown", ".htm": "html", **{f".{form}": form for form in FORMATS}}
_OTHER_SUFFIXES = (
    ".db",
    ".ddb",
    ".duckdb",
    ".gz",
    ".jpeg",
    ".jpg",
    ".jsonl",
    ".ndjson",
    ".pdf",
    ".tsv",
    ".xls",
)


@dataclass(slots=True)
class _Collector(Printer):
    kept: list[Result] = field(default_factory=list)

    def _write(self, result: Result) -> None:
        self.kept.append(result)
        self.results += 1


def format_of(path: str | None) -> str:
    """The format that an output file's name asks for."""
    suffix = Path(path or "").suffix.lower()
    if suffix in _OTHER_SUFFIXES:
        known = ", ".join(
            own for own in _FORMAT_OF_SUFFIX if own not in (".table", ".markdown", ".htm")
        )
        raise Error(f"-o does not write {suffix} files.", hint=f"Name the file {known} or .txt.")
    return _FORMAT_OF_SUFFIX.get(suffix, "table")


@contextmanager
def destination(path: str | None, form: str, *, is_raw: bool) -> Iterator[Printer]:
    """A printer to standard output, or to a file that is replaced only if all goes well."""
    if form in (*_DOCUMENTS, "png") and (path is None or _is_stream(path)):
        raise Error(f"The format {form} needs a file.", hint=f"Add -o result.{form}.")
    if path is None:
        yield _printer(sys.stdout, form, is_raw)
    elif _is_stream(path):
        with Path(path).open("a", encoding="utf-8", newline="") as stream:
            yield _printer(stream, form, is_raw)
    else:
        with replacing(path) as draft:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                printer = _printer(stream, form, is_raw)
                yield printer
            if not printer.results:
                draft.unlink()
                tell(f"Note: No statement returned a result, so {path} was not written.")
            elif isinstance(printer, _Collector):
                import_module(_DOCUMENTS[form]).write(printer.kept, draft)


def _printer(stream: TextIO, form: str, is_raw: bool) -> Printer:
    if form in DRAWN_FORMATS:
        from dmql.shell.pictures import ChartPrinter, ReportPrinter

        return (ReportPrinter if form == "html" else ChartPrinter)(stream, form)
    return (_Collector if form in _DOCUMENTS else Printer)(stream, form, is_raw)


def _is_stream(path: str) -> bool:
    """A device or a pipe cannot be replaced, only written to."""
    file = Path(path)
    is_special = file.exists() and not (file.is_file() or file.is_dir())
    return is_special or path in ("/dev/stdout", "/dev/stderr")

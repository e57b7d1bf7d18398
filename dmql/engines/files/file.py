"""A file that is being read: what its user has settled, its notices, and its scratch space."""

import csv
import glob
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error, InterruptError
from dmql.sql import literal

Each = TypeVar("Each")

LONGEST_ROW = 2_000_000
_EXCERPT = 60


@dataclass(frozen=True)
class Choices:
    """IMPORT's options. The file's content settles those that are None."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str = '"'
    sheet: str | int | None = None
    skip: int | None = None
    header: int | None = None
    footer: int | None = None
    totals: bool | None = None
    ragged: bool = False
    names: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    missing: tuple[str, ...] | None = None
    decimal: str | None = None
    dates: str | None = None
    layout: str | None = None
    key: bool | None = None


@dataclass
class File:
    name: str
    """The path as its user wrote it."""
    path: Path
    choices: Choices
    engine: Engine
    notices: list[str]

    def __post_init__(self) -> None:
        self._numbers = count()

    def note(self, remark: str, setting: str | None = None) -> None:
        """`setting` is the option that overrules what the remark says."""
        remedy = f" To change that, {advice(setting)}" if setting else ""
        notice = f"{self.path.name}: {remark}.{remedy}"
        if notice not in self.notices:
            self.notices.append(notice)

    def error_at(self, line: int, problem: str, hint: str | None = None) -> Error:
        return Error(f"Line {line} of {self.name} {problem}.", hint=hint)

    def empty(self) -> Error:
        skip = self.choices.skip
        return Error(f"{self.name} is empty{f' after line {skip}' if skip else ''}.")

    def interruptibly(self, parts: Iterable[Each]) -> Iterator[Each]:
        is_stopped = self.engine.stop.is_set
        for part in parts:
            if is_stopped():
                raise InterruptError
            yield part

    def scratch_path(self) -> Path:
        """A name for a new file, which lasts until the statement ends."""
        return self._scratch_folder / str(next(self._numbers))

    @cached_property
    def _scratch_folder(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="dmql-")
        self.engine.close_later(folder.cleanup)
        return Path(folder.name)

    def spool(self, rows: Iterable[Sequence[object]], width: int) -> str:
        """SQL that reads rows made in Python, as text in the columns c0, c1 and so on."""
        path = self.scratch_path()
        with path.open("w", encoding="utf-8", newline="") as stream:
            # DuckDB takes the first line end for the file's, even one inside quotes.
            csv.writer(stream).writerows(chain([["rows"]], rows))
        # Quoting can double the length of a row.
        return read_cells(path, width, ",", '"', skip=1, max_line_size=2 * LONGEST_ROW)


def read_cells(path: Path, width: int, separator: str, quote: str, **more: object) -> str:
    """SQL that reads delimited text strictly, and guesses nothing."""
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    options = {"delim": separator, "quote": quote, "escape": quote, "comment": "", **more}
    written = ", ".join(f"{name} = {literal(value)}" for name, value in options.items())
    return (
        f"SELECT * FROM read_csv({source(path)}, auto_detect = false, strict_mode = true, "
        f"header = false, compression = 'none', {written}, columns = {{{columns}}})"
    )


def source(path: Path) -> str:
    """Left alone, DuckDB takes sales[1].csv for a pattern and a folder named a=1 for a column."""
    return f"{pattern(path)}, hive_partitioning = false"


def pattern(path: Path) -> str:
    return literal(glob.escape(str(path)))


def advice(setting: str | None) -> str:
    return f"IMPORT it WITH {setting}."


def excerpt(text: str) -> str:
    return repr(text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}...")

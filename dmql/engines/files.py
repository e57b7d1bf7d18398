"""Turns the path of a data file into a SELECT that reads it without losing or changing a value.

DuckDB's CSV sniffer skips rows that do not fit its guess and rounds or reinterprets values, so it
is turned off. The file is parsed strictly as text, and a column gets a type only if every one of
its values is plainly of that type.
"""

import csv
import glob
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dmql.errors import Error, InterruptError, nearest
from dmql.sql import literal, quote_name

Fetch = Callable[[str], list[tuple[Any, ...]]]


_EXTENSION = re.compile(r"\.(csv|tsv|txt|parquet|json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_SEPARATORS = "\t;,|"
_SAMPLED_LINES = 50
_SAVE_AS_UTF8 = 'Save it as UTF-8; Excel calls that "CSV UTF-8".'

# Codes such as 007, +4930, 1E5 and 20-digit numbers match none of these, so they stay text.
_KIND_OF_VALUE = r"""CASE
    WHEN value IN ('true', 'false', 'True', 'False', 'TRUE', 'FALSE') THEN 'boolean'
    WHEN value IN ('inf', '-inf', 'nan', 'NaN') THEN 'fraction'
    WHEN value >= ':' THEN 'text'  -- sorts after the digits; a failed cast is slow
    WHEN try_cast(value AS BIGINT)::VARCHAR = value
        THEN if(strlen(value) > 15, 'long integer', 'integer')
    WHEN regexp_full_match(value, '-?[1-9]\d{0,2}\.\d{3}') THEN 'fraction or thousands'
    WHEN regexp_full_match(value, '-?((0|[1-9]\d{0,14})?\.\d+([eE][-+]?\d+)?|\d[eE][-+]\d+|0)')
        AND isfinite(try_cast(value AS DOUBLE)) THEN 'fraction'
    WHEN regexp_full_match(value, '\d{4}-\d\d-\d\d')
        AND try_cast(value AS DATE) IS NOT NULL THEN 'date'
    WHEN regexp_full_match(value,
            '\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d(:?\d\d)?)?')
        AND try_cast(value AS TIMESTAMP) IS NOT NULL
        THEN if(regexp_full_match(value, '.{16,}[Z+-].*'), 'zoned time', 'local time')
    ELSE 'text' END"""
_KINDS_OF_TYPE = {
    "BIGINT": {"integer", "long integer"},
    "DOUBLE": {"integer", "fraction", "fraction or thousands"},
    "BOOLEAN": {"boolean"},
    "DATE": {"date"},
    "TIMESTAMP": {"date", "local time"},
    "TIMESTAMPTZ": {"zoned time"},
}


def is_data_file(path: str) -> bool:
    return _EXTENSION.search(path) is not None


def scan_sql(path: str, fetch: Fetch, notices: list[str]) -> str:
    """One SELECT that reads the file. What it assumes is added to the notices.

    A delimited file is first read through for its types, by queries that `fetch` runs.
    """
    extension = _EXTENSION.search(path)
    if extension is None:
        hint = "dmql reads .csv, .tsv, .txt, .parquet, .json, .jsonl and .ndjson files."
        raise Error(f"{path} is not a kind of data file that dmql reads.", hint=hint)
    file = Path(path).expanduser()
    if not file.is_file():
        raise missing_file(path)
    kind, gzipped = extension[1].lower(), bool(extension[2])
    # Left alone, DuckDB takes sales[1].csv for a pattern and a folder named a=1 for a column.
    source = f"{literal(glob.escape(str(file.absolute())))}, hive_partitioning = false"
    if kind == "parquet":
        if gzipped:
            raise Error(f"{path} cannot be read while it is gzipped.", hint="Unpack it first.")
        return f"SELECT * FROM read_parquet({source})"
    source += f", compression = '{'gzip' if gzipped else 'none'}'"
    if "json" in kind:
        options = "sample_size = -1, dateformat = 'iso', timestampformat = 'iso'"
        return f"SELECT * FROM read_json({source}, {options})"
    lines = _first_lines(path, gzipped)
    separator = _separator(lines, spaces=kind == "txt")
    return _scan_delimited(path, source, lines, separator, fetch, notices)


def missing_file(path: str) -> Error:
    """The error for a file that is not there, offering the nearest name in its folder."""
    file = Path(path)
    if file.is_dir():
        return Error(f"{path} is a folder, not a file.")
    match = nearest(file.name, (neighbor.name for neighbor in file.parent.glob("*")))
    hint = f"Did you mean {file.with_name(match)}?" if match else None
    return Error(f"There is no file named {path}.", hint=hint)


@dataclass(slots=True)
class _Column:
    """What one column of a delimited file holds."""

    kinds: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    padded: bool = False
    decomposed: bool = False  # some accent is a character of its own, as macOS may write it

    @property
    def type(self) -> str:
        fitting = (name for name, kinds in _KINDS_OF_TYPE.items() if self.kinds.keys() <= kinds)
        return next(fitting, "VARCHAR") if self.kinds else "VARCHAR"


def _scan_delimited(
    path: str, source: str, lines: list[str], separator: str, fetch: Fetch, notices: list[str]
) -> str:
    skipped, first_row = _first_row(path, lines, separator)
    width = len(first_row)
    texts = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))

    def rows(header: bool) -> str:
        return (
            f"SELECT * FROM read_csv({source}, auto_detect = false, strict_mode = true, "
            f"delim = {literal(separator)}, quote = '\"', escape = '\"', comment = '', "
            f"skip = {skipped}, header = {literal(header)}, columns = {{{texts}}})"
        )

    try:
        columns = _profile(fetch, rows(header=True), width)
        has_header = not _is_data(_profile(fetch, f"{rows(header=False)} LIMIT 1", width), columns)
        if not has_header:
            notices.append(f"{path} has no header, so its columns are column0, column1, ...")
            columns = _profile(fetch, rows(header=False), width)
    except InterruptError:
        raise
    except Error as error:
        raise _unreadable(path, str(error)) from None

    outputs, cells = [], []
    for index, (heading, column) in enumerate(zip(first_row, columns, strict=True)):
        name = heading if has_header and heading else f"column{index}"
        if heading or column.kinds:
            cell = f"nullif(trim(c{index}), '')" if column.padded else f"c{index}"
            if column.decomposed and _has_lookalikes(fetch, rows(has_header), cell):
                notices.append(f"{path}: column {name} spells accents in two ways, now made one.")
                cell = f"nfc_normalize({cell})"
            cells.append(cell)
            column_type = _settle_type(path, name, column, separator, notices)
            outputs.append(f"{cell}::{column_type} AS {quote_name(name)}")
    if any(column.padded for column in columns):
        notices.append(f"{path}: the spaces around values were removed.")
    filled = f"coalesce({', '.join(cells)}) IS NOT NULL"
    return f"SELECT {', '.join(outputs)} FROM ({rows(has_header)}) WHERE {filled}"


def _first_lines(path: str, gzipped: bool) -> list[str]:
    opener = gzip.open if gzipped else open
    try:
        with opener(Path(path).expanduser(), "rt", encoding="utf-8-sig") as text:
            return list(islice(text, _SAMPLED_LINES))
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text.", hint=_SAVE_AS_UTF8) from None
    except (OSError, EOFError, zlib.error) as error:
        raise Error(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _separator(lines: list[str], *, spaces: bool) -> str:
    """The separator that most lines hold; among equals, the commonest in the first line."""
    bare = [line for line in re.sub(r'"[^"]*"', "x", "".join(lines)).split("\n") if line.strip()]
    if not bare:
        return ","
    reach = {mark: sum(mark in line for line in bare) for mark in _SEPARATORS}
    best = max(reach, key=lambda mark: (reach[mark], bare[0].count(mark)))
    if best in bare[0] or reach[best] > len(bare) / 2:
        return best
    return " " if spaces and all(" " in line for line in bare) else ","


def _first_row(path: str, lines: list[str], separator: str) -> tuple[int, list[str]]:
    """The number of empty rows at the top, and the cells of the row after them."""
    try:
        for skipped, row in enumerate(csv.reader(lines, delimiter=separator)):
            cells = [cell.strip() for cell in row]
            if any("\0" in cell for cell in cells):
                raise Error(f"{path} is not UTF-8 text.", hint=_SAVE_AS_UTF8)
            if len(cells) > 1 and cells[0] and not any(cells[1:]):
                raise Error(
                    f"Line {skipped + 1} of {path} names only one of its columns: {cells[0]}",
                    hint="If it is a title, delete it, so that the column names come first.",
                )
            if any(cells):
                return skipped, cells
    except csv.Error as error:
        raise Error(f"Cannot read the first row of {path}: {error}.") from None
    raise Error(f"{path} is empty, or starts with {_SAMPLED_LINES} empty lines.")


def _profile(fetch: Fetch, rows: str, width: int) -> list[_Column]:
    columns = [_Column() for _ in range(width)]
    summary = fetch(f"""
        SELECT name, {_KIND_OF_VALUE} AS kind, count(*), min(value),
            bool_or(value <> cell), bool_or(nfc_normalize(cell) <> cell)
        FROM (
            SELECT name, cell, trim(cell) AS value
            FROM (UNPIVOT ({rows}) ON * INTO NAME name VALUE cell)
        )
        GROUP BY name, kind, value = ''
    """)
    for name, kind, count, example, padded, decomposed in summary:
        column = columns[int(name[1:])]
        column.padded |= padded
        column.decomposed |= decomposed
        if example:
            column.kinds[kind] = count
            column.examples[kind] = example
    return columns


def _has_lookalikes(fetch: Fetch, rows: str, cell: str) -> bool:
    merged = f"count(DISTINCT nfc_normalize({cell})) < count(DISTINCT {cell})"
    return bool(fetch(f"SELECT {merged} FROM ({rows})")[0][0])


def _is_data(first_row: list[_Column], columns: list[_Column]) -> bool:
    """Whether the first row has numbers or dates wherever the rows under it do."""
    tops = [top for top, rest in zip(first_row, columns, strict=True) if rest.type != "VARCHAR"]
    return any(top.kinds for top in tops) and not any("text" in top.kinds for top in tops)


def _settle_type(path: str, name: str, column: _Column, separator: str, notices: list[str]) -> str:
    """The column's type, with a notice where that is text and numbers were to be expected."""
    kinds, doubt = column.kinds, "fraction or thousands"
    numbers = sum(kinds[kind] for kind in _KINDS_OF_TYPE["DOUBLE"] | _KINDS_OF_TYPE["BIGINT"])
    # Spreadsheets separate with semicolons where 1.234 is the way to write 1234.
    if separator == ";" and doubt in kinds and kinds.keys() <= {"integer", doubt}:
        reason = f"the point in {column.examples[doubt]} may mark decimals or thousands"
    elif "text" in kinds and numbers >= 0.8 * kinds.total():
        reason = f"{column.examples['text']!r} is not a plain number"
    else:
        return column.type
    notices.append(f"{path}: column {name} is read as text, because {reason}.")
    return "VARCHAR"


def _unreadable(path: str, message: str) -> Error:
    """DuckDB's complaint, without its advice to set options that would lose rows."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    place = f"Line {line[1]} of {path}" if line else path
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        return Error(
            f"{place} does not have as many cells as the first row: {widths[2]}, not {widths[1]}.",
            hint="Every row needs the same columns. Delete title and footer lines, "
            "and put double quotes around values that hold the separator.",
        )
    if "Invalid unicode" in message:
        return Error(f"{place} is not UTF-8 text.", hint=_SAVE_AS_UTF8)
    if "unterminated quote" in message:
        hint = 'A quoted value ends at the separator, and a quote inside it is written "".'
        return Error(f"{place} has a double quote that does not pair up.", hint=hint)
    if "state machine reached an invalid state" in message:
        hint = "Save it again with one kind of line ending."
        return Error(f"{path} mixes Windows and Unix line endings, or has stray quotes.", hint=hint)
    return Error(f"Cannot read {path}: {message.splitlines()[0]}")

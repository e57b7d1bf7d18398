"""Works out how a file's lines divide into cells, and divides them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dmql.engines.files.file import LONGEST_ROW, File, advice
from dmql.engines.files.grid import COMMENT_SIGNS, HEAD_ROWS, Row, filled_rows
from dmql.engines.files.names import extension_of
from dmql.engines.files.text import open_text, wrong_encoding
from dmql.errors import Error

_MARKS = "\t;,|"
_SPACELESS = (".csv", ".tsv", ".psv", ".tab")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_COMMA_IN_NUMBER = re.compile(r"(?<=\d),(?=\d)")
_DECIMAL = re.compile(r"-?\d+(,\d+)?")
_NUMBERS = re.compile(r"[-\d\s<>]+")

# The limit is shared by the whole process, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


@dataclass(frozen=True)
class Lines:
    """A file of UTF-8 text, and the way to divide it."""

    file: File
    path: Path
    separator: str
    skipped: int
    squeezes: bool
    """Whether spaces at the start of a cell are passed over, so that a run of them is one gap."""

    def rows(self) -> Iterator[Row]:
        return filled_rows(self.records())

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row as it was written, after the number of its first line."""
        return self.divided(islice(physical_lines(self.file, self.path), self.skipped, None))

    def divided(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        quote = self.file.choices.quote
        reader = csv.reader(
            self._unpadded(lines),
            delimiter=self.separator,
            quotechar=quote or None,
            quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
            skipinitialspace=self.squeezes,
            strict=True,
        )
        line = self.skipped + 1
        try:
            for cells in reader:
                yield line, cells
                line = self.skipped + reader.line_num + 1
        except csv.Error:
            hint = (
                f"A quoted value ends at the separator, and a quote inside it is written "
                f"{quote * 2}. If quotes are ordinary text, {advice('quote = none')}"
            )
            raise self.file.error_at(line, "has a quote that does not pair up", hint) from None

    def _unpadded(self, lines: Iterable[str]) -> Iterator[str]:
        """Python's reader takes a space after a closing quote for a fault."""
        quote, mark = self.file.choices.quote, re.escape(self.separator)
        if not quote or self.separator == " ":
            return iter(lines)
        quoted, sign = re.compile(rf"({_quoted(quote)})(?: +(?={mark}|[\r\n]|\Z))?"), f"{quote} "
        return (quoted.sub(r"\1", line) if sign in line else line for line in lines)


def physical_lines(file: File, path: Path) -> Iterator[str]:
    with open_text(path) as stream:
        lines = iter(lambda: stream.readline(LONGEST_ROW + 1), "")
        try:
            for number, line in enumerate(file.interruptibly(lines), 1):
                if len(line) > LONGEST_ROW:
                    raise file.error_at(number, f"is longer than {LONGEST_ROW:,} characters")
                yield line
        except UnicodeDecodeError:
            raise wrong_encoding(file, "utf-8") from None


def divide(file: File, path: Path, *, is_ragged: bool) -> Lines:
    """`is_ragged` says that rows are lists of any length."""
    skipped, separator = file.choices.skip or 0, file.choices.separator
    sample = list(islice(physical_lines(file, path), skipped, skipped + HEAD_ROWS))
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        skipped, separator, sample = skipped + 1, separator or hint[1], sample[1:]
    text = "".join(sample)
    text = re.sub(_quoted(file.choices.quote), "x", text) if file.choices.quote else text
    bare = [line for line in re.split("[\r\n]", text) if line.strip()]
    uncommented = [line for line in bare if not line.startswith(COMMENT_SIGNS)]
    if uncommented and (not is_ragged or all(map(_NUMBERS.fullmatch, uncommented))):
        bare = uncommented
    if not separator:
        separator = _list_separator(file, bare) if is_ragged else _table_separator(file, bare)
    if separator == file.choices.quote:
        raise Error(f"{separator!r} cannot be both the separator and the quote.")
    # A table written with single spaces shows an empty cell as two of them.
    has_empty_cells = separator == " " and not is_ragged and _evenness(bare, None) < 1
    squeezes = not (has_empty_cells and _evenness(bare, " ") == 1)
    return Lines(file, path, separator, skipped, squeezes)


def _table_separator(file: File, lines: list[str]) -> str:
    """The mark that gives most rows one width, and among equals the most cells."""
    if not lines:
        return ","
    if "," not in lines[0] and all(_DECIMAL.fullmatch(line.strip()) for line in lines[1:]):
        is_one_column = not any(mark in lines[0].strip() for mark in _MARKS + " ")
        if is_one_column and any("," in line for line in lines):
            return ";"
    last = _COMMA_IN_NUMBER.sub("", lines[-1]) + _COMMA_IN_NUMBER.sub("", lines[0])
    best = max(_MARKS, key=lambda mark: (_evenness(lines, mark), last.count(mark)))
    if best in lines[0] or sum(best in line for line in lines) > len(lines) / 2:
        return best
    has_spaces = extension_of(file.name) not in _SPACELESS
    is_spaced = [" " in line.strip() for line in lines]
    is_numbers = any(is_spaced) and all(map(_NUMBERS.fullmatch, lines))
    return " " if has_spaces and (all(is_spaced) or is_numbers) else ","


def _list_separator(file: File, lines: list[str]) -> str:
    """The mark that most lines hold."""
    reach = {mark: sum(mark in line for line in lines) for mark in _MARKS}
    if any(reach.values()):
        return max(reach, key=reach.__getitem__)
    has_spaces = extension_of(file.name) not in _SPACELESS
    return " " if has_spaces or all(map(_NUMBERS.fullmatch, lines)) else ","


def _evenness(lines: list[str], mark: str | None) -> float:
    """The share of lines that have the commonest number of cells, other than one."""
    widths = Counter(len(line.split(mark)) for line in lines)
    del widths[1]
    return max(widths.values(), default=0) / max(len(lines), 1)


def _quoted(quote: str) -> str:
    sign = re.escape(quote)
    return f"{sign}(?:[^{sign}]|{sign}{sign})*+{sign}"

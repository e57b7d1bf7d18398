"""Gives each column of text its type, and says what that took."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from dmql.engines.files.file import File, excerpt
from dmql.engines.files.headings import names_codes, names_times
from dmql.engines.files.spellings import (
    ADDRESS,
    DATE_ORDERS,
    DOTTED_TIME,
    FRACTION,
    INTEGER,
    Spelling,
)
from dmql.engines.files.survey import TEXT_MARKER, Column, is_among, normalized, survey
from dmql.sql import literal
from dmql.wording import some

_NUMBERS = ("BIGINT", "DOUBLE")
_DAYS = ("DATE", "TIMESTAMP")
_THREE_PAIRS = re.compile(r"\d\d?[-.]\d\d?[-.]\d\d")
"""Sort codes and the numbers of sections are written so, as well as dates and times."""


class Typing:
    def __init__(
        self, file: File, rows: str, columns: dict[str, Column], separator: str | None
    ) -> None:
        """`columns` are by name. Without a separator, numbers come from a spreadsheet's cells."""
        survey(file.engine, rows, list(columns.values()), file.choices.missing)
        self._file, self._rows, self._separator = file, rows, separator
        self._remarks: dict[tuple[str, str | None], list[str]] = {}
        self._codes = {name for name, column in columns.items() if self._has_codes(name, column)}
        typed = (column for name, column in columns.items() if name not in self._codes)
        fitting = [column.fitting for column in typed if column.fitting]
        # A column that can be read in only one way shows how the file writes the others.
        self._shown = {own[0].custom for own in fitting if len(_rivals(own)) == 1}
        self.values = {name: self._value(name, column) for name, column in columns.items()}
        """By name, SQL for the column."""
        for (remark, setting), names in self._remarks.items():
            file.note(f"in {'columns' if names[1:] else 'column'} {some(names)}, {remark}", setting)
        if any(column.is_padded for column in columns.values()):
            file.note("the spaces around values were removed")

    def _remark(self, name: str, remark: str, setting: str | None = None) -> None:
        self._remarks.setdefault((remark, setting), []).append(name)

    def _has_codes(self, name: str, column: Column) -> bool:
        """Whether the values only look like numbers or times, to judge by the column's name."""
        if not column.fitting or self._is_chosen(spelling := column.fitting[0]):
            return False
        if _THREE_PAIRS.fullmatch(column.example):
            return not names_times(name)
        if not names_codes(name) or spelling.unit:
            return False
        if spelling is FRACTION:  # pandas writes the id 17 as 17.0, but version 1.10 is not 1.1.
            cell = trimmed(column)
            fraction = f"if(contains({cell}, '.') AND {spelling.fits(cell)}, {cell}, NULL)"
            return self._merges(spelling.value, fraction)
        return spelling.custom is not None and spelling.type in _NUMBERS

    def _merges(self, change: Callable[[str], str], cell: str) -> bool:
        """Whether the change would make one value of two."""
        merged = f"count(DISTINCT {change('value')}) < count(value)"
        values = f"SELECT DISTINCT {cell} AS value FROM ({self._rows})"
        return bool(self._file.engine.rows(f"SELECT {merged} FROM ({values})")[0][0])

    def _value(self, name: str, column: Column) -> str:
        spelling = self._spelling(name, column)
        cell = trimmed(column)
        if markers := self._markers(column, is_text=spelling is None):
            cell = f"if({is_among(cell, markers)}, NULL, {cell})"
            if self._file.choices.missing is None:
                listed = ", ".join(map(repr, sorted(markers)))
                self._remark(name, f"{listed} stands for NULL", "missing = ()")
        if spelling is None:
            return self._with_one_form(name, column, cell)
        if spelling.remark and not self._is_chosen(spelling):
            is_guess = len(_rivals(column.fitting)) > 1
            option = "decimal = the mark" if spelling.type in _NUMBERS else "dates = the order"
            self._remark(name, spelling.remark, option if is_guess else "text = (the columns)")
        if spelling.unit:
            remark = (
                "12% stands for 0.12" if spelling.unit == "%" else f"amounts are in {spelling.unit}"
            )
            self._remark(name, remark, "text = (the columns)")
        value = f"({spelling.convert(cell)})::{spelling.type}"
        if spelling.type in _NUMBERS:  # -200 also stands for -200.0.
            for marker in filter(FRACTION.matcher(), self._file.choices.missing or ()):
                value = f"nullif({value}, {literal(marker)}::DOUBLE)"
        return value

    def _is_chosen(self, spelling: Spelling) -> bool:
        choices = self._file.choices
        return spelling.custom is not None and spelling.custom in (choices.decimal, choices.dates)

    def _markers(self, column: Column, *, is_text: bool) -> set[str]:
        if not is_text or self._file.choices.missing is not None:
            return set(column.markers)
        is_punctuation = column.has_signs or column.is_verbatim
        return set() if is_punctuation else column.markers.keys() & {TEXT_MARKER}

    def _spelling(self, name: str, column: Column) -> Spelling | None:
        fitting = column.fitting
        if not fitting or fitting[0].type == "VARCHAR":
            self._explain_text(name, column)
            return None
        rivals = _rivals(fitting)
        example = column.example
        is_number = fitting[0].type in _NUMBERS
        if name in self._codes or self._may_be_lists(fitting, example):
            self._leave_text(name, f"{example} may be a code or a list", fitting)
            return None
        if len(rivals) == 1:
            return fitting[0]
        if is_number and not {".", ","} & set(example):
            return replace(fitting[0], remark=None)
        usual = self._usual_mark(example) if is_number else self._usual_order(example)
        if len(chosen := usual & rivals.keys()) == 1:
            return rivals[chosen.pop()]
        if is_number:
            mark = "comma" if "," in example else "point"
            doubt = f"the {mark} in {example} may mark decimals or thousands"
        else:
            doubt = f"the order of day and month in {example} is not certain"
        self._leave_text(name, doubt, fitting)
        return None

    def _leave_text(self, name: str, doubt: str, fitting: list[Spelling]) -> None:
        customs = [own for own in _rivals(fitting) if own]
        setting = f"dates = {' or '.join(customs)}"
        if fitting[0].type in _NUMBERS:
            setting = f"decimal = {' or '.join(map(literal, customs))}"
        remark = f"column {name} is read as text, because {doubt}"
        self._file.note(remark, setting if customs else None)

    def _may_be_lists(self, fitting: list[Spelling], example: str) -> bool:
        """Of 1,2 or 1.200.300, which are numbers only where commas are decimal marks."""
        if _rivals(fitting).keys() != {","} or fitting[0].unit or self._separator != ",":
            return False
        return "." in self._shown or "," not in example

    def _usual_mark(self, example: str) -> set[str]:
        if self._separator is None and "," not in example:
            return {"."}
        marks = {mark for mark in ".," if mark in self._shown}
        if self._separator == ",":
            return marks | {"."}
        # Spreadsheets separate with semicolons where 1.234 is the way to write 1234.
        return marks or ({"."} if self._separator != ";" and "," not in example else set())

    def _usual_order(self, example: str) -> set[str]:
        orders = {order for order in DATE_ORDERS if order in self._shown}
        return orders or ({"dmy"} if "." in example[:3] else set())

    def _explain_text(self, name: str, column: Column) -> None:
        """Names a value that keeps a column from the type of most of its values."""
        sizes: Counter[Spelling] = Counter()
        for group in column.groups:
            sizes.update({own: group.size for own in group.spellings if own is not DOTTED_TIME})
        if not sizes:
            return
        [(best, size)] = sizes.most_common(1)
        if best is not ADDRESS and 2 * size > sum(group.size for group in column.groups):
            odd = [group for group in column.groups if best not in group.spellings]
            example = min(group.example for group in odd) if odd else column.example
            kind = {"BOOLEAN": "true or false", "TIME": "a time"}.get(best.type, "a plain number")
            kind = "a date like the others" if best.type.startswith(_DAYS) else kind
            is_word = not any(map(str.isdigit, example))
            self._file.note(
                f"column {name} is read as text, because {excerpt(example)} is not {kind}",
                f"missing = {literal(example)}" if is_word and len(example) < 20 else None,
            )

    def _with_one_form(self, name: str, column: Column, cell: str) -> str:
        if column.is_irregular and self._merges(normalized, cell):
            self._remark(name, "some values are typed in two forms that look alike, now made one")
            return normalized(cell)
        return cell


def trimmed(column: Column) -> str:
    return f"nullif(trim({column.cell}), '')" if column.is_padded else column.cell


def labels(file: File, rows: str, cells: dict[str, str]) -> dict[str, str]:
    """SQL for columns of keys or items, by name. They are whole numbers or else text."""
    samples = file.engine.rows(f"SELECT {', '.join(cells.values())} FROM ({rows}) LIMIT 1")
    columns = {
        name: Column(cell, [row[place] for row in samples if row[place]], [INTEGER])
        for place, (name, cell) in enumerate(cells.items())
    }
    choices = replace(file.choices, missing=file.choices.missing or ())
    return Typing(replace(file, choices=choices), rows, columns, None).values


def _rivals(fitting: list[Spelling]) -> dict[str | None, Spelling]:
    """The plainest spelling under each custom, or the one that needs no custom."""
    first = fitting[0]
    rivals = {first.custom: first}
    for own in fitting[1:] if first.custom else ():
        if own.custom and (own.type in _NUMBERS) == (first.type in _NUMBERS):
            rivals.setdefault(own.custom, own)
    return rivals

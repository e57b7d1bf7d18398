"""Gives each column of text its type, and says what that took."""

from collections import Counter
from dataclasses import replace

from dmql.engines.files.file import File, columns_named, excerpt
from dmql.engines.files.spellings import (
    ADDRESS,
    DATE_ORDERS,
    DOTTED_TIME,
    FRACTION,
    INTEGER,
    Spelling,
)
from dmql.engines.files.survey import TEXT_MARKER, Column, is_among, survey
from dmql.sql import literal

_NUMBERS = ("BIGINT", "DOUBLE")
_DAYS = ("DATE", "TIMESTAMP")


class Typing:
    def __init__(
        self, file: File, rows: str, columns: dict[str, Column], separator: str | None
    ) -> None:
        """`columns` are by name. Without a separator, numbers come from a spreadsheet's cells."""
        survey(file.engine, rows, list(columns.values()), file.choices.missing)
        self._file, self._rows, self._separator = file, rows, separator
        self._remarks: dict[tuple[str, str | None], list[str]] = {}
        fitting = [column.fitting for column in columns.values() if column.fitting]
        self._has_dates = any(own[0].type in _DAYS for own in fitting)
        # A column that can be read in only one way shows how the file writes the others.
        self._shown = {own[0].custom for own in fitting if len(_rivals(own)) == 1}
        self.values = {name: self._value(name, column) for name, column in columns.items()}
        """By name, SQL for the column."""
        for (remark, setting), names in self._remarks.items():
            file.note(f"in {columns_named(names)}, {remark}", setting)
        if any(column.is_padded for column in columns.values()):
            file.note("the spaces around values were removed")

    def _remark(self, name: str, remark: str, setting: str | None = None) -> None:
        self._remarks.setdefault((remark, setting), []).append(name)

    def _value(self, name: str, column: Column) -> str:
        spelling = self._spelling(name, column)
        cell = trimmed(column)
        if markers := self._markers(column, is_text=spelling is None):
            cell = f"if({is_among(cell, markers)}, NULL, {cell})"
            if self._file.choices.missing is None:
                listed = ", ".join(map(repr, sorted(markers)))
                self._remark(name, f"{listed} stands for NULL", "missing = ()")
        if spelling is None:
            return self._with_one_accent(name, column, cell)
        if spelling.remark and not self._is_chosen(spelling):
            is_guess = len(_rivals(column.fitting)) > 1
            option = "decimal = the mark" if spelling.type in _NUMBERS else "dates = the order"
            self._remark(name, spelling.remark, option if is_guess else "text = (the columns)")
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
        fitting = [own for own in column.fitting if own is not DOTTED_TIME or self._has_dates]
        if not fitting or fitting[0].type == "VARCHAR":
            self._explain_text(name, column)
            return None
        rivals = _rivals(fitting)
        example = column.example
        if rivals.keys() == {","} and self._may_be_lists(example):
            doubt = f"{example} may be a list, since other numbers have decimal points"
            self._file.note(f"column {name} is read as text, because {doubt}")
            return None
        if len(rivals) == 1:
            return fitting[0]
        is_number = fitting[0].type in _NUMBERS
        if is_number and not {".", ","} & set(example):
            return replace(fitting[0], remark=None)
        usual = self._usual_mark(example) if is_number else self._usual_order(example)
        if len(chosen := usual & rivals.keys()) == 1:
            return rivals[chosen.pop()]
        if is_number:
            doubt = f"the {'comma' if ',' in example else 'point'} in {example} may mark "
            doubt, settings = doubt + "decimals or thousands", ["decimal = '.'", "','"]
        else:
            doubt = f"the order of day and month in {example} is not certain"
            first, *others = map(str, rivals)
            settings = [f"dates = {first}", *others]
        self._file.note(f"column {name} is read as text, because {doubt}", " or ".join(settings))
        return None

    def _may_be_lists(self, example: str) -> bool:
        return self._separator == "," and "," in example and "." in self._shown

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

    def _with_one_accent(self, name: str, column: Column, cell: str) -> str:
        if column.is_decomposed:
            merged = f"count(DISTINCT nfc_normalize({cell})) < count(DISTINCT {cell})"
            if self._file.engine.rows(f"SELECT {merged} FROM ({self._rows})")[0][0]:
                self._remark(name, "accents are spelled in two ways, now made one")
                return f"nfc_normalize({cell})"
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

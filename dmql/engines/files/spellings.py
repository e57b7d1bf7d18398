"""The ways in which numbers, dates and flags are written, each with the SQL that reads it.

Codes such as 007, +4930, 1E5 and 20-digit numbers fit none of them, so they stay text. The
patterns mean the same to Python's `re` and to DuckDB's RE2.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from dmql.sql import literal

MARKERS = frozenset(
    {"?", "-", "--", ".", "NA", "N/A", "n/a", "na", "NULL", "null", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
)
"""What people write for a missing number or date."""
DATE_ORDERS = ("dmy", "mdy", "ymd")
FIRST_SHORT_YEAR = 1940
"""A year of two digits falls in the century that starts here."""

_DIGITS = r"0|[1-9]\d{0,14}"  # A double holds any whole number this long.
_EXPONENT = r"[eE][-+]?\d+"
_SPACES = "\u00a0\u202f\u2009"
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"[ T]\d\d:\d\d(:\d\d(\.\d{1,6}0{0,3})?)?"
_OFFSET = r"Z| UTC| ?[-+]\d\d(:?\d\d)?"
_YEAR = r"(1[6-9]\d\d|2[01]\d\d|[29]999)"  # Systems write 9999 for no end. 5040-1-13 is a code.
_UNITS = ("", "$", "€", "£", "¥", "₹", "%")
_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_MONTH_NAME = r"(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_CLOCK = r",? \d\d?:\d\d(:\d\d(\.\d{1,6})?)?( [AaPp][Mm])?"
_CLOCK_FORMATS = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "")


@dataclass(frozen=True)
class Spelling:
    type: str
    pattern: str
    convert: Callable[[str], str] = str
    """From SQL for the text, to SQL that a cast to the type can finish."""
    custom: str | None = None
    """The decimal mark or the order of dates, where another spelling could read the text too."""
    remark: str | None = None
    """What a notice says of a column that is read so."""
    unit: str = ""
    """The currency or percent sign that every value has."""

    def value(self, cell: str) -> str:
        return f"try_cast({self.convert(cell)} AS {self.type})"

    def fits(self, cell: str) -> str:
        is_valid = f"{self.value(cell)} IS NOT NULL"
        if self.type == "DOUBLE":  # Too great an exponent gives infinity.
            is_valid = f"isfinite({self.value(cell)}) OR strlen({cell}) < 5"
        return f"if(regexp_full_match({cell}, {literal(self.pattern)}), {is_valid}, false)"

    def matcher(self) -> Callable[[str], object]:
        """For a first look in Python. It lets through what only the cast refuses, such as 31/02."""
        return re.compile(self.pattern, re.ASCII).fullmatch


INTEGER = Spelling("BIGINT", r"0|-?[1-9]\d{0,18}")
FRACTION = Spelling(
    "DOUBLE",
    rf"-?({_DIGITS}|({_DIGITS})?\.\d+({_EXPONENT})?|\d[eE][-+]\d+|inf)|nan|NaN",
    custom=".",
)
DOTTED_TIME = Spelling(
    "TIME",
    r"\d\d\.\d\d\.\d\d",
    lambda cell: f"replace({cell}, '.', ':')",
    remark="points divide hours, minutes and seconds",
)
QUANTITY = Spelling(
    "VARCHAR",
    r"[-+]?[$€£¥] ?-?[\d.,]+|-?[\d.,]*\d( ?[%$€£]| [A-Za-z]{1,3})",
)
"""A number with any unit. It stays text, and is known only so that a notice can say so."""
ADDRESS = Spelling("VARCHAR", r"(1?\d?\d|2[0-5]\d)(\.(1?\d?\d|2[0-5]\d)){3}")
"""192.168.100.200 stays text, although its points could group thousands."""
COMMON_NUMBERS = {"1": r"-?[1-9]\d{0,14}|0", "1.5": rf"-?({_DIGITS})\.(\d\d?|\d{{4,}})"}
"""By an example, the patterns of values that fit just the spellings that it fits."""


@cache
def spellings(decimal: str | None, dates: str | None) -> tuple[Spelling, ...]:
    """Those that the options allow, the plainest first."""
    numbers = (_numbers(mark, is_given=bool(decimal)) for mark in decimal or ".,")
    return (
        INTEGER,
        *([] if decimal == "," else [FRACTION]),
        Spelling("BOOLEAN", "true|false|True|False|TRUE|FALSE"),
        Spelling("DATE", _ISO_DATE),
        Spelling("TIMESTAMP", f"{_ISO_DATE}({_ISO_TIME})?"),
        Spelling("TIMESTAMPTZ", f"{_ISO_DATE}{_ISO_TIME}({_OFFSET})", _with_offset_joined),
        Spelling("TIME", r"([01]?\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?"),
        ADDRESS,
        *(spelling for own in numbers for spelling in own),
        *(_amount(mark, unit) for unit in _UNITS for mark in decimal or ".,"),
        *_dates(dates),
        DOTTED_TIME,
        QUANTITY,
    )


def number_in(cell: str, decimal: str) -> str:
    """SQL for the number in a cell that has this decimal mark, however else it is written."""
    _, plain = _numbers(decimal, is_given=True)
    return f"coalesce({plain.value(cell)}, {_amount(decimal, '').value(cell)})"


def _with_offset_joined(cell: str) -> str:
    return f"replace(replace({cell}, ' +', '+'), ' -', '-')"


def _numbers(decimal: str, *, is_given: bool) -> Iterator[Spelling]:
    """123 456 789 may be a list or a phone number, so a plain space groups digits only if asked."""
    marks = _grouping_marks(decimal) + " " * is_given
    whole = rf"[-−]?({_DIGITS}|[1-9]\d{{0,2}}([{marks}]\d{{3}}){{1,4}})"
    fraction = rf"[{decimal}]\d+({_EXPONENT})?"

    def convert(cell: str) -> str:
        return f"translate({cell}, {literal(f'−{decimal}{marks}')}, '-.')"

    remark = _marks_explained(decimal)
    yield Spelling("BIGINT", whole, convert, decimal, remark)
    pattern = rf"{whole}({fraction})?|\+({_DIGITS}){fraction}|-?\d[eE][-+]\d+|-?inf|nan|NaN"
    yield Spelling("DOUBLE", pattern, convert, decimal, remark)


def _amount(decimal: str, unit: str) -> Spelling:
    """A number as accounts show it: $1,200.50, (7.50), 1 200,50- or 12%. Their $ - is zero."""
    marks, fraction = _grouping_marks(decimal), rf"[{decimal}]\d+"
    grouped = rf"[1-9]\d{{0,2}}([{marks}]\d{{3}}){{1,4}}"
    size = rf"(({_DIGITS}|[1-9]\d{{0,2}}([{marks} ]\d{{3}}){{1,4}})({fraction})?)"
    sign, gap = f"[{unit}]", f"[ {_SPACES}]*"
    if unit == "%":
        pattern = _signed(size + gap + sign)
    elif unit:
        bare = f"({_signed(size)}|-)"
        either = f"({sign}{gap}{size}|{size}{gap}{sign})"
        pattern = f"{_signed(either)}|{sign}{gap}{bare}|{bare}{gap}{sign}"
    else:  # +49, (30) and 123 456 may be parts of phone numbers, and 2- a grade.
        certain = rf"({grouped}|({_DIGITS}|{grouped}|[1-9]\d{{0,2}}( \d{{3}}){{1,4}}){fraction})"
        pattern = f"{_signed(certain)}|[-−]?({_DIGITS})"

    def convert(cell: str) -> str:
        digits = f"replace(regexp_replace({cell}, '[^0-9{decimal}]', '', 'g'), ',', '.')"
        minus = rf"if(regexp_matches({cell}, '[-−(].*\d|\d.*-'), '-0', '0')"
        return f"{minus} || {digits}" + " || 'e-2'" * (unit == "%")

    return Spelling("DOUBLE", pattern, convert, decimal, _marks_explained(decimal), unit)


def _signed(size: str) -> str:
    return rf"[-+−]?{size}|{size}-|\({size}\)"


def _grouping_marks(decimal: str) -> str:
    return (",'’" if decimal == "." else ".") + _SPACES


def _marks_explained(decimal: str) -> str:
    grouping, point = ("commas", "points") if decimal == "." else ("points", "commas")
    return f"{point} are decimal marks, and any {grouping} group thousands"


def _dates(order: str | None) -> Iterator[Spelling]:
    for year, code in ((_YEAR, "%Y"), (r"\d\d", "%y")):
        is_short = code == "%y"
        signs = dict.fromkeys(DATE_ORDERS, "-./")
        if is_short and not order:  # Nobody writes 24/04/25 year first, or 04.25.24 month first.
            signs |= {"mdy": "-/", "ymd": "-"}
        parts = {"d": (_DAY, "%d"), "m": (_MONTH, "%m"), "y": (year, code)}
        for own in DATE_ORDERS:
            if order in (None, own) or (own == "ymd" and not is_short):
                patterns, codes = zip(*(parts[letter] for letter in own), strict=True)
                # 1.2.10 is a version.
                pattern = "|".join(
                    r"\.".join([r"\d\d"] * 3)
                    if sign == "." and is_short
                    else f"[{sign}]".join(patterns)
                    for sign in signs[own]
                )
                is_certain = own == "ymd" and not is_short
                yield from _with_clock(pattern, [" ".join(codes)], None if is_certain else own)
        named = f"{_DAY}[- ]{_MONTH_NAME}[- ]{year}|{_MONTH_NAME} {_DAY},? {year}"
        formats = [f"{start} {code}" for start in ("%d %b", "%d %B", "%b %d", "%B %d")]
        yield from _with_clock(named, formats, None)


def _with_clock(date: str, formats: list[str], order: str | None) -> Iterator[Spelling]:
    """The spelling of a date alone, and that of a date that a time may follow."""
    is_short = "%y" in formats[0]
    words = {
        "dmy": "dates are day first",
        "mdy": "dates are month first",
        "ymd": "dates are year first",
    }
    century = f"years of two digits run from {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}"
    remark = ", and ".join(filter(None, [order and words[order], century * is_short])) or None
    for kind, clock, endings in (("DATE", "", ("",)), ("TIMESTAMP", _CLOCK, _CLOCK_FORMATS)):
        timed = [start + end for start in formats for end in endings]
        pattern = f"({date})({clock})?" if clock else date
        yield Spelling(kind, pattern, _date_reader(timed, is_short=is_short), order, remark)


def _date_reader(formats: list[str], *, is_short: bool) -> Callable[[str], str]:
    def convert(cell: str) -> str:
        spaced = rf"regexp_replace({cell}, '^(\w+)\W+(\w+)\W+(\d+),?', '\1 \2 \3')"
        time = f"try_strptime({spaced}, {literal(formats)})"
        if not is_short:
            return time
        return f"{time} - to_years(if(year({time}) >= {FIRST_SHORT_YEAR + 100}, 100, 0))"

    return convert

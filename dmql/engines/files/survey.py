"""Finds the spellings that fit every value of each column.

Most columns are written throughout as in their first rows, which one cheap scan confirms. Only the
others have each value tried against several spellings.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from string import ascii_letters, digits
from typing import NamedTuple

from dmql.engines.duckdb_engine import Engine
from dmql.engines.files.spellings import COMMON_NUMBERS, MARKERS, Spelling
from dmql.sql import literal

TEXT_MARKER = "?"
"""Among words, NA and - may mean something."""
_MOST_CHECKS = 32
"""Each takes DuckDB milliseconds to prepare, so the columns of a wide table share them."""
_PUNCTUATION = {"\u00a0": " ", "‘": "'", "’": "'", "“": '"', "”": '"', "–": "-"}
_NARROW = ascii_letters + digits
_FULL_WIDTH = "".join(chr(ord(own) + 0xFEE0) for own in _NARROW)


class Group(NamedTuple):
    """The values of a column that the same spellings fit."""

    spellings: list[Spelling]
    size: int
    example: str


@dataclass
class Column:
    cell: str
    """Its name in the SQL."""
    sample: list[str]
    """Its first values that are not empty."""
    candidates: Sequence[Spelling]
    is_verbatim: bool = False
    """Whether the user has asked for its text."""
    groups: list[Group] = field(default_factory=list)
    markers: Counter[str] = field(default_factory=Counter)
    """The cells that may stand for a missing value, which are in no group."""
    is_padded: bool = False
    is_irregular: bool = False
    """Whether some value is not in its normal form."""
    has_signs: bool = False
    """Whether some value other than a marker is one mark of punctuation."""

    @property
    def fitting(self) -> list[Spelling]:
        common = self.groups[0].spellings if self.groups else []
        return [own for own in common if all(own in group.spellings for group in self.groups)]

    @property
    def example(self) -> str:
        """The value that says most about how the column is written."""
        groups = [own for own in self.groups if {".", ","} & set(own.example)] or self.groups
        return min(groups, key=lambda group: (len(group.spellings), group.example)).example


def survey(
    engine: Engine, rows: str, columns: list[Column], missing: Collection[str] | None
) -> None:
    """Fills in what the columns hold. `missing` are the markers that the user has named."""
    markers = MARKERS if missing is None else missing
    in_text = {TEXT_MARKER} if missing is None else missing
    guessed: dict[Spelling | None, list[Column]] = {}
    for column in columns:
        if (guess := _guess(column, markers)) is not None:
            guessed.setdefault(guess[0] if guess else None, []).append(column)
    size = len(columns) // _MOST_CHECKS + 1
    batches = [
        (guess, own[start : start + size])
        for guess, own in guessed.items()
        for start in range(0, len(own), size)
    ]
    checks = ", ".join(_holds_throughout(batch, guess, in_text) for guess, batch in batches)
    verdicts = engine.rows(f"SELECT {checks} FROM ({rows})")[0] if checks else ()
    for (guess_of_batch, batch), holds, is_irregular in zip(
        batches, verdicts[::2], verdicts[1::2], strict=True
    ):
        if holds and not (is_irregular and batch[1:]):  # A batch does not tell which column is.
            for column in batch:
                fitting = [guess_of_batch] if guess_of_batch else []
                column.groups = [Group(fitting, len(column.sample), column.sample[0])]
                column.is_irregular = bool(is_irregular)
    if others := [column for column in columns if not column.groups]:
        _look_closely(engine, rows, others, markers)


def _guess(column: Column, markers: Collection[str]) -> list[Spelling] | None:
    """The one spelling that the sample points to, no spelling for text, or None if in doubt."""
    sample = column.sample
    if not sample or any(value in markers for value in sample):
        return None
    fitting = (own for own in column.candidates if all(map(own.matcher(), sample)))
    if (first := next(fitting, None)) is None:
        return None if _likely(column, markers) else []
    is_contested = first.custom and any(own.custom not in (None, first.custom) for own in fitting)
    return None if is_contested or first.type == "VARCHAR" else [first]


def _likely(column: Column, markers: Collection[str]) -> list[Spelling]:
    """Those that fit at least half of the sample."""
    values = [value for value in column.sample if value not in markers]
    return [
        own
        for own in column.candidates
        if 2 * sum(1 for _ in filter(own.matcher(), values)) >= len(values)
    ]


def _holds_throughout(batch: list[Column], guess: Spelling | None, markers: Collection[str]) -> str:
    """Two aggregates: whether every value is spelled so or is tidy text, and one is irregular."""
    cells = ", ".join(column.cell for column in batch)
    is_irregular = "false" if guess else f"bool_or({_is_irregular(f'concat({cells})')})"
    cell = batch[0].cell if len(batch) == 1 else "cell"
    is_plain = guess.fits(cell) if guess else f"trim({cell}) = {cell}"
    excluded = [marker for marker in markers if not guess or guess.matcher()(marker)]
    holds = f"{cell} IS NULL OR {is_plain} AND NOT {is_among(cell, excluded)}"
    if len(batch) > 1:
        holds = f"NOT list_contains(list_transform([{cells}], lambda cell: {holds}), false)"
    return f"bool_and({holds}), {is_irregular}"


def _look_closely(
    engine: Engine, rows: str, columns: list[Column], markers: Collection[str]
) -> None:
    tried: dict[Spelling, list[str]] = {}
    for column in columns:
        column.candidates = _likely(column, markers)
        for spelling in column.candidates:
            tried.setdefault(spelling, []).append(column.cell)
    bits = {spelling: 1 << place for place, spelling in enumerate(tried)}
    flags = (
        f"CASE WHEN NOT {is_among('name', cells)} THEN 0 "
        f"WHEN {spelling.fits('value')} THEN {bits[spelling]}::BIGINT ELSE 0 END"
        for spelling, cells in tried.items()
    )
    shortcuts = (
        f"WHEN regexp_full_match(value, {literal(pattern)}) "
        f"THEN {sum(bit for own, bit in bits.items() if own.matcher()(example))}"
        for example, pattern in COMMON_NUMBERS.items()
    )
    by_cell = {column.cell: column for column in columns}
    narrowed = f"SELECT {', '.join(by_cell)} FROM ({rows})"
    summary = engine.rows(f"""
        SELECT name, if(value = '' OR {is_among("value", markers)}, value, NULL) AS marker,
            CASE {" ".join(shortcuts)} ELSE {" + ".join(flags) or 0} END AS fits,
            count(*), min(value), bool_or(value <> cell),
            bool_or({_is_irregular("value")}), bool_or(value IN ('!', ',', ';', ':'))
        FROM (
            SELECT name, cell, trim(cell) AS value
            FROM (UNPIVOT ({narrowed}) ON * INTO NAME name VALUE cell)
        )
        GROUP BY name, marker, fits
    """)
    for name, marker, fits, size, example, is_padded, is_irregular, has_signs in summary:
        column = by_cell[name]
        column.is_padded |= is_padded
        column.is_irregular |= is_irregular
        column.has_signs |= has_signs
        if marker is None:
            spellings = [own for own in column.candidates if fits & bits[own]]
            column.groups.append(Group(spellings, size, example))
        elif marker:
            column.markers[marker] += size


def normalized(cell: str) -> str:
    """One form of what a keyboard, a word processor or a web page may write in another."""
    plain = f"nfc_normalize({cell})"
    for odd, usual in _PUNCTUATION.items():
        plain = f"replace({plain}, '{odd}', {literal(usual)})"
    narrowed = f"translate({plain}, '{_FULL_WIDTH}', '{_NARROW}')"  # It is slow, and seldom needed.
    return f"if(regexp_matches({cell}, '[{_FULL_WIDTH}]'), {narrowed}, {plain})"


def _is_irregular(cell: str) -> str:
    """Whether `normalized` would change it."""
    has_forms = f"regexp_matches({cell}, '[{''.join(_PUNCTUATION)}{_FULL_WIDTH}]')"
    return f"({has_forms} OR nfc_normalize({cell}) <> {cell})"


def is_among(cell: str, texts: Collection[str]) -> str:
    return f"({cell} IN ({', '.join(map(literal, sorted(texts)))}))" if texts else "false"

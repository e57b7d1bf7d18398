"""Leaves out the subtotals within a table. A product can be named Total, so the sums decide."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import Row
from dmql.engines.files.shapes import TOTAL_WORDS, counts_evenly, shape
from dmql.engines.files.spellings import number_in
from dmql.errors import Error
from dmql.sql import literal
from dmql.wording import counted

Numbers = NDArray[np.float64]

TOLERANCE = 0.001
"""A total is often added up before its terms are rounded."""
_WIDE_TOLERANCE = 0.05
"""For rows with both a label and a gap, whose terms may be rounded to few digits."""
MANY_TERMS = 5
"""A row of data is not the sum of this many others by chance."""
KEEP_TOTALS = "totals = true"

_SUBTOTAL = "sub[- ]?(totals?|totale|totaal)|sous-total|zwischensumme|小[计計]"
_WORD = f"({TOTAL_WORDS}|{_SUBTOTAL}|(gesamt)?ergebnis)"
# It means the same to Python's `re` and to DuckDB's RE2.
_LABEL = re.compile(rf"(?i)[ *]*({_WORD}([ :(].{{0,40}})?|.{{1,40}} {_WORD})[ :.*]*")
_ANY_WORD = re.compile(_WORD)
_BARE_LABEL = re.compile(rf"(?i)\W*{_WORD}\W*")
_PLAIN_LABEL = re.compile(rf"(?![a-z])(?i:{_SUBTOTAL})\W*")
_LAST_ROWS = 3
"""The last group's subtotal is among them, before those of the levels above."""
_TRIAL_ROWS = 10_000
_MOST_COLUMNS = 10


class _Sign(NamedTuple):
    """What marks a row that may be a subtotal, in Python and in SQL."""

    is_on: Callable[[Row], bool]
    sql: str
    takes_gaps: bool = False
    needs_gaps: bool = False


def without_subtotals(
    file: File, rows: str, sample: list[Row], last: list[Row], width: int
) -> tuple[str, list[Row]] | None:
    """SQL for the other rows' cells, and the first of them. `last` are the body's last rows."""
    for sign in _signs(sample, last[-_LAST_ROWS:], width):
        marked = [row for row in sample + last[-_LAST_ROWS:] if sign.is_on(row)]
        is_told = file.choices.totals is False and not (sign.takes_gaps or sign.needs_gaps)
        if marked and (is_told or _are_sums(file, rows, sign, marked, sample, last)):
            [(count,)] = file.engine.rows(f"SELECT count(*) FROM ({rows}) WHERE {sign.sql}")
            remark = f"{counted(count, 'row')} of totals, such as {excerpt(marked[0].text)},"
            file.note(f"{remark} {'was' if count == 1 else 'were'} left out", KEEP_TOTALS)
            others = [row for row in sample if not sign.is_on(row)]
            return f"SELECT * FROM ({rows}) WHERE NOT ({sign.sql})", others
    return None


def _signs(sample: list[Row], ends: list[Row], width: int) -> Iterator[_Sign]:
    """A label or a gap where other rows have their finest text, then both, then a label alone."""
    labels = {
        index
        for row in sample + ends
        if _ANY_WORD.search(row.text.lower())
        for index, cell in enumerate(row.cells[:width])
        if _LABEL.fullmatch(cell)
    }
    tests = [f"regexp_full_match(c{index}, {literal(_LABEL.pattern)})" for index in sorted(labels)]
    labelled = _Sign(
        lambda row: any(_LABEL.fullmatch(row.cell(index)) for index in labels),
        f"coalesce({' OR '.join(tests) or 'false'}, false)",
    )
    first = next((row for row in sample if not labelled.is_on(row)), sample[0])
    texts = [n for n, cell in enumerate(first.cells[:width]) if shape(cell) in ("text", "time")]
    if texts:
        finest = texts[-1]
        gap = f"coalesce(trim(c{finest}), '') = ''"
        if not all(row.cell(finest) or labelled.is_on(row) for row in ends):
            is_filled = f"trim(concat({', '.join(f'c{index}' for index in range(width))})) <> ''"
            sql = f"{labelled.sql} OR {gap} AND {is_filled}"
            yield _Sign(lambda row: labelled.is_on(row) or not row.cell(finest), sql, True)
        if not any(labelled.is_on(row) and row.cell(finest) for row in (sample[0], ends[-1])):
            sql = f"{labelled.sql} AND {gap}"  # It would miss a grand total in a full row.
            yield _Sign(
                lambda row: labelled.is_on(row) and not row.cell(finest), sql, needs_gaps=True
            )
    yield labelled


def _are_sums(
    file: File, rows: str, sign: _Sign, marked: list[Row], sample: list[Row], last: list[Row]
) -> bool:
    """Whether all the marked rows are. It is an error if only some of the labelled ones are."""
    others = [row for row in sample + last if not sign.is_on(row)]
    numbered = {n for row in marked for n, cell in enumerate(row.cells) if shape(cell) == "number"}
    # Row 3 is the sum of rows 1 and 2.
    columns = [n for n in sorted(numbered) if not counts_evenly([row.cell(n) for row in sample])]
    labels = {cell for row in marked for cell in row.cells if _LABEL.fullmatch(cell)}
    if not columns:
        return False
    if sign.takes_gaps:
        return _are_unlabelled_sums(file, rows, sign, [sample, last], columns)
    full = [n for n in range(len(sample[0].cells)) if all(row.cell(n) for row in others)]
    has_gap = any(not row.cell(n) for row in marked for n in full)
    is_apart = has_gap or any(map(_BARE_LABEL.fullmatch, labels))
    columns = columns if is_apart else columns[-1:]  # Each further one is a chance to add up.
    is_plain = not sign.needs_gaps and any(map(_PLAIN_LABEL.fullmatch, labels))
    if not is_plain and not _passes_trial(file, rows, sign, columns):
        return False
    terms = _terms(file, rows, sign, columns)
    if sign.needs_gaps:
        return bool(len(terms) > 1 and terms.all() and terms.max() >= 2)
    if len(terms) == 1 and sign.is_on(last[-1]) and not is_plain:
        return bool(terms[0] >= MANY_TERMS) and file.choices.footer is None
    sums = int(np.count_nonzero(terms > 1))
    # `Colgate Total` in a full row can be a sum by chance. Several such names are not.
    if not is_apart and min(len(labels), sums) < 2:
        return False
    if terms.all() and (is_plain or terms.max() >= (2 if len(terms) > 1 else MANY_TERMS)):
        return True
    if is_plain or 2 * sums >= len(terms):
        cause = "too few rows add up to it" if terms.all() else "not all such rows add up"
        raise Error(
            f"{file.name} has {excerpt(marked[0].text)}, which may be a total or data: {cause}.",
            hint=f"To leave out every row with such a label, {advice('totals = false')} "
            f"To read them as data, write {KEEP_TOTALS}.",
        )
    return False


def _are_unlabelled_sums(
    file: File, rows: str, sign: _Sign, stretches: list[list[Row]], columns: list[int]
) -> bool:
    """With no word to go by, each cell must be a sum or say what is true of its whole group."""
    marked = [row for own in stretches for row in own if sign.is_on(row)]
    cells = {cell for row in marked for cell in enumerate(row.cells) if shape(cell[1])}
    texts = {n for n, cell in cells if shape(cell) != "number" and not _LABEL.fullmatch(cell)}
    if not all(_names_groups(stretches, sign, index) for index in texts):
        return False
    measures = [index for index in columns if not _names_groups(stretches, sign, index)]
    # Every third line of an order is the sum of lines 1 and 2.
    if len({tuple(map(row.cell, measures)) for row in marked}) < 2:
        return False
    if not _passes_trial(file, rows, sign, measures):
        return False
    terms = np.array([_terms(file, rows, sign, [index]) for index in measures[-_MOST_COLUMNS:]])
    return bool(terms.all() and (terms.max(axis=0) - 1).sum() >= MANY_TERMS - 2)


def _names_groups(stretches: list[list[Row]], sign: _Sign, index: int) -> bool:
    """Whether what each marked row has in a column is true of the rows above it, or below."""

    def agreements(step: int) -> Iterator[bool]:
        for stretch in stretches:
            said = ""
            for row in stretch[::step]:
                cell = row.cell(index)
                if sign.is_on(row):
                    said = "" if _LABEL.fullmatch(cell) else cell
                elif said and cell:
                    yield cell == said

    return any(set(agreements(step)) == {True} for step in (1, -1))


def _passes_trial(file: File, rows: str, sign: _Sign, columns: list[int]) -> bool:
    """It spares ordinary files a scan. It may cut the last group short."""
    trial = _terms(file, f"FROM ({rows}) LIMIT {_TRIAL_ROWS}", sign, columns)[:-1]
    return 2 * int(np.count_nonzero(trial)) >= len(trial)


def _terms(file: File, rows: str, sign: _Sign, columns: list[int]) -> Numbers:
    """Of each marked row, how many rows add up to it, or else 0, in the column that fits best."""
    numbers = [number_in(f"trim(c{n})", mark) for n in columns[-_MOST_COLUMNS:] for mark in ".,"]
    parts = ", ".join(
        f"sum(n{n}) FILTER (is_marked), sum(n{n}) FILTER (NOT is_marked)"
        for n in range(len(numbers))
    )
    # Run 0 has the rows before the first mark, and each other run starts with its mark.
    found = file.engine.rows(f"""
        SELECT run, count(*) FILTER (NOT is_marked AND is_counted), {parts}
        FROM (
            SELECT sum(is_marked::INTEGER) OVER (ROWS UNBOUNDED PRECEDING) AS run, *,
                list_bool_or([{", ".join(f"n{n} <> 0" for n in range(len(numbers)))}]) AS is_counted
            FROM (
                SELECT {sign.sql} AS is_marked,
                    {", ".join(f"{number} AS n{n}" for n, number in enumerate(numbers))}
                FROM ({rows})
            )
        )
        GROUP BY run
    """)
    table = np.array(found, np.float64)
    runs = np.zeros((int(table[:, 0].max()) + 1, table.shape[1] - 1))
    runs[table[:, 0].astype(int)] = np.nan_to_num(table[:, 1:], posinf=0, neginf=0)
    sizes, tolerance = runs[:, 0], _WIDE_TOLERANCE if sign.needs_gaps else TOLERANCE
    readings = (
        _terms_above(totals[1:][::step], sums[::step], sizes[::step], tolerance)[::step]
        for totals, sums in zip(runs.T[1::2], runs.T[2::2], strict=True)
        if totals.any()
        for step in (1, -1)  # A total may also stand above its rows.
    )
    return max(readings, key=np.count_nonzero, default=np.zeros(len(runs) - 1))


def _terms_above(totals: Numbers, sums: Numbers, sizes: Numbers, tolerance: float) -> Numbers:
    """Total n follows run n. It covers that run, all runs so far, or at the top all runs."""
    running, counts = (np.concatenate([[0], own.cumsum()]) for own in (sums, sizes))
    terms, adds_up = np.zeros(len(totals)), partial(np.isclose, rtol=tolerance, atol=0)
    for covered, size in (
        (np.where(counts[1:-1] == 0, running[-1], np.nan), counts[-1]),
        (running[1:-1], counts[1:-1]),
        (sums[:-1], sizes[:-1]),
    ):
        terms = np.where(adds_up(covered, totals), np.maximum(size * (totals != 0), 1), terms)
    # One that follows another is of a higher level, and covers several runs.
    for place in np.flatnonzero((terms == 0) & (sizes[:-1] == 0))[:_TRIAL_ROWS]:
        for start in np.flatnonzero(adds_up(running[place] - running[:place], totals[place]))[-1:]:
            terms[place] = counts[place] - counts[start]
    return terms

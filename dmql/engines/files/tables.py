"""Reads the table in a grid."""

from collections.abc import Sequence

from dmql.engines.files.file import File
from dmql.engines.files.grid import Grid, Row
from dmql.engines.files.layout import find_layout
from dmql.engines.files.spellings import FRACTION, Spelling, spellings
from dmql.engines.files.survey import Column
from dmql.engines.files.totals import without_totals
from dmql.engines.files.typed import Typing, trimmed
from dmql.errors import Error, unknown
from dmql.sql import named_apart, quote_name


def table_sql(file: File, grid: Grid) -> str:
    layout = find_layout(file, grid)
    rows, sample = without_totals(file, grid, layout)
    headings = _headings(file, layout.headings, sample)
    names = column_names(headings)
    candidates: Sequence[Spelling] = spellings(file.choices.decimal, file.choices.dates)
    if grid.separator is None and FRACTION not in candidates:  # A cell's number has a point.
        candidates = [candidates[0], FRACTION, *candidates[1:]]
    verbatim = _verbatim(file, names)
    columns = {
        name: Column(
            f"c{index}",
            [cell for row in sample if (cell := row.cell(index))],
            () if name in verbatim else candidates,
            is_verbatim=name in verbatim,
        )
        for index, name in enumerate(names)
    }
    values = Typing(file, rows, columns, grid.separator).values
    outputs = [
        f"{values[name]} AS {quote_name(name)}"
        for heading, (name, column) in zip(headings, columns.items(), strict=True)
        if heading or column.groups or column.markers
    ]
    if not outputs:
        raise Error(f"{file.name} has no values in the rows that were read.")
    filled = f"coalesce({', '.join(map(trimmed, columns.values()))}) IS NOT NULL"
    return f"SELECT {', '.join(outputs)} FROM ({rows}) AS _dmql_cells WHERE {filled}"


def column_names(headings: Sequence[str]) -> list[str]:
    names = (heading.replace("\0", "") or f"column{n}" for n, heading in enumerate(headings))
    return named_apart(names, ())


def _headings(file: File, found: list[str], sample: list[Row]) -> list[str]:
    given = list(file.choices.names)
    unnamed = range(len(given), len(found)) if given else ()
    if len(given) > len(found) or any(found[n] or any(r.cell(n) for r in sample) for n in unnamed):
        raise Error(f"names lists {len(given)} columns, and {file.name} has {len(found)}.")
    return given + found[len(given) :]


def _verbatim(file: File, names: list[str]) -> set[str]:
    known = {name.lower(): name for name in names}
    for name in file.choices.text:
        if name.lower() not in known:
            raise unknown(f"column of {file.name}", name, names, None)
    return {known[name.lower()] for name in file.choices.text}

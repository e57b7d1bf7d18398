"""Reads the table in a grid."""

from collections.abc import Sequence

from dmql.engines.files.file import File, excerpt
from dmql.engines.files.grid import Grid, Row
from dmql.engines.files.layout import TOTAL, Layout, find_layout
from dmql.engines.files.spellings import FRACTION, Spelling, spellings, written_number
from dmql.engines.files.survey import Column
from dmql.engines.files.typed import Typing, trimmed
from dmql.errors import Error, unknown
from dmql.sql import literal, named_apart, quote_name

_TOTAL_TOLERANCE = 0.001
"""A total is often added up before its terms are rounded."""


def table_sql(file: File, grid: Grid) -> str:
    layout = find_layout(file, grid)
    rows, sample = _without_totals(file, grid, layout)
    headings = _headings(file, layout.headings)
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


def _headings(file: File, found: list[str]) -> list[str]:
    given = list(file.choices.names)
    if len(given) > len(found) or (given and any(found[len(given) :])):
        raise Error(f"names lists {len(given)} columns, and {file.name} has {len(found)}.")
    return given + found[len(given) :]


def _verbatim(file: File, names: list[str]) -> set[str]:
    known = {name.lower(): name for name in names}
    for name in file.choices.text:
        if name.lower() not in known:
            raise unknown(f"column of {file.name}", name, names, None)
    return {known[name.lower()] for name in file.choices.text}


def _without_totals(file: File, grid: Grid, layout: Layout) -> tuple[str, list[Row]]:
    """SQL for the body's cells, and its first rows. A firm can be named Total, so sums decide."""
    body, sample = layout.body, layout.sample
    rows = grid.cells(body)
    if file.choices.footer is not None or len(grid.tail) <= body.footer or len(sample) < 2:
        return rows, sample
    last = grid.tail[-1 - body.footer]
    if not TOTAL.fullmatch(last.filled[0]):
        return rows, sample
    if not _adds_up(file, rows, last.cells[: body.width]):
        file.note(
            f"the last row was read as data: {excerpt(last.text)}", f"footer = {body.footer + 1}"
        )
        return rows, sample
    file.note(f"the row of totals was left out: {excerpt(last.text)}", f"footer = {body.footer}")
    rows = grid.cells(body._replace(footer=body.footer + 1))
    return rows, [row for row in sample if row.cells != last.cells]


def _adds_up(file: File, rows: str, cells: list[str]) -> bool:
    """Whether one of the cells is the sum of the others in its column."""
    checks = []
    for spelling in map(written_number, ".,"):
        for index, cell in enumerate(cells):
            if spelling.matcher()(cell):
                total, term = spelling.value(literal(cell)), spelling.value(f"trim(c{index})")
                checks.append(f"abs(sum({term}) - 2 * {total}) < {_TOTAL_TOLERANCE} * abs({total})")
    return bool(checks) and any(file.engine.rows(f"SELECT {', '.join(checks)} FROM ({rows})")[0])

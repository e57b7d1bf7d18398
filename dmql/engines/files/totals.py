"""Leaves out a last row of totals. A firm can be named Total, so the sums decide."""

from dmql.engines.files.file import File, excerpt
from dmql.engines.files.grid import Grid, Row
from dmql.engines.files.layout import TOTAL, Layout
from dmql.engines.files.shapes import shape
from dmql.engines.files.spellings import number_in
from dmql.sql import literal

_TOLERANCE = 0.001
"""A total is often added up before its terms are rounded."""
_MANY_TERMS = 5
"""A row of data is not the sum of this many others by chance."""


def without_totals(file: File, grid: Grid, layout: Layout) -> tuple[str, list[Row]]:
    """SQL for the body's cells, and its first rows."""
    body, sample = layout.body, layout.sample
    rows = grid.cells(body)
    if file.choices.footer is not None or len(grid.tail) <= body.footer or len(sample) < 2:
        return rows, sample
    last = grid.tail[-1 - body.footer]
    cells = {index: cell for index, cell in enumerate(last.cells[: body.width]) if shape(cell)}
    if TOTAL.fullmatch(last.filled[0]):
        terms = _terms(file, rows, cells)[1:] or [0]
        if min(terms) < 2 and max(terms) < _MANY_TERMS:
            remark = f"the last row was read as data: {excerpt(last.text)}"
            file.note(remark, f"footer = {body.footer + 1}")
            return rows, sample
    elif not _lacks_label(last, sample) or min(_terms(file, rows, cells)) < _MANY_TERMS:
        return rows, sample
    file.note(f"the row of totals was left out: {excerpt(last.text)}", f"footer = {body.footer}")
    rows = grid.cells(body._replace(footer=body.footer + 1))
    return rows, [row for row in sample if row.cells != last.cells]


def _lacks_label(last: Row, sample: list[Row]) -> bool:
    """Whether it has only numbers, and is the one row with nothing in the first column."""
    are_labelled = all(row.cells[0] for row in sample if row.cells != last.cells)
    return are_labelled and not last.cells[0] and set(map(shape, last.filled)) == {"number"}


def _terms(file: File, rows: str, cells: dict[int, str]) -> list[int]:
    """Of each cell, how many other values of its column add up to it, or else 0."""
    counts = (
        f"greatest({', '.join(_terms_sql(cell, f'trim(c{index})', mark) for mark in '.,')})"
        if shape(cell) == "number"
        else "0"
        for index, cell in cells.items()
    )
    return list(file.engine.rows(f"SELECT {', '.join(counts)} FROM ({rows}) LIMIT 1")[0])


def _terms_sql(cell: str, column: str, decimal: str) -> str:
    total, term = number_in(literal(cell), decimal), number_in(column, decimal)
    adds_up = f"abs(sum({term}) - 2 * {total}) < {_TOLERANCE} * abs({total})"
    return f"if({adds_up}, count(nullif({term}, 0)) - 1, 0)"

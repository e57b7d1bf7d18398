"""Leaves out rows of totals. A firm can be named Total, so the sums decide."""

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import Grid, Row
from dmql.engines.files.layout import Layout
from dmql.engines.files.shapes import TOTAL, shape
from dmql.engines.files.spellings import number_in
from dmql.engines.files.subtotals import KEEP_TOTALS, MANY_TERMS, TOLERANCE, without_subtotals
from dmql.errors import Error
from dmql.sql import literal


def without_totals(file: File, grid: Grid, layout: Layout) -> tuple[str, list[Row]]:
    """SQL for the body's cells, and its first rows."""
    body, sample = layout.body, layout.sample
    rows = grid.cells(body)
    if file.choices.totals or len(grid.tail) <= body.footer or len(sample) < 2:
        return rows, sample
    ends = grid.tail[: len(grid.tail) - body.footer][-len(sample) :]
    last, is_open = ends[-1], file.choices.footer is None
    cells = {index: cell for index, cell in enumerate(last.cells[: body.width]) if shape(cell)}
    is_labelled = is_open and file.choices.totals is None and TOTAL.fullmatch(last.filled[0])
    if is_labelled:
        terms = _terms(file, rows, cells)[1:] or [0]
        is_total = min(terms) >= 2 or max(terms) >= MANY_TERMS
    else:
        is_total = is_open and _lacks_label(last, sample)
        is_total = is_total and min(_terms(file, rows, cells)) >= MANY_TERMS
    if is_total:
        file.note(f"the row of totals was left out: {excerpt(last.text)}", KEEP_TOTALS)
        rows = grid.cells(body._replace(footer=body.footer + 1))
        return rows, [row for row in sample if row.cells != last.cells]
    if found := without_subtotals(file, rows, sample, ends, body.width):
        return found
    if is_labelled:
        # A pivot table gives each group's sum on the row of its name, with no word to mark it.
        if any(max(_terms(file, rows, cells, levels)) >= MANY_TERMS for levels in (2, 3)):
            raise Error(
                f"{file.name} has subtotals that no label marks: its rows add up to a multiple "
                f"of {excerpt(last.text)}.",
                hint=f"Save it without them. To read them as data, {advice(KEEP_TOTALS)}",
            )
        file.note(f"the last row was read as data: {excerpt(last.text)}", "totals = false")
    return rows, sample


def _lacks_label(last: Row, sample: list[Row]) -> bool:
    """Whether it has only numbers, and is the one row with nothing in the first column."""
    are_labelled = all(row.cells[0] for row in sample if row.cells != last.cells)
    return are_labelled and not last.cells[0] and set(map(shape, last.filled)) == {"number"}


def _terms(file: File, rows: str, cells: dict[int, str], times: int = 1) -> list[int]:
    """Of each cell, how many others of its column add up to so many times it, or else 0."""
    counts = (
        f"greatest({', '.join(_terms_sql(cell, index, mark, times) for mark in '.,')})"
        if shape(cell) == "number"
        else "0"
        for index, cell in cells.items()
    )
    return list(file.engine.rows(f"SELECT {', '.join(counts)} FROM ({rows}) LIMIT 1")[0])


def _terms_sql(cell: str, index: int, decimal: str, times: int) -> str:
    total, term = number_in(literal(cell), decimal), number_in(f"trim(c{index})", decimal)
    adds_up = f"abs(sum({term}) - {times + 1} * {total}) < {TOLERANCE} * abs({total})"
    return f"if({adds_up}, count(nullif({term}, 0)) - 1, 0)"

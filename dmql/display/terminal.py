"""A result as a terminal shows it: in its natural look, with bars, and fitted to the screen."""

import math
import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from dmql.display import aligned, looks, profiles
from dmql.display.aligned import GAP, Shown, shown_columns, width_of
from dmql.display.dendrogram import dendrogram_lines, is_dendrogram
from dmql.display.escape import one_line
from dmql.display.fitting import clipped, fit, folded, natural_width, total_width
from dmql.display.summaries import crosstab, labels_of
from dmql.display.trees import conditions_of
from dmql.wording import counted

BOLD, DIM, RED, CYAN = "1", "2", "31", "36"

_FEWEST_ROWS, _MOST_ROWS = 8, 40
_FRAME = 4
"""The lines of a table that are no rows."""
_MARGIN = _FRAME + 3
"""With those for the statement, its time and the next prompt."""
_MOST_LEAVES = 200
_LINES_A_CELL = 4
_WHOLE_CELL = 1_000
_SHORTEST_BAR, _LONGEST_BAR = 6, 20
_LONGEST_LISTING = 50
_GAP_ROW = "…"
_EIGHTHS = " ▏▎▍▌▋▊▉"


class Screen(NamedTuple):
    width: int
    height: int
    has_colour: bool = False
    advice: str = ""
    """How to see what does not fit."""

    def painted(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.has_colour and text.strip() else text

    @property
    def rows(self) -> int:
        return min(max(self.height - _MARGIN, _FEWEST_ROWS), _MOST_ROWS)


@dataclass
class _Sheet:
    columns: list[Shown]
    footer: list[str]
    measure: str | None = None
    """The heading of the column that gets bars."""
    is_cut: bool = False
    from_right: bool = False
    lines_a_cell: int = _LINES_A_CELL
    main: set[int] = field(default_factory=set)
    """The places of the columns that hold what was found."""


def screen_lines(
    table: pa.Table, display: str | None, screen: Screen, rows: int | None = None
) -> list[str]:
    """Given a number of `rows`, it shows that many at their full width, for a pager."""
    look = display or looks.look_of(table)
    if look == "tree" and is_dendrogram(table):
        lines = [line.removesuffix("\n") for line in dendrogram_lines(table)]
        return lines if rows else [clipped(line, screen.width) for line in lines]
    # One value, such as a model's SQL, and DuckDB's drawing of a plan are of no use in pieces.
    is_whole = table.num_columns == 1 and len(table) == 1
    if aligned.is_plan(table):
        sheet = _Sheet(aligned.plan_columns(table), [], lines_a_cell=_WHOLE_CELL)
        is_whole = len(sheet.columns) == 1
    elif look in ("tree", "rules") and (paths := conditions_of(table)):
        sheet = _path_sheet(table, paths, look, screen, rows or _MOST_LEAVES)
    elif spread := (None if display else _crosstab_sheet(table, screen, rows or _MOST_ROWS)):
        sheet = spread
    elif rows or is_whole:
        sheet = _row_sheet(aligned.reshaped(table, look), look, rows or 1, shows_end=False)
    else:
        return _fitted_rows(aligned.reshaped(table, look), look, screen)
    return _drawn(sheet, screen, sys.maxsize if rows or is_whole else screen.width)


def _fitted_rows(table: pa.Table, look: str, screen: Screen) -> list[str]:
    """Mined rows come best first, so the first are shown. Of others, the last are too."""
    is_short = len(table) <= _MOST_ROWS
    most = _MOST_ROWS if is_short else screen.rows
    while True:
        sheet = _row_sheet(table, look, most, shows_end=not looks.statement_of(table))
        is_too_wide = total_width(map(natural_width, sheet.columns)) > screen.width
        if len(table) == 1 and is_too_wide and look != "rules":
            names, values = zip(*(column.cells for column in sheet.columns), strict=True)
            columns = [Shown(["column", *names]), Shown(["value", *values])]
            return _drawn(_Sheet(columns, sheet.footer, main={1}), screen, screen.width)
        if is_too_wide and looks.task_of(table) == "SUMMARY" and "mean" in table.column_names:
            return _summary_lines(table, screen)
        lines = _drawn(sheet, screen, screen.width)
        if is_short or len(lines) <= screen.rows + _FRAME or most <= _FEWEST_ROWS:
            return lines
        most = max(most * (screen.rows + _FRAME) // len(lines), _FEWEST_ROWS)


def _summary_lines(table: pa.Table, screen: Screen) -> list[str]:
    general, statistics = profiles.halves(table)
    first = _row_sheet(general, "table", screen.rows, shows_end=False)
    second = _row_sheet(statistics, "table", screen.rows, shows_end=False)
    profiles.shorten(second.columns, statistics)
    first.measure = second.measure = None
    second.footer = second.footer * second.is_cut
    lines = _drawn(first, screen, screen.width)
    return [*lines, "", *_drawn(second, screen, screen.width)] if len(statistics) else lines


def _path_sheet(
    table: pa.Table, paths: list[list[str]], look: str, screen: Screen, most: int
) -> _Sheet:
    shown = table[:most]
    others = aligned.path_columns(shown, paths[:most], look)[1:]
    room = screen.width - total_width([0, *map(natural_width, others)])
    columns = aligned.path_columns(shown, paths[:most], look, max(room, screen.width // 2))
    sheet = _Sheet(columns, [aligned.row_count(table)], looks.measure_of(shown), from_right=True)
    sheet.main = {0}
    if len(table) > most:
        sheet.footer.append(f"the first {most:,} are shown")
        sheet.is_cut = True
    return sheet


def _crosstab_sheet(table: pa.Table, screen: Screen, most: int) -> _Sheet | None:
    measures = [name for name in table.column_names if name not in labels_of(table)]
    for axis in looks.axes_to_spread(table):
        sheet = _row_sheet(crosstab(table, axis), "table", most, shows_end=False)
        if total_width(map(natural_width, sheet.columns)) <= screen.width:
            sheet.footer.insert(1, one_line(f"{', '.join(measures)}, with {axis} across"))
            sheet.measure = None
            return sheet
    return None


def _row_sheet(table: pa.Table, look: str, most: int, *, shows_end: bool) -> _Sheet:
    footer, is_cut = [aligned.row_count(table)], len(table) > most
    end = most // 2 if is_cut and shows_end else 0
    if end:
        footer.append(f"the first and last {end} are shown")
        table = pa.concat_tables([table[:end], table[-end:]])
    elif is_cut:
        footer.append(f"the first {most:,} are shown")
        table = table[:most]
    columns = shown_columns(table, one_line, is_polished=look == "polished")
    sheet = _Sheet(columns, footer, looks.measure_of(table), is_cut)
    findings = looks.findings_of(table)
    sheet.main = {
        place
        for place, name in enumerate(table.column_names)
        if name in findings and not columns[place].right_aligned
    }
    if look == "rules" and (sides := aligned.rule_sides(table)):
        for place, arrow in zip(sides, ("", "=> "), strict=True):
            heading, *_ = columns[place].cells
            cells = (arrow + cell for cell in aligned.unbracketed(columns[place]))
            columns[place].cells = [" " * len(arrow) + heading, *cells]
        sheet.main = {*sides, table.schema.get_field_index("confidence")}
        sheet.from_right = True
    for column in columns if end else ():
        column.cells.insert(1 + end, _GAP_ROW)
    return sheet


def _drawn(sheet: _Sheet, screen: Screen, room: int) -> list[str]:
    headings = [column.cells[0] for column in sheet.columns]
    measure = headings.index(sheet.measure) if sheet.measure in headings else -1
    widths, spare = fit(
        sheet.columns, room, main={*sheet.main, measure}, from_right=sheet.from_right
    )
    columns = [sheet.columns[place] for place in widths]
    heading, *body = zip(*(column.cells for column in columns), strict=True)

    def folding(most_lines: int) -> list[list[tuple[str, ...]]]:
        return [folded(zip(row, widths.values(), strict=True), most_lines) for row in body]

    rows = folding(sheet.lines_a_cell)
    is_plain = not sheet.main and sheet.lines_a_cell == _LINES_A_CELL
    if is_plain and sum(map(len, rows)) > screen.rows:
        rows = folding(1)
    has_bars = measure in widths and spare >= _SHORTEST_BAR + len(GAP) and len(body) > 1
    bars = [""] * len(body)
    if has_bars:
        bars = _bars(sheet.columns[measure].cells[1:], min(spare - len(GAP), _LONGEST_BAR))
    bar_width = max(map(len, bars), default=0)

    def line(cells: tuple[str, ...], style: str = "", bar: str = "") -> str:
        parts = []
        for (place, width), cell in zip(widths.items(), cells, strict=True):
            padding = " " * (width - width_of(cell))
            own = style or (DIM if cell in ("NULL", _GAP_ROW) else "")
            cell = screen.painted(cell, own) if own else cell
            parts.append(padding + cell if sheet.columns[place].right_aligned else cell + padding)
            if place == measure and bar_width:
                parts.append(screen.painted(bar, CYAN) + " " * (bar_width - len(bar)))
        return GAP.join(parts).rstrip(" ")

    [heading] = folded(zip(heading, widths.values(), strict=True), 1)
    underline = tuple("─" * min(width, screen.width * 50) for width in widths.values())
    lines = [line(heading, BOLD), line(underline, DIM)]
    for row, bar in zip(rows, bars, strict=True):
        lines += [line(row[0], bar=bar), *map(line, row[1:])]
    hidden = [own.strip() for place, own in enumerate(headings) if place not in widths]
    is_clipped = any(
        cell.endswith("…") and cell != _GAP_ROW for row in rows for own in row for cell in own
    )
    return lines + _footer(sheet, hidden, is_clipped, screen)


def _footer(sheet: _Sheet, hidden: list[str], is_clipped: bool, screen: Screen) -> list[str]:
    parts = list(sheet.footer)
    if len(", ".join(hidden)) > _LONGEST_LISTING:
        parts.append(f"no room for {counted(len(hidden), 'column')}")
    elif hidden:
        parts.append(f"no room for {', '.join(hidden)}")
    if screen.advice and (hidden or is_clipped or sheet.is_cut):
        parts.append(screen.advice)
    lines = folded([(f"({'; '.join(parts)})", screen.width)], _WHOLE_CELL) if parts else []
    return [screen.painted(line, DIM) for [line] in lines]


def _bars(cells: list[str], width: int) -> list[str]:
    """From zero, so that lengths compare. Below zero they would mislead, so then there are none."""
    sizes = list(map(_size, cells))
    if min(sizes) < 0 or not max(sizes):
        return [""] * len(cells)
    scale = width * 8 / max(sizes)
    eighths = (max(round(size * scale), size > 0) for size in sizes)
    return [("█" * (own // 8) + _EIGHTHS[own % 8]).rstrip() for own in eighths]


def _size(cell: str) -> float:
    try:
        return float(cell) if math.isfinite(float(cell)) else 0
    except ValueError:
        return 0

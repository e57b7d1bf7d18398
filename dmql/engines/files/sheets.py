"""One sheet of a workbook as a grid. Its cells become text, so that it is typed as CSV is."""

from collections.abc import Iterator
from zipfile import BadZipFile

import fastexcel
import numpy as np
import pyarrow as pa

from dmql.engines.files.file import File, advice
from dmql.engines.files.grid import HEAD_ROWS, TAIL_ROWS, Body, Row
from dmql.engines.files.sheet_xml import Merge, check_extent, merged_down
from dmql.errors import Error, unknown

# A time of day is stored as a time on this day, and a longer duration on the days after it.
_DAY_ZERO = "1899-12-31"
_AFTER_DURATIONS = "1901"
_MOST_ROWS = 2**31
_ROWS_OF_A_COVER = 20


class Sheet:
    separator: str | None = None

    def __init__(self, file: File) -> None:
        self._engine = file.engine
        try:
            texts, numbers = _load(file)
        except (fastexcel.FastExcelError, BadZipFile) as error:
            cause = str(error).splitlines()[0].removeprefix("calamine error: ")
            hint = f"If it is really text, {advice('format = csv')}"
            raise Error(f"Cannot read {file.name} as a workbook: {cause}.", hint=hint) from None
        self._width = texts.num_columns
        self._rows = self._engine.expose(self._as_text(texts, numbers))
        self._first_line = (file.choices.skip or 0) + 1
        self.head = self._listed("ASC", HEAD_ROWS)
        self.tail = self._listed("DESC", TAIL_ROWS)[::-1]

    def rows(self) -> Iterator[Row]:
        return iter(self._listed("ASC", _MOST_ROWS))

    def cells(self, body: Body) -> str:
        footer = f"SELECT line FROM {self._rows} ORDER BY line DESC LIMIT {body.footer}"
        end = min((line for (line,) in self._engine.rows(footer)), default=_MOST_ROWS)
        kept = f"line >= {body.line} AND line < {end}"
        return f"SELECT * EXCLUDE (line, follows_gap) FROM {self._rows} WHERE {kept}"

    def _as_text(self, texts: pa.Table, numbers: pa.Table) -> pa.Table:
        """The rows that hold something, with their numbers."""
        places = range(self._width)
        names = [f"{letter}{place}" for letter in "tn" for place in places]
        both = self._engine.expose(pa.Table.from_arrays(texts.columns + numbers.columns, names))
        checks = ", ".join(map(_holds_durations, places))
        cells = map(_cell, places, self._engine.rows(f"SELECT {checks} FROM {both}")[0])
        is_filled = f"trim(concat({', '.join(f't{place}' for place in places)})) <> ''"
        return self._engine.query(f"""
            SELECT line, line > lag(line, 1, 0) OVER (ORDER BY line ASC) + 1 AS follows_gap,
                {", ".join(cells)}
            FROM (SELECT row_number() OVER () AS line, * FROM {both})
            WHERE {is_filled} ORDER BY line ASC
        """)

    def _listed(self, order: str, most: int) -> list[Row]:
        rows = self._engine.rows(
            f"FROM {self._rows} WHERE line >= {self._first_line} ORDER BY line {order} LIMIT {most}"
        )
        return [
            Row(line, [(cell or "").strip() for cell in cells], follows_gap)
            for line, follows_gap, *cells in rows
        ]


def _load(file: File) -> tuple[pa.Table, pa.Table]:
    """Every cell as text and as a number. As text alone, numbers are cut to nine decimals."""
    check_extent(file)
    book = fastexcel.read_excel(file.path)
    sheet = _chosen(file, book)
    texts, faults = sheet.to_arrow_with_errors()
    if faults and faults.errors:
        file.note(f"cells with an error such as #DIV/0! are NULL ({len(faults.errors):,} in all)")
    numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float").to_arrow()
    margin = sheet.selected_columns[0].absolute_index
    merges = [own._replace(column=own.column - margin) for own in merged_down(file, sheet.name)]
    return _repeated(texts, merges), _repeated(numbers, merges)


def _repeated(cells: pa.RecordBatch, merges: list[Merge]) -> pa.Table:
    """A merged cell is stored in its first row, and shown in all of them."""
    columns = cells.columns
    origins = {merge.column: np.arange(len(cells)) for merge in merges}
    for column, first, last in merges:
        origins[column][first : last + 1] = first
    for column in origins.keys() & range(len(columns)):
        columns[column] = columns[column].take(origins[column])
    return pa.Table.from_arrays(columns, cells.schema.names)


def _chosen(file: File, book: fastexcel.ExcelReader) -> fastexcel.ExcelSheet:
    """The one that is asked for, or else the first that is shown and is more than a cover."""
    names, wanted = book.sheet_names, file.choices.sheet
    if isinstance(wanted, int) and str(wanted) not in names:
        if wanted > len(names):
            raise Error(f"{file.name} has no sheet {wanted}, only {', '.join(names)}.")
        names = [names[wanted - 1]]
    elif wanted is not None:
        names = [name for name in names if name.lower() == str(wanted).lower()]
        if not names:
            raise unknown(f"sheet of {file.name}", str(wanted), book.sheet_names, None)
    loaded = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names
    )
    chosen = None
    for sheet in loaded:
        if sheet.width and (wanted is not None or sheet.visible == "visible"):
            if chosen is None or _outweighs(sheet, chosen):
                chosen = sheet
            if chosen.height > _ROWS_OF_A_COVER:
                break
    if chosen is None:
        raise Error(f"{file.name} has nothing in {', '.join(names)}.")
    if others := [name for name in names if name != chosen.name]:
        remark = f"the sheet {chosen.name} was read, and not {', '.join(others)}"
        file.note(remark, "sheet = a name or a number")
    return chosen


def _outweighs(later: fastexcel.ExcelSheet, first: fastexcel.ExcelSheet) -> bool:
    """Whether the first is only a note or a cover for the later one."""
    is_note = min(first.width, first.height) == 1
    is_table = min(later.width, later.height) > 1
    return is_table and (is_note or later.width * later.height > 10 * first.width * first.height)


def _is_time(place: int) -> str:
    return f"t{place} LIKE '____-__-__ __:__:__%'"


def _holds_durations(place: int) -> str:
    first, last = (f"{end}(t{place}) FILTER ({_is_time(place)})" for end in ("min", "max"))
    return f"starts_with({first}, '{_DAY_ZERO}') AND {last} < '{_AFTER_DURATIONS}'"


def _cell(place: int, is_duration: bool | None) -> str:
    text, number = f"t{place}", f"n{place}"
    time = f"regexp_replace({text}, ' 00:00:00$', '')"
    if is_duration:
        hours = f"date_diff('hour', TIMESTAMP '{_DAY_ZERO}', try_cast({text} AS TIMESTAMP))"
        time = f"printf('%02d', {hours}) || {text}[14:]"
    # Text that looks like a number gives that same number, and so stays as it is.
    is_cut = f"try_cast({text} AS DOUBLE) <> {number}"
    is_huge = f"abs({number}) >= 1e18 AND printf('%.0f', {number}) = {text}"
    return (
        f"CASE WHEN {number} IS NULL THEN if({_is_time(place)}, {time}, {text}) "
        f"WHEN isfinite({number}) AND ({is_cut} OR {is_huge}) THEN {number}::VARCHAR "
        f"ELSE {text} END AS c{place}"
    )

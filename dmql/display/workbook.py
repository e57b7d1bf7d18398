"""Results as an xlsx workbook, a sheet for each. No cell is a formula."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from dmql.display.cells import Column, cells_of, item_text
from dmql.errors import Error
from dmql.result import Result

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_WIDTHS = range(10, 61)
_ROWS_MEASURED = 200
_TIME_FORMATS = {"date": "yyyy-mm-dd", "timestamp": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}
_DAY = 86_400
_EPOCH = 25_569  # 1970-01-01, as a spreadsheet counts days


def write(results: Sequence[Result], path: Path) -> None:
    for result in results:
        _check_size(result.table.num_rows, _MOST_ROWS, "rows in a sheet")
        _check_size(result.table.num_columns, _MOST_COLUMNS, "columns in a sheet")
    try:
        with Workbook(path, {"constant_memory": True, "use_zip64": True}) as book:
            for number, result in enumerate(results, 1):
                _add_sheet(book, f"Result {number}", result.table)
    except FileCreateError as error:
        raise error.args[0] from None


def _add_sheet(book: Workbook, name: str, table: pa.Table) -> None:
    sheet = book.add_worksheet(name)
    heading = book.add_format({"bold": True, "bottom": 1})
    for place, title in enumerate(table.column_names):
        _write_text(sheet, 0, place, title, heading)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, table.num_rows, table.num_columns - 1)

    with cells_of(table) as cells:
        styles = [book.add_format({"num_format": _number_format(c)}) for c in cells.columns]
        first = 1
        for batch in cells.batches(sql for c in cells.columns for sql in (_native(c), _text(c))):
            natives = [array.to_pylist() for array in batch.columns[::2]]
            texts = [array.to_pylist() for array in batch.columns[1::2]]
            if first == 1:
                for place, title in enumerate(table.column_names):
                    sheet.set_column(place, place, _width(title, texts[place]))
            for row in range(len(batch)):
                for place, style in enumerate(styles):
                    if isinstance(native := natives[place][row], bool):
                        sheet.write_boolean(first + row, place, native)
                    elif native is not None:
                        sheet.write_number(first + row, place, native, style)
                    elif (text := texts[place][row]) is not None:
                        _write_text(sheet, first + row, place, text)
            first += len(batch)


def _native(column: Column) -> str:
    """SQL for the value as a spreadsheet holds it, or NULL where only text would keep it."""
    value, kind = column.sql, column.type.id
    if kind == "boolean":
        return value
    if column.is_float:
        return f"if(isfinite({value}), {value}::VARCHAR::DOUBLE, NULL)"
    if column.is_number:
        digits = rf"regexp_replace({value}::VARCHAR, '^[-0.]+|\.0*$|(\.\d*?)0*$', '\1', 'g')"
        return f"if(length(replace({digits}, '.', '')) <= 15, {value}::VARCHAR::DOUBLE, NULL)"
    if kind not in _TIME_FORMATS:
        return "NULL"
    exact = f"epoch_us({value}) % 1000 = 0"
    if kind == "time":
        return f"if({exact}, epoch({value}) / {_DAY}, NULL)"
    within = f"{value} >= '1900-03-01' AND {value} < DATE '10000-01-01'"
    return f"CASE WHEN {within} THEN if({exact}, epoch({value}) / {_DAY} + {_EPOCH}, NULL) END"


def _text(column: Column) -> str:
    if column.type.id == "list":
        return f"if({column.sql} IS NULL, NULL, {item_text(column.sql, column.type)}[2:-2])"
    return f"{column.sql}::VARCHAR"


def _number_format(column: Column) -> str:
    is_whole = column.is_number and not column.is_float and column.type.id != "decimal"
    return "0" if is_whole else _TIME_FORMATS.get(column.type.id, "General")


def _write_text(sheet: Any, row: int, place: int, text: str, *style: Any) -> None:
    _check_size(len(text.encode("utf-16-le")) // 2, _MOST_CHARACTERS, "characters in a cell")
    if text.startswith("<r>"):  # XlsxWriter would take it for its own markup.
        sheet.write_rich_string(row, place, *text[:2], text[2:], *style)
    else:
        sheet.write_string(row, place, text, *style)


def _width(title: str, texts: list[str | None]) -> int:
    widest = max(map(len, filter(None, texts[:_ROWS_MEASURED])), default=0)
    return min(max(widest + 1, len(title) + 3, _WIDTHS.start), _WIDTHS[-1])


def _check_size(size: int, most: int, what: str) -> None:
    if size > most:
        message = f"A workbook holds at most {most:,} {what}, and this needs {size:,}."
        raise Error(message, hint="Write Parquet or CSV instead.")

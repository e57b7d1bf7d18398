"""CSV and JSON: every row at full precision, for other programs to read."""

import logging
from collections.abc import Callable, Iterable, Iterator
from json import dumps

import pyarrow as pa

from dmql.display.cells import Column, cells_of, distinct
from dmql.sql import literal

_log = logging.getLogger("dmql")

_FORMULA = r"'^(\s*[=+@＝＋＠－-](?s:.)|[\t\r])'"
_SIGNED_NUMBER = r"'[+-]\d+(\.\d+)?([eE][+-]?\d+)?'"
# Spreadsheets in some countries also split at semicolons, which would expose a formula after one.
_NEEDS_QUOTES = r"""'^$|[",;\t\r\n]'"""
_JSON_TOKEN = r"""'"(?:[^"\\]|\\.)*"|-?Infinity|NaN|.'"""
_MAY_HOLD_FLOATS = ("FLOAT", "DOUBLE", "VARIANT")


def csv(table: pa.Table, *, is_raw: bool = False) -> Iterator[str]:
    """A header and one record a row. NULL is an empty field, and empty text is a quoted one."""
    with cells_of(table) as cells:
        spell = _csv_quoted if is_raw else _csv_text
        names = [literal(column.name) for column in cells.columns]
        header, guarded = cells.constants(_csv_record(map(spell, names), [] if is_raw else names))
        yield f"{header}\n"

        fields = [_csv_field(column, spell) for column in cells.columns]
        texts = [f"{c.sql}::VARCHAR" for c in cells.columns if not (c.is_number or c.is_nested)]
        for batch in cells.batches(_csv_record(fields, [] if is_raw else texts)):
            yield "\n".join(batch.column(0).to_pylist()) + "\n"
            guarded = guarded or batch.column(1).true_count > 0
    if guarded:
        _log.warning(
            "Text that a spreadsheet would run as a formula was written with a leading apostrophe. "
            "--raw writes it unchanged."
        )


def json(table: pa.Table) -> Iterator[str]:
    """One line: an array with an object for each row."""
    with cells_of(table) as cells:
        members = []
        for index, key in enumerate(distinct(table.column_names)):
            label = f"{',' if index else '{'}{dumps(key, ensure_ascii=False)}:"
            members += [literal(label), f"coalesce({_json_value(cells.columns[index])}, 'null')"]
        yield "["
        for index, batch in enumerate(cells.batches([f"concat({', '.join(members)}, '}}')"])):
            yield ("," if index else "") + ",".join(batch.column(0).to_pylist())
        yield "]\n"


def _csv_record(fields: Iterable[str], texts: list[str]) -> list[str]:
    """SQL for the record, and for whether any of its texts had to be guarded."""
    record = ", ',', ".join(fields)
    return [f"concat({record})", " OR ".join(["false", *map(_is_formula, texts)])]


def _csv_field(column: Column, spell: Callable[[str], str]) -> str:
    if column.is_number:
        return column.sql
    if column.is_nested:
        return _csv_quoted(_json_value(column))
    return spell(f"{column.sql}::VARCHAR")


def _csv_text(text: str) -> str:
    return _csv_quoted(f"if({_is_formula(text)}, '''' || {text}, {text})")


def _csv_quoted(text: str) -> str:
    quoted = f"""'"' || replace({text}, '"', '""') || '"'"""
    return f"if(regexp_matches({text}, {_NEEDS_QUOTES}), {quoted}, {text})"


def _is_formula(text: str) -> str:
    number = f"regexp_full_match({text}, {_SIGNED_NUMBER})"
    return f"(regexp_matches({text}, {_FORMULA}) AND NOT {number})"


def _json_value(column: Column) -> str:
    """SQL for the value's JSON. That has no infinity or NaN, so their names go in quotes."""
    text = f"to_json({column.sql})::VARCHAR"
    if column.is_float:
        return f"""if(isfinite({column.sql}), {column.sql}::VARCHAR, '"' || {text} || '"')"""
    if column.is_nested and any(name in str(column.type) for name in _MAY_HOLD_FLOATS):
        tokens = f"""list_transform(regexp_extract_all({text}, {_JSON_TOKEN}), lambda token:
            if(token IN ('Infinity', '-Infinity', 'NaN'), '"' || token || '"', token))"""
        return f"if(regexp_matches({text}, 'Infinity|NaN'), array_to_string({tokens}, ''), {text})"
    return text

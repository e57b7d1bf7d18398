"""IMPORT: makes a table of a file."""

import codecs
from dataclasses import fields

from dmql.engines.files.file import Choices
from dmql.engines.files.names import FORMATS, table_name
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.context import Context
from dmql.planner.options import Option, Settings, boolean, number, one_of, texts
from dmql.sql import quote_name

_MOST_HEADER_ROWS = 10
_TEMPORARY = ("temp", "main")
_SIGN_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": ""}


def _text(name: str, value: tree.Values) -> str:
    if len(found := texts(name, value)) != 1:
        raise Error(f"{name} takes one value, not {value.span.text}.", value.span)
    return found[0]


def _sign(name: str, value: tree.Values) -> str:
    text = _text(name, value)
    sign = _SIGN_NAMES.get(text.lower(), text)
    if len(sign) > 1 or sign in ("\r", "\n", "\0") or (name == "separator" and not sign):
        raise Error(f"{name} is one character, not {value.span.text}.", value.span)
    return sign


def _decimal(name: str, value: tree.Values) -> str:
    if (mark := _text(name, value)) not in (".", ","):
        raise Error(f"{name} is '.' or ',', not {value.span.text}.", value.span)
    return mark


def _encoding(name: str, value: tree.Values) -> str:
    text = _text(name, value)
    try:
        "".encode(text)  # Some codecs are not for text.
        return codecs.lookup(text).name
    except (LookupError, ValueError):
        hint = "Write one such as 'utf-8', 'cp1250', 'mac-roman' or 'shift-jis'."
        raise Error(f"There is no encoding named {text}.", value.span, hint) from None


def _rows(name: str, value: tree.Values) -> int:
    count = number(name, value)
    if count.denominator != 1 or not 0 <= count < 2**31:
        raise Error(f"{name} is a whole number from 0 up, not {value.span.text}.", value.span)
    return int(count)


def _header(name: str, value: tree.Values) -> int:
    if _text(name, value).lower() in ("true", "false"):
        return int(boolean(name, value))
    if (count := _rows(name, value)) > _MOST_HEADER_ROWS:
        message = f"{name} is true, false or up to {_MOST_HEADER_ROWS} rows, not {value.span.text}."
        raise Error(message, value.span, "To leave out lines above the header, write skip.")
    return count


def _sheet(name: str, value: tree.Values) -> str | int:
    text = _text(name, value)
    is_number = value.span.text.isdecimal() and len(text) < 9
    return int(text) if is_number and int(text) else text


_OF_TEXT = (
    Option("replace", boolean, "whether a table of that name gives way", default=False),
    Option(
        "format",
        one_of(*FORMATS),
        "`csv` (any delimited text), `xlsx`, `parquet`, `json` or `arff`, whatever the extension",
    ),
    Option("encoding", _encoding, "the text's encoding, such as 'cp1250' or 'shift-jis'"),
    Option("separator", _sign, "the character between cells, or `tab` or `space`"),
    Option("quote", _sign, "the character around cells, or `none`", default='"'),
    Option("sheet", _sheet, "the name of a workbook's sheet, or its number from 1"),
    Option("skip", _rows, "the number of lines to leave out at the top"),
    Option("header", _header, "`true`, `false`, or its number of rows"),
    Option("missing", texts, "the texts that stand for NULL, in any column; () for none"),
)
_KEY = Option("key", boolean, "whether each row's first cell is its key, and no item")
OPTIONS = {
    "IMPORT": (
        *_OF_TEXT,
        Option("footer", _rows, "the number of rows to leave out at the end"),
        Option("totals", boolean, "whether rows of totals and subtotals are read as data"),
        Option("ragged", boolean, "whether a row may end early, for NULLs", default=False),
        Option("names", texts, "names for the columns, in order"),
        Option("text", texts, "the columns that stay text"),
        Option("decimal", _decimal, "the decimal mark, '.' or ','; the other groups thousands"),
        Option("dates", one_of("dmy", "mdy", "ymd"), "the order in dates: `dmy`, `mdy` or `ymd`"),
    ),
    "IMPORT BASKETS": (
        *_OF_TEXT,
        _KEY,
        Option("layout", one_of("lists", "onehot"), "`lists` of items, or `onehot` flags"),
    ),
    "IMPORT SEQUENCES": (
        *_OF_TEXT,
        _KEY,
        Option("layout", one_of("lists", "spmf", "spade"), "`lists` of items, `spmf` or `spade`"),
    ),
}
"""By statement. Those without a default are found from the file."""


def import_file(statement: tree.Import, context: Context) -> None:
    from dmql.engines.files.reader import scan_sql

    engine, path, kind = context.engine, statement.path, statement.kind
    declared = OPTIONS["IMPORT" if kind == "table" else f"IMPORT {kind.upper()}"]
    settings = Settings(declared, statement.clauses.options, None)
    given = {own.name: settings[own.name] for own in fields(Choices) if own.name in settings}
    name = statement.clauses.name or tree.Name(table_name(path.text), path.span)
    if engine.is_remote(f"FROM {quote_name(name.text)}"):
        message = f"{name.text} is a table of the warehouse, which IMPORT never replaces."
        raise Error(message, name.span, "Choose another name.")
    holders = engine.tables_named(name.text)
    if holders and not settings["replace"]:
        hint = "Choose another name, or add WITH replace = true."
        raise Error(f"There is already a table or view named {name.text}.", name.span, hint)
    try:
        rows = scan_sql(path.text, engine, context.notices, kind, Choices(**given))
    except Error as error:
        error.span = error.span or path.span
        raise
    store = context.definitions.store
    place = _TEMPORARY if store.is_read_only else (store.database, store.schema)
    table, temporary = _qualified(place, name.text), "TEMP " * store.is_read_only
    if any(own.kind == "view" and own.is_temporary == store.is_read_only for own in holders):
        engine.write(f"DROP VIEW {table}")
    engine.write(f"CREATE OR REPLACE {temporary}TABLE {table} AS {rows}")
    for holder in holders:
        if holder.is_temporary and not store.is_read_only:  # It would hide the new table.
            engine.write(f"DROP {holder.kind} {_qualified(_TEMPORARY, name.text)}")


def _qualified(place: tuple[str, str], name: str) -> str:
    return ".".join(map(quote_name, (*place, name)))

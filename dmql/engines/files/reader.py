"""Reads any data file: for IMPORT, for a FROM, for the command line and for `register`."""

import zlib
from dataclasses import fields
from os.path import expanduser
from pathlib import Path

from dmql.engines.duckdb_engine import Engine
from dmql.engines.files.arff import arff_sql
from dmql.engines.files.baskets import is_one_hot, listed_baskets, one_hot_baskets
from dmql.engines.files.delimited import Delimited
from dmql.engines.files.dialect import divide
from dmql.engines.files.file import Choices, File, advice, pattern, source
from dmql.engines.files.grid import Grid
from dmql.engines.files.lists import Lists
from dmql.engines.files.names import FORMATS, format_of, is_gzipped, missing_file
from dmql.engines.files.sequences import sequences_sql
from dmql.engines.files.tables import table_sql
from dmql.engines.files.text import plain_text
from dmql.errors import Error

_OF_GRIDS = ("skip", "header", "footer", "totals", "names", "text", "missing", "decimal", "dates")
_CHOICES_OF_FORMAT = {
    "csv": (*_OF_GRIDS, "encoding", "separator", "quote", "ragged"),
    "xlsx": (*_OF_GRIDS, "sheet"),
    "arff": ("encoding", "dates"),
    "json": ("encoding",),
    "parquet": (),
}
_NO_CHOICES = Choices()


def scan_sql(
    path: str,
    engine: Engine,
    notices: list[str],
    kind: str = "table",
    choices: Choices = _NO_CHOICES,
) -> str:
    """One SELECT that reads a `table`, `baskets` or `sequences`, within the engine's scratch space.

    What it assumes or leaves out is added to the notices.
    """
    try:
        # Path.expanduser refuses a name that only starts with ~.
        file = File(path, Path(expanduser(path)).absolute(), choices, engine, notices)  # noqa: PTH111
        if not file.path.is_file():
            raise missing_file(path)
        # A connection that may not read files must not get at them through Python either.
        engine.rows(f"SELECT size FROM read_blob({pattern(file.path)})")
        own = _format(file)
        if not file.path.stat().st_size:
            raise file.empty()
        return _table(file, own) if kind == "table" else _lists(file, own, kind)
    except (OSError, EOFError, zlib.error) as error:
        raise Error(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _format(file: File) -> str:
    own = file.choices.format or format_of(file.name)
    if own is None:
        hint = f"If it is one of {', '.join(FORMATS)}, {advice('format = that')}"
        raise Error(f"{file.name} is not a kind of data file that dmql reads.", hint=hint)
    if is_gzipped(file.name) and own in ("xlsx", "parquet"):
        raise Error(f"{file.name} cannot be read while it is gzipped.", hint="Unpack it first.")
    for field in fields(Choices):
        is_given = getattr(file.choices, field.name) != field.default
        if is_given and field.name not in ("format", "layout", "key", *_CHOICES_OF_FORMAT[own]):
            raise Error(f"{field.name} does not apply to {file.name}, which is read as {own}.")
    return own


def _table(file: File, own: str) -> str:
    if own == "parquet":
        return f"SELECT * FROM read_parquet({source(file.path)})"
    if own == "json":
        options = (
            "compression = 'none', sample_size = -1, dateformat = 'iso', timestampformat = 'iso'"
        )
        return f"SELECT * FROM read_json({source(plain_text(file))}, {options})"
    if own == "arff":
        return arff_sql(file, plain_text(file))
    return table_sql(file, _grid(file, own, is_ragged=False))


def _grid(file: File, own: str, *, is_ragged: bool) -> Grid:
    if own == "csv":
        return Delimited(divide(file, plain_text(file), is_ragged=is_ragged))
    from dmql.engines.files.sheets import Sheet

    return Sheet(file)


def _lists(file: File, own: str, kind: str) -> str:
    layout = file.choices.layout
    if own not in ("csv", "xlsx"):
        if kind == "sequences" or layout == "lists":
            hint = "A plain IMPORT reads it as a table."
            raise Error(f"{file.name} is read as {own}, which has no lines of items.", hint=hint)
        return one_hot_baskets(file, _table(file, own))
    grid = _grid(file, own, is_ragged=True)
    if kind == "sequences":
        return sequences_sql(file, Lists(file, grid))
    if layout == "onehot" or (layout is None and grid.head and is_one_hot(grid.head)):
        return one_hot_baskets(file, table_sql(file, grid))
    return listed_baskets(file, Lists(file, grid))

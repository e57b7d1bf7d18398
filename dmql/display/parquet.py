"""A result as a Parquet file, with its types and its metadata."""

import logging
from collections.abc import Sequence
from pathlib import Path

import duckdb

from dmql.display.cells import cells_of, distinct
from dmql.engines.sql_errors import SqlError
from dmql.result import Result
from dmql.sql import literal, quote_name


def write(results: Sequence[Result], path: Path) -> None:
    table = results[-1].table
    if results[1:]:
        logging.getLogger("dmql").warning(
            f"A Parquet file holds one table, so only the last of {len(results)} results is in it."
        )
    metadata = ", ".join(
        f"{literal(key.decode())}: encode({literal(value.decode())})"
        for key, value in (table.schema.metadata or {}).items()
    )
    options = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false"
    options += f", KV_METADATA {{{metadata}}}" if metadata else ""
    with cells_of(table) as cells:
        names = map(quote_name, distinct(table.column_names))
        columns = (f"{c.sql} AS {name}" for c, name in zip(cells.columns, names, strict=True))
        try:
            cells.copy(columns, str(path), options)
        except duckdb.Error as error:
            raise SqlError(str(error)) from None

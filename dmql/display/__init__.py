"""Writes results as text: aligned for people, or as CSV, JSON or Markdown."""

from collections.abc import Iterator

import pyarrow as pa

from dmql.display import aligned, records

FORMATS = ("table", "csv", "json", "markdown")


def render(
    table: pa.Table,
    form: str,
    *,
    display: str | None = None,
    is_raw: bool = False,
) -> Iterator[str]:
    """The result in one of `FORMATS`, in pieces.

    `display` (the word after DISPLAY AS) shapes only the format `table`.
    With `is_raw`, CSV leaves text that a spreadsheet would run as it is.
    """
    match form:
        case "table" if display == "text":
            return (f"{text}\n" for text in table.column(0).to_pylist())
        case "table":
            return aligned.text_table(table, display)
        case "csv":
            return records.csv(table, is_raw=is_raw)
        case "json":
            return records.json(table)
        case "markdown":
            return aligned.markdown(table)
    raise ValueError(f"Unknown format: {form}")

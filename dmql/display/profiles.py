"""A summary of attributes as two narrow tables, for a screen that has no room for the whole."""

import pyarrow as pa

from dmql.display.aligned import Shown

_OF_ANY_TYPE = ("type", "missing", "distinct", "count", "mode", "mode_count", "description")


def halves(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    """What every attribute has; and the statistics, of the attributes that have them."""
    naming = table.column_names[: table.column_names.index("attribute") + 1]
    rest = table.column_names[len(naming) :]
    general = table.select(naming + [name for name in rest if name in _OF_ANY_TYPE])
    statistics = table.select(naming + [name for name in rest if name not in _OF_ANY_TYPE])
    return general, statistics.filter(table["mean"].is_valid())


def shorten(columns: list[Shown], table: pa.Table) -> None:
    """Four digits, or all before the point. Attributes share no unit, so points need not align."""
    for column, values in zip(columns, table.columns, strict=True):
        if pa.types.is_floating(values.type):
            column.cells[1:] = map(_short, values[: len(column.cells) - 1].to_pylist())


def _short(number: float | None) -> str:
    if number is None:
        return "NULL"
    return format(number, ".0f" if 1000 <= abs(number) < 1e15 else ".4g")

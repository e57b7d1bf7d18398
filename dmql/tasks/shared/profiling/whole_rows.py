"""For results whose rows are the source's own."""

from collections.abc import Container, Sequence

import pyarrow as pa

from dmql.planner.source import Source
from dmql.sql import named_apart, quote_name


def without_partitions(shown: pa.Table, source: Source) -> pa.Table:
    """The columns of PARTITION BY will lead the result, so they are not repeated."""
    leading = {partition.name.lower() for partition in source.partitions}
    return shown.select(
        [n for n, name in enumerate(shown.column_names) if name.lower() not in leading]
    )


def same_row(
    source: Source,
    row: pa.Table,
    added: Sequence[str],
    *,
    prefix: str = "",
    skipped: Container[str] = (),
) -> str:
    """The condition for a result's row and its copies, or for the rows of its group.

    `added` are the columns that the result has besides the source's.
    """
    identity = source.keys or source.other_columns()
    names = named_apart([prefix + own.name for own in identity], added)
    values = source.context.engine.expose(row)
    tests = (
        f"{own.sql} IS NOT DISTINCT FROM (SELECT {quote_name(name)} FROM {values})"
        for own, name in zip(identity, names, strict=True)
        if name in row.column_names and own.name not in skipped
    )
    return " AND ".join(tests) or "true"

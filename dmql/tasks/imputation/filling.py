"""Writes guesses into rows, and leaves every other value and every type as it is."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.duckdb_engine import Engine
from dmql.language.quoting import path_of
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.reader import Bound
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.wording import counted, some

FILLED = "filled"


def is_fillable(bound: Bound, source: Source) -> bool:
    """Whether a feature is just one of the columns that the result shows."""
    feature, expression = bound
    if feature.element is not None or expression.step:
        return False
    name, path = expression.name.lower(), path_of(expression.bare_sql) or [""]
    is_column = path[-1] == name and [own.name.lower() for own in source.columns].count(name) == 1
    return is_column or bool(source.keys)


def filled_rows(
    shown: pa.Table,
    targets: Sequence[Bound],
    guesses: Sequence[tuple[Array, Array]],
    engine: Engine,
    notices: list[str],
) -> pa.Table:
    """Each target has rows that lack it, and a guess for each."""
    columns, names = shown.columns, [name.lower() for name in shown.column_names]
    changes, unknown, rounded = [], [], []
    for target, (rows, values) in zip(targets, guesses, strict=True):
        name = target.expression.name
        place = names.index(name.lower())
        # An infinite number is no use to learn from, but neither is it missing.
        own = columns[place].take(arrays.to_arrow(rows))
        is_missing = arrays.to_flags(pc.is_null(own, nan_is_null=True))
        is_filled = is_missing & ~np.isnan(values)
        unknown += [name] * bool((is_missing != is_filled).any())
        rows, values = rows[is_filled], values[is_filled]
        changes.append(rows)
        if len(rows):
            columns[place] = _replaced(columns[place], rows, _typed(target, values, engine))
            rounded += [name] * bool(pa.types.is_integer(own.type) and (values % 1).any())
    titles = [target.expression.name for target in targets]
    if done := [
        f"{n} ({len(rows):,})" for n, rows in zip(titles, changes, strict=True) if len(rows)
    ]:
        notices.append(f"Filled {counted(sum(map(len, changes)), 'value')}: {some(done)}.")
    if rounded:
        notices.append(f"Rounded the guesses for {some(rounded)} to whole numbers.")
    if unknown:
        notices.append(f"Left gaps in {some(unknown)}, with no value to learn from.")
    added = arrays.table_of({FILLED: _lists(titles, changes, len(shown))})
    return led_by(added, shown.column_names, columns)


def _typed(target: Bound, values: Array, engine: Engine) -> pa.Array:
    """DuckDB makes the column's own type, whatever that is, of each distinct guess."""
    distinct, picks = np.unique(values, return_inverse=True)
    places = arrays.to_arrow(np.arange(len(distinct)))
    table = arrays.table_of({"guess": target.feature.in_own_units(distinct, engine), "n": places})
    sql = f"SELECT CAST(guess AS {target.expression.type}) FROM {engine.expose(table)}"
    return arrays.whole(engine.query(f"{sql} ORDER BY n ASC")[0]).take(arrays.to_arrow(picks))


def _replaced(column: pa.ChunkedArray, rows: Array, values: pa.Array) -> pa.ChunkedArray:
    places = np.arange(len(column))
    places[rows] = np.arange(len(column), len(column) + len(rows))
    return pa.chunked_array([*column.chunks, values.cast(column.type)]).take(
        arrays.to_arrow(places)
    )


def _lists(names: list[str], changes: list[Array], size: int) -> pa.Array:
    """For each row, the names of the columns that changed."""
    width = max(len(names), 1)
    cells = [rows * width + place for place, rows in enumerate(changes)]
    rows, places = np.divmod(np.sort(np.concatenate([np.zeros(0, np.int64), *cells])), width)
    offsets = np.r_[0, np.cumsum(np.bincount(rows, minlength=size))].astype(np.int32)
    listed = arrays.strings(names).take(arrays.to_arrow(places))
    return pa.ListArray.from_arrays(arrays.to_arrow(offsets), listed)

"""Spreads one column's members over columns of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner.arrays import to_arrow
from dmql.planner.hierarchies.numbers import RANGE
from dmql.planner.summaries.calendar_names import calendar_places
from dmql.planner.summaries.summary import TOTALS
from dmql.sql import named_apart

MOST_MEMBERS = 1000


def pivot(
    table: pa.Table, labels: Sequence[str], on: str, *, keeps_order: bool = False
) -> pa.Table:
    """`labels` are the columns that tell rows apart. All others hold values."""
    others = [name for name in labels if name != on]
    values = [name for name in table.column_names if name not in labels]
    cells = {name: table[name].to_pylist() for name in labels}
    is_total = [False] * len(table)
    if TOTALS in others and pa.types.is_list(table[TOTALS].type):
        is_total = [on in rolled for rolled in cells[TOTALS]]
        cells[TOTALS] = [[name for name in rolled if name != on] for rolled in cells[TOTALS]]
        totals = pa.array(cells[TOTALS], table.field(TOTALS).type)
        table = table.set_column(table.column_names.index(TOTALS), TOTALS, totals)

    members = {(total, repr(m)): m for total, m in zip(is_total, cells[on], strict=True)}
    if len(members) > MOST_MEMBERS:
        message = f"{on} has {len(members):,} members, and at most {MOST_MEMBERS:,} can be columns."
        raise Error(message, hint="Roll it up, or slice it first.")
    order = sorted(members, key=lambda key: (key[0], _sort_key(on, members[key])))
    places = {key: place for place, key in enumerate(order)}
    keys = [_row_key({name: cells[name][row] for name in others}) for row in range(len(table))]
    rows = {
        key: place for place, key in enumerate(dict.fromkeys(keys if keeps_order else sorted(keys)))
    }
    numbers = [rows[key] for key in keys]
    grid = np.full((len(order), len(rows)), -1)
    grid[
        [places[total, repr(m)] for total, m in zip(is_total, cells[on], strict=True)], numbers
    ] = np.arange(len(table))

    titles = ["ALL" if key[0] else _title(members[key]) for key in order]
    names = [f"{title}_{value}" if values[1:] else title for title in titles for value in values]
    columns = [
        table[value].take(to_arrow(own.clip(0), nulls=own < 0)) for own in grid for value in values
    ]
    firsts = to_arrow(np.unique(np.array(numbers, np.int64), return_index=True)[1])
    leading = [table[name].take(firsts) for name in others]
    return pa.Table.from_arrays(leading + columns, others + named_apart(names, others))


def _row_key(row: dict[str, Any]) -> tuple[Any, ...]:
    """Each subtotal follows what it sums."""
    rolled = row[TOTALS] if isinstance(row.get(TOTALS), list) else ()
    return tuple((name in rolled, _sort_key(name, member)) for name, member in row.items())


def _title(member: object) -> str:
    if isinstance(member, list):
        return ", ".join(map(_title, member))
    return (
        "NULL"
        if member is None
        else str(member).lower()
        if isinstance(member, bool)
        else str(member)
    )


def _sort_key(column: str, member: object) -> tuple[object, ...]:
    """Ranges go by their lower edges, and NULL comes last."""
    if member != member:
        return (1.5,)
    if isinstance(member, str) and member.lower() in (places := calendar_places(column)):
        return (0, places[member.lower()], member)
    if isinstance(member, str) and (bounds := RANGE.fullmatch(member)):
        return (0, float(bounds["low"]), member)
    return (
        (2,) if member is None else (1, repr(member) if isinstance(member, dict | list) else member)
    )

"""Reads a source's whole rows, in the order of partition, visitor and time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.sorting import order_by
from dmql.kernels.timeline import take
from dmql.kernels.workers import parallel_map, slices
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes
from dmql.planner.clock import Clock
from dmql.planner.encoding import encode_rows, sort_codes
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.events import sortable, times_of
from dmql.planner.expression import Expression
from dmql.planner.task import Request, view_of
from dmql.sql import ascending, quote_name

ADDED = ["session", "position"]
_ROWS_PER_CHUNK = 1 << 16
_FEW_TIES = 20_000
_ARROW_SORTS = (pa.types.is_integer, pa.types.is_string, pa.types.is_timestamp, pa.types.is_date)
_LARGE = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}


class Clicks:
    """Equal times go by their tie-breaks and then by all columns, so row order decides nothing.

    Sorting codes and moving each row once takes half the time of an ORDER BY.
    """

    unit = "rows"

    def __init__(self, request: Request, labels: list[str] = ADDED) -> None:
        """`labels` tell the rows of the result apart."""
        self._source = source = request.source
        self._labels = labels
        times = times_of(request.clauses, source)
        if not times:
            hint = "Add SEQUENCE BY and a time, and GROUP BY and the visitor."
            raise Error("Sessions need the time of each row.", request.statement.span, hint)
        self.clock = Clock(times[0], source)
        self._terms = [*grouping_of(source), self.clock.sql]
        selected = [*self._terms, *map(sortable, times[1:]), *self._choose_columns(request, times)]
        table = self._complete(source.context.read(source.select(selected)))
        source.context.engine.note("Sort the rows by their keys and times.")
        self.size, split = len(table), len(self._terms)
        visitors = np.zeros(self.size, np.uint32)
        self._keys: list[pa.Array] = []
        if split > 1:
            visitors, self._keys = encode_rows(table.columns[: split - 1])
            self._keys = sort_codes(visitors, self._keys) if self.size else self._keys
        ticks = self.clock.ticks(table.column(split - 1))
        order = order_by([visitors, ticks])
        self.visitors, self.ticks = parallel_map(lambda own: take(own, order), [visitors, ticks])
        names, kinds = table.column_names[split:], table.schema.types[split:]
        columns = parallel_map(_in_one_piece, table.columns[split:])
        del table
        self._settle_ties(order, columns)
        own = slice(len(times) - 1, None)
        self.rows = _reordered(columns[own], names[own], kinds[own], order)
        self._find_partitions()

    def _choose_columns(self, request: Request, times: list[Expression]) -> list[str]:
        """RELATED TO narrows the rows to the keys, the time and what it names."""
        source, selections = request.source, request.clauses.attributes
        if not selections:
            named = (source.tables.lone_column(c.name.lower(), source.span) for c in source.columns)
            self._shown = list(filter(None, named))
            return [source.tables.every_column()]
        self._shown = listed_attributes(selections, source)
        kept = {(e.name.lower(), e.bare_sql): e for e in [*source.keys, *times, *self._shown]}
        return [f"{e.sql} AS {quote_name(e.name)}" for e in kept.values()]

    def _complete(self, table: pa.Table) -> pa.Table:
        source = self._source
        for place, expression in enumerate([*source.keys, self.clock.time], len(source.partitions)):
            if missing := table.column(place).null_count:
                source.note_left_out(missing, expression.name)
                table = table.filter(table.column(place).is_valid())
        return table

    def _settle_ties(self, order: Array, columns: list[pa.Array]) -> None:
        repeats = np.zeros(self.size + 1, np.bool_)
        repeats[1:-1] = (self.ticks[1:] == self.ticks[:-1]) & (
            self.visitors[1:] == self.visitors[:-1]
        )
        tied = np.flatnonzero(repeats[:-1] | repeats[1:])
        if len(tied):
            rows = arrays.to_arrow(order[tied])
            keys = [arrays.to_arrow(np.cumsum(~repeats[tied])), *(c.take(rows) for c in columns)]
            order[tied] = order[tied][arrays.to_numpy(self._sorted(keys))]

    def _sorted(self, keys: list[pa.Array]) -> pa.Array | pa.ChunkedArray:
        """DuckDB sorts faster and compares any type, but takes milliseconds to start."""
        names = [f"key_{index}" for index in range(len(keys))]
        table, engine = pa.Table.from_arrays(keys, names), self._source.context.engine
        if len(table) < _FEW_TIES and all(any(t(k.type) for t in _ARROW_SORTS) for k in keys):
            return pc.sort_indices(table, [(name, "ascending") for name in names])
        rows = engine.expose(table.append_column("n", arrays.to_arrow(np.arange(len(table)))))
        return engine.query(f"SELECT n FROM {rows} ORDER BY {', '.join(map(ascending, names))}")[0]

    def _find_partitions(self) -> None:
        self.partitions, self._bounds = self._keys[: len(self._source.partitions)], [0, self.size]
        if self.partitions and self.size:
            codes, _ = encode_rows([pa.chunked_array([column]) for column in self.partitions])
            firsts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
            self.partitions = [column.take(arrays.to_arrow(firsts)) for column in self.partitions]
            self._bounds = [*np.searchsorted(self.visitors, firsts).tolist(), self.size]

    def parts(self) -> Iterator[range]:
        return (range(start, stop) for start, stop in pairwise(self._bounds))

    def condition(self, rows: Array) -> str:
        """That a source row has the visitor and the time of one of these."""
        values = [key.take(arrays.to_arrow(self.visitors[rows])) for key in self._keys]
        return is_among(self._source, self._terms, [*values, self.clock.column(self.ticks[rows])])

    def saved(self) -> dict[str, Any]:
        return {"view": view_of("RELATED TO", self._shown, [], self._labels)}


def _in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    """Ordinary strings cannot add up to more than 2 GiB."""
    is_long = column.get_total_buffer_size() >= 2**31
    return arrays.whole(column.cast(_LARGE.get(column.type, column.type)) if is_long else column)


def _reordered(
    columns: list[pa.Array], names: list[str], kinds: list[pa.DataType], order: Array
) -> pa.Table:
    def chunk(rows: slice) -> pa.RecordBatch:
        places = arrays.to_arrow(order[rows])
        own = (column.take(places).cast(kind) for column, kind in zip(columns, kinds, strict=True))
        return pa.RecordBatch.from_arrays(list(own), names)

    return pa.Table.from_batches(
        parallel_map(chunk, slices(len(order), _ROWS_PER_CHUNK) or [slice(0)])
    )

"""An iceberg cube: the cells that reach some bounds, found without computing the others."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

from dmql.kernels.iceberg import Cuboid, Iceberg
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encodable, encode_rows
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.summaries.calls import Calls
from dmql.planner.summaries.cuboids import Cuboids
from dmql.tasks.cube.bounds import Bound
from dmql.tasks.cube.lattice import Lattice

_ADDITIVE = ("count", "sum")
_EXACT = 2**53


def iceberg(
    levels: list[Level], lattice: Lattice, bounds: list[Bound], calls: Calls
) -> tuple[str, int]:
    """A query like `Cuboids.query`'s, and the number of facts.

    The search adds up counts and sums as it goes. Any other measure is computed afterwards, in
    just the cuboids that have a passing cell.
    """
    source, engine = calls.source, calls.source.context.engine
    is_additive = all(
        c.parts and all(p.lower().startswith(_ADDITIVE) for p in c.parts) for c in calls.all
    )
    searched = Calls(source)
    for call in [*(bound.call for bound in bounds), *calls.all * is_additive]:
        searched.add(call)
    types = [column.type for column in source.types([level.key for level in levels], source.span)]
    keys = [encodable(level.key, sql_type) for level, sql_type in zip(levels, types, strict=True)]
    cuboids = Cuboids(source, searched)
    cells = cuboids.scan(keys)
    engine.note("Split the cells that pass on one more level at a time, and drop the rest.")

    columns = {part: cells.table.column(cells.place(part)) for part in cells.parts}
    weights = _Weights(columns)
    least = np.full(len(weights.columns), -np.inf)
    least[0] = 1
    for bound in bounds:
        at, scale = weights.places[bound.call.sql], _scale(columns[bound.call.sql].type)
        least[at] = max(least[at], bound.least * 10**scale)
    encoded = [encode_rows([cells.table.column(cells.place(key))]) for key in keys]
    matrix = np.column_stack(weights.columns)
    found = Iceberg([codes for codes, _ in encoded], matrix, least, lattice.finer).cuboids()
    found = [cuboid for cuboid in found if lattice.has(cuboid.levels)]

    if not found or not is_additive or not weights.are_exact:
        sets = [cuboid.levels for cuboid in found] or [next(lattice.all())]
        return Cuboids(source, calls).query(levels, sets), cuboids.row_count()
    table = _cells(found, [values for _, [values] in encoded])
    listed = [
        f"CAST(key_{i} AS {sql_type}) AS key_{i}, rolled_{i}" for i, sql_type in enumerate(types)
    ]
    for index, call in enumerate(calls.all):
        listed.append(
            f"{call.total(list(map(weights.sql, call.parts)), is_whole=True)} AS call_{index}"
        )
    return f"SELECT {', '.join(listed)} FROM {engine.expose(table)}", cuboids.row_count()


def _scale(kind: pa.DataType) -> int:
    return kind.scale if pa.types.is_decimal(kind) else 0


class _Weights:
    """Partial aggregates as floats. Decimals become whole numbers, which add up exactly."""

    def __init__(self, parts: dict[str, pa.ChunkedArray]) -> None:
        self._parts = parts
        self.columns: list[Array] = []
        self.places: dict[str, int] = {}
        self.are_exact = True
        for sql, column in parts.items():
            self.places[sql] = len(self.columns)
            present = arrays.to_flags(column.is_valid())
            numbers = np.zeros(len(column))
            numbers[present] = self._numbers(arrays.whole(column.drop_null()))
            self.columns += (
                [numbers, present.astype(np.float64)] if column.null_count else [numbers]
            )

    def _numbers(self, column: pa.Array) -> Array:
        if pa.types.is_floating(column.type):
            return arrays.to_numpy(column, np.float64)
        if pa.types.is_decimal128(column.type):
            low, high = arrays.view(column, np.dtype((np.int64, 2))).reshape(-1, 2).T
            numbers = low + (high + (low < 0)) * 2.0**64
        elif pa.types.is_integer(column.type):
            numbers = arrays.to_numpy(column).astype(np.float64)
        else:
            numbers = np.full(len(column), np.inf)
        self.are_exact &= bool(np.abs(numbers).sum() < _EXACT)
        return numbers

    def sql(self, part: str) -> str:
        """A part, from the totals of the weights."""
        at, column = self.places[part], self._parts[part]
        sql = f"weight_{at}"
        if not pa.types.is_floating(column.type):
            sql = f"{sql}::DECIMAL(18, 0) * {Decimal(1).scaleb(-_scale(column.type)):f}"
        return f"CASE WHEN weight_{at + 1} > 0 THEN {sql} END" if column.null_count else f"({sql})"


def _cells(cuboids: list[Cuboid], members: list[pa.Array]) -> pa.Table:
    totals = np.concatenate([cuboid.totals for cuboid in cuboids])
    codes = np.full((len(totals), len(members)), -1)
    start = 0
    for cuboid in cuboids:
        codes[start : start + len(cuboid.totals), list(cuboid.levels)] = cuboid.members
        start += len(cuboid.totals)
    columns = {f"weight_{index}": arrays.to_arrow(own) for index, own in enumerate(totals.T)}
    for index, (own, values) in enumerate(zip(codes.T, members, strict=True)):
        columns[f"key_{index}"] = values.take(arrays.to_arrow(own.clip(0), nulls=own < 0))
        columns[f"rolled_{index}"] = arrays.to_arrow(own < 0)
    return arrays.table_of(columns)

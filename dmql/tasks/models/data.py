"""A source as the rows that a model learns from, by partition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.context import counted
from dmql.planner.encoding import encode_rows, group_rows, sort_codes
from dmql.planner.features.choice import choose_features
from dmql.planner.features.feature import Feature
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.features.rows import Rows, learn_rows
from dmql.planner.task import Request, view_of


@dataclass(frozen=True)
class Layout:
    """What a model reads. All its partitions have the same features and categories."""

    features: list[Feature]
    partitions: list[Feature]
    keys: list[list[int]]
    """Each partition's codes."""
    target: Feature | None = None


@dataclass(frozen=True)
class Part:
    """The rows of one partition."""

    rows: Rows
    target: Array
    """Each row's value as `Rows` would hold it, never missing. Empty when there is no target."""
    shown: pa.Table | None = None
    """The same rows as users see them, if they were asked for."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array) -> "Part":
        shown = None if self.shown is None else self.shown.take(arrays.to_arrow(rows))
        return Part(
            self.rows.take(rows), self.target[rows] if len(self.target) else self.target, shown
        )


class FeatureData:
    """Has no empty part, but for the only one under EXPLAIN."""

    def __init__(
        self,
        request: Request,
        target: Bound | None = None,
        *,
        features: Sequence[Bound] = (),
        shows_rows: bool = False,
    ) -> None:
        """Without `features`, they are those that RELATED TO names."""
        source, engine = request.source, request.context.engine
        reader = Reader(source)
        self.unit = "groups" if source.keys else "rows"
        self._request = request
        self._inputs = list(features) or choose_features(
            request.clauses.attributes, reader, target and target.expression
        )
        leading = [Bound(Feature.of(e, "category"), e) for e in source.partitions]
        wanted = [*leading, *self._inputs, *filter(None, [target])]
        shown, table = (
            reader.read_beside_rows(wanted) if shows_rows else (None, reader.read(wanted))
        )
        engine.note("Number the categories.")
        rows = learn_rows([feature for feature, _ in wanted], table)
        if target:
            rows = without_unlabelled(rows, request)
        self.size, self._shown = len(rows), shown
        if not self.size and not engine.is_explaining:
            raise Error("There are no rows to learn from.", source.span)
        partitions, rows = rows.split(len(leading))
        self._rows, self._labels = rows.split(len(self._inputs))
        keys, self._members = partition_rows(partitions)
        self.layout = Layout(self._rows.features, partitions.features, keys, *self._labels.features)
        self.partitions = partition_values(self.layout, request)

    def parts(self) -> Iterator[Part]:
        whole = Part(self._rows, self._labels.values.reshape(-1), self._shown)
        return map(whole.take, self._members) if self._members else iter([whole])

    def saved(self) -> dict[str, Any]:
        inputs = {expression.name: expression for _, expression in self._inputs}
        analyzed = [selection.text for selection in self._request.clauses.analyze]
        return {"view": view_of("RELATED TO", inputs.values(), analyzed, []), "layout": self.layout}


def without_unlabelled(rows: Rows, request: Request) -> Rows:
    """The target is the last feature."""
    missing = np.isnan(rows.values[-1])
    if not missing.any():
        return rows
    name, unit = rows.features[-1].name, "group" if request.source.keys else "row"
    if missing.all():
        raise Error(f"{name} has no value in any {unit}.", request.source.span)
    request.context.notices.append(f"Left out {counted(int(missing.sum()), unit)} with no {name}.")
    return rows.take(np.flatnonzero(~missing))


def partition_rows(partitions: Rows) -> tuple[list[list[int]], list[Array]]:
    """The distinct codes of the partition columns, ascending, and the rows that have each."""
    if not partitions.features:
        return [[]], []
    columns = (arrays.to_arrow(partitions.codes(n)) for n in range(len(partitions.features)))
    codes, values = encode_rows([pa.chunked_array([column]) for column in columns])
    keys = np.column_stack(list(map(arrays.to_numpy, sort_codes(codes, values))))
    return keys.tolist(), group_rows(codes, len(keys))


def partition_values(layout: Layout, request: Request) -> list[pa.Array]:
    """A column for each of PARTITION BY's, with a row for each partition."""
    codes = np.array(layout.keys, np.float64).reshape(len(layout.keys), len(layout.partitions))
    return [
        feature.in_own_units(
            np.where(own < len(feature.categories), own, np.nan), request.context.engine
        )
        for feature, own in zip(layout.partitions, codes.T, strict=True)
    ]


def partition_of(row: pa.Table, layout: Layout, request: Request) -> int:
    """The number of the partition that a row of the result comes from."""
    if not layout.partitions:
        return 0
    columns = partition_values(layout, request)
    texts = [column.cast(pa.string()).to_pylist() for column in columns]
    own = tuple(row[n].cast(pa.string())[0].as_py() for n in range(len(columns)))
    return list(zip(*texts, strict=True)).index(own)

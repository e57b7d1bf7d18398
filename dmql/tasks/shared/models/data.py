"""A source as the rows that a model learns from, by partition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode_sorted, group_rows
from dmql.planner.features.choice import binned, choose_features
from dmql.planner.features.feature import Feature
from dmql.planner.features.portable import portable
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.features.rows import Rows, learn_rows
from dmql.planner.task import Request, view_of
from dmql.wording import counted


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


class Inputs:
    """What a statement learns from, however it is then read."""

    size: int
    layout: Layout
    partitions: list[pa.Array]

    def __init__(
        self, request: Request, target: Bound | None, features: Sequence[Bound] = ()
    ) -> None:
        """Without `features`, they are those that RELATED TO names."""
        self.reader = Reader(request.source)
        self.unit = "groups" if request.source.keys else "rows"
        self._request, self._target = request, target
        self._inputs = list(features) or choose_features(
            request.clauses.attributes, self.reader, target and target.expression
        )
        leading = [Bound(Feature.of(e, "category"), e) for e in request.source.partitions]
        rest = binned(self._inputs, target, request.source, request.settings)
        self.wanted = portable([*leading, *rest], self.reader)
        """The partition columns, the features, and last any target."""

    def settle_size(self, size: int, unlabelled: int) -> None:
        self.size, context, place = size, self._request.context, self._request.source.span
        if unlabelled and self._target:
            name, unit = self._target.feature.name, self.unit.removesuffix("s")
            if not size:
                raise Error(f"{name} has no value in any {unit}.", place)
            context.notices.append(f"Left out {counted(unlabelled, unit)} with no {name}.")
        if not size and not context.engine.is_explaining:
            raise Error("There are no rows to learn from.", place)

    def settle_layout(self, features: list[Feature], keys: list[list[int]]) -> None:
        """The features are those of `wanted`, with their categories."""
        start = len(self._request.source.partitions)
        end = start + len(self._inputs)
        self.layout = Layout(features[start:end], features[:start], keys, *features[end:])
        self.partitions = partition_values(self.layout, self._request)

    def saved(self) -> dict[str, Any]:
        return {"view": self._view_over(self._inputs, []), "layout": self.layout}

    def _view_over(self, inputs: Sequence[Bound], labels: list[str]) -> dict[str, Any]:
        named = {expression.name: expression for _, expression in inputs}
        analyzed = [selection.text for selection in self._request.clauses.analyze]
        return view_of("RELATED TO", named.values(), analyzed, labels)


class FeatureData(Inputs):
    """Has no empty part, but for the only one under EXPLAIN."""

    def __init__(
        self,
        request: Request,
        target: Bound | None = None,
        *,
        features: Sequence[Bound] = (),
        shows_rows: bool = False,
    ) -> None:
        super().__init__(request, target, features)
        self._read(shows_rows)

    def _read(self, shows_rows: bool) -> None:
        request, target = self._request, self._target
        self._shown = None
        if shows_rows:
            self._shown, table = self.reader.read_beside_rows(self.wanted, is_steady=True)
        else:
            table = self.reader.read(self.wanted, is_steady=True)
        request.context.engine.note("Number the categories.")
        rows = learn_rows([feature for feature, _ in self.wanted], table)
        if target and (missing := np.isnan(rows.values[-1])).any():
            rows = rows.take(np.flatnonzero(~missing))
        self.settle_size(len(rows), len(table) - len(rows))
        partitions, rest = rows.split(len(request.source.partitions))
        self._rows, self._labels = rest.split(len(self._inputs))
        keys, self._members = partition_rows(partitions)
        self.settle_layout(rows.features, keys)

    def parts(self) -> Iterator[Part]:
        whole = Part(self._rows, self._labels.values.reshape(-1), self._shown)
        return map(whole.take, self._members) if self._members and self.size else iter([whole])


def partition_rows(partitions: Rows) -> tuple[list[list[int]], list[Array]]:
    """The distinct codes of the partition columns, ascending, and the rows that have each."""
    if not partitions.features:
        return [[]], []
    columns = (arrays.to_arrow(partitions.codes(n)) for n in range(len(partitions.features)))
    codes, values = encode_sorted([pa.chunked_array([column]) for column in columns])
    keys = np.column_stack(list(map(arrays.to_numpy, values)))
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

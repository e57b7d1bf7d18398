"""A result, as pictures read it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.display.cells import cells_of
from dmql.display.charts.marks import Array, Kind, Variable, numbers, texts
from dmql.display.charts.words import label
from dmql.errors import Error
from dmql.planner import arrays
from dmql.result import Backdrop
from dmql.sql import named_apart

_PREFIX = b"dmql."
_LARGEST = 1e150  # Squares must not overflow.
_SMALLEST = 1e-300  # Vega finds no ticks between numbers much smaller.
_LAST_MOMENT = 8.64e15  # JavaScript has no later date.
_BARE = re.compile(r"(?i)[-\d.]+|true|false|yes|no|.")


class NoPictureError(Error):
    """A result has no such picture. If drawing raises it, the next best is tried."""


@dataclass(frozen=True)
class Subject:
    table: pa.Table
    metadata: Mapping[str, str] = field(default_factory=dict)
    """What the schema says of a mined result, without the prefix: `task`, `method`, `baskets`."""
    fetch: Callable[[], pa.Table] | None = None
    is_ordered: bool = False
    """Whether the statement asked for this order of rows."""
    derived: dict[type, Any] = field(default_factory=dict, init=False)
    """What several pictures work out from it, by its type."""

    @staticmethod
    def of(table: pa.Table, backdrop: Backdrop | None = None) -> "Subject":
        metadata = {
            key.removeprefix(_PREFIX).decode(): value.decode()
            for key, value in (table.schema.metadata or {}).items()
            if key.startswith(_PREFIX)
        }
        distinct = table.rename_columns(named_apart(table.column_names, ()))
        return Subject(distinct, metadata, partial(backdrop, table) if backdrop else None)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def task(self) -> str | None:
        """Such as `CLUSTERS`. SQL over a result has none, so judge by columns where they tell."""
        return self.metadata.get("task")

    def titled(self, title: str, joint: str = "for") -> str:
        """With what follows ANALYZE, if that is known."""
        analyzed = self.metadata.get("analyzed")
        return f"{title} {joint} {analyzed}" if analyzed else title

    def classes(self) -> Variable:
        """The column `class`. A bare number or truth value says what it is of."""
        names, analyzed = self.text("class"), self.metadata.get("analyzed")
        if not analyzed or not all(map(_BARE.fullmatch, names.members)):
            return names
        return names.like([f"{label(analyzed)} = {name}" for name in names.values])

    @property
    def columns(self) -> list[str]:
        return self.table.column_names

    @property
    def labels(self) -> list[str]:
        """The columns that tell a mined result's rows apart."""
        return [name for name in json.loads(self.metadata.get("labels", "[]")) if self.has(name)]

    @property
    def partitions(self) -> list[str]:
        listed = json.loads(self.metadata.get("partitions", "[]"))
        return [name for name in listed if self.has(name)]

    @property
    def has_backdrop(self) -> bool:
        return self.fetch is not None

    @cached_property
    def backdrop(self) -> "Subject":
        """The supporting rows that the task declares, fetched on first use."""
        if self.fetch is None:
            raise Error("This chart needs the statement that mined the result.")
        return Subject.of(self.fetch())

    def has(self, *names: str) -> bool:
        return set(names) <= set(self.columns)

    def has_numbers(self, *names: str) -> bool:
        return self.has(*names) and all(self.kind(name) == "number" for name in names)

    def has_lists(self, *names: str) -> bool:
        return self.has(*names) and all(_depth(self.table[name].type) for name in names)

    def kind(self, name: str) -> Kind:
        own, types = self.table[name].type, pa.types
        if types.is_integer(own) or types.is_floating(own) or types.is_decimal(own):
            return "number"
        return "time" if types.is_date(own) or types.is_timestamp(own) else "text"

    def columns_of(self, kind: Kind) -> list[str]:
        return [name for name in self.columns if self.kind(name) == kind]

    def head(self, count: int) -> "Subject":
        return replace(self, table=self.table.slice(0, count))

    def take(self, rows: Array) -> "Subject":
        """By their numbers, or by a flag for each."""
        if rows.dtype == np.bool_ and rows.all():
            return replace(self)
        places = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return replace(self, table=self.table.take(pa.array(places, pa.int64())))

    def sample(self, count: int) -> "Subject":
        """The same rows each time, in their order."""
        if len(self) <= count:
            return self
        return self.take(arrays.sample(len(self), count, np.random.default_rng(0)))

    def __getitem__(self, name: str) -> Variable:
        """A column as numbers, times or text, whichever it holds."""
        match self.kind(name):
            case "number":
                return numbers(label(name), self._numbers(name))
            case "time":
                return Variable(label(name), "time", self._milliseconds(name))
        return self.text(name)

    def text(self, name: str) -> Variable:
        """Any column as labels: a list as `a, b`, and a list of lists as `a, b → c`."""
        return texts(label(name), (label(_joined(value)) for value in self._spelled(name)))

    def lists(self, name: str) -> list[list[str]]:
        """A list column, with each element as a label."""
        return [[label(_joined(own)) for own in value or ()] for value in self._spelled(name)]

    def codes(self, *names: str) -> Array:
        """Numbers the rows' combinations of these columns from 0, as they first occur."""
        codes = np.zeros(len(self), np.int64)
        for name in names:
            column = self.table[name]
            if pa.types.is_nested(column.type) or not _is_hashable(column.type):
                column = self._computed(name, "c0::VARCHAR")
            own = _numbered(column)
            codes = _numbered(pa.chunked_array([codes * len(self) + own])) if codes.any() else own
        return codes

    def _numbers(self, name: str) -> Array:
        values = self.table[name].cast(pa.float64(), safe=False).to_numpy()
        if np.isfinite(values[(values > _LARGEST) | (values < -_LARGEST)]).any():
            raise NoPictureError(f"{name} has numbers beyond {_LARGEST:g}, too large to draw.")
        is_tiny = (values < _SMALLEST) & (values > -_SMALLEST)
        return np.where(is_tiny, 0, values) if values[is_tiny].any() else values

    def _milliseconds(self, name: str) -> Array:
        """On the clock of the column's own time zone."""
        column = self.table[name]
        if column.type == pa.timestamp("us"):
            moments = column.cast(pa.int64()).to_numpy() / 1000
        else:
            moments = self._computed(name, "epoch(TRY_CAST(c0 AS TIMESTAMP)) * 1000").to_numpy()
        return np.where(np.abs(moments) <= _LAST_MOMENT, moments, np.nan)

    def _spelled(self, name: str) -> list[Any]:
        column = self.table[name]
        if pa.types.is_integer(column.type) or column.type == pa.large_string():
            column = column.cast(pa.string())
        elif column.type not in (pa.string(), pa.list_(pa.string())):
            column = self._computed(name, "c0::VARCHAR" + "[]" * _depth(column.type))
        return column.to_pylist()

    def _computed(self, name: str, sql: str) -> pa.ChunkedArray:
        with cells_of(self.table.select([name])) as cells:
            chunks = [batch.column(0) for batch in cells.batches([sql])]
        return pa.chunked_array(chunks or [pa.array([], pa.float64())])


def _is_hashable(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(arrow_type) or arrow_type in (pa.string(), pa.large_string()))


def _numbered(column: pa.ChunkedArray) -> Array:
    can_rise = pa.types.is_integer(column.type) or pa.types.is_timestamp(column.type)
    if can_rise and not column.null_count and pc.all(pc.less(column[:-1], column[1:])).as_py():
        return np.arange(len(column))  # A long series is spared its hashing.
    encoded = column.dictionary_encode("encode")
    chunks = (chunk.indices.to_numpy() for chunk in encoded.chunks)
    return np.concatenate([np.zeros(0, np.int64), *chunks])


def _depth(arrow_type: pa.DataType) -> int:
    is_list = pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type)
    return 1 + _depth(arrow_type.value_type) if is_list else 0


def _joined(value: Any) -> str:
    if not isinstance(value, list):
        return "NULL" if value is None else value
    return (" → " if any(isinstance(own, list) for own in value) else ", ").join(
        map(_joined, value)
    )

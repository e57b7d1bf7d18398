"""Counts by class, for methods that need no more. SQL takes them, so few rows are fetched."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature, finite
from dmql.planner.features.reader import Bound
from dmql.planner.features.rows import Decoder, Rows, learn_rows
from dmql.planner.options import Settings
from dmql.planner.summaries.scan import exactly
from dmql.planner.tables import is_steady
from dmql.planner.task import Request
from dmql.tasks.shared.models.data import Inputs, Part, partition_rows
from dmql.tasks.shared.supervised.model import Model, Training
from dmql.tasks.shared.supervised.witnesses import MOST_WITNESSES

MOST_TALLIED = 100
"""Features. Planning a query takes DuckDB the square of their number, so more are fetched."""


class Frequencies(NamedTuple):
    feature: int
    codes: Array
    """The categories that occur."""
    counts: Array
    """By class and then by place in `codes`."""

    @staticmethod
    def of(
        rows: Rows, feature: int, target: Array, sizes: Array | None, count: int
    ) -> "Frequencies":
        """Each row stands for `sizes` rows, or else for one."""
        width = len(rows.features[feature].categories) + 2
        cells = target.astype(np.int64) * width + rows.codes(feature)
        counts = np.bincount(cells, sizes, count * width).reshape(count, width)[:, :-2]
        codes = np.flatnonzero(counts.any(axis=0))
        return Frequencies(feature, codes, counts[:, codes].astype(np.int64))


class Moments(NamedTuple):
    """By class. What too few values leave undefined is NaN."""

    feature: int
    counts: Array
    means: Array
    deviations: Array


@dataclass(frozen=True)
class Tally:
    sizes: Array
    """By class. None is zero."""
    frequencies: list[Frequencies]
    moments: list[Moments]


@dataclass(frozen=True)
class FromTally:
    """Stands as a method's `fit`. It is called where the rows are at hand anyway."""

    fit: Callable[[Tally, Array | None, Settings], Model]
    """Also takes each class's weight."""

    def __call__(self, training: Training) -> Model:
        rows, target, count = training.rows, training.target, training.class_count
        tally = Tally(np.bincount(target), [], [])
        for index, feature in enumerate(rows.features):
            if feature.is_category:
                tally.frequencies.append(Frequencies.of(rows, index, target, None, count))
            else:
                tally.moments.append(_moments(index, rows.values[index], target, count))
        return self.fit(tally, training.class_weights, training.settings)


def _moments(feature: int, values: Array, target: Array, count: int) -> Moments:
    present = ~np.isnan(values)
    values, target = values[present], target[present]
    counts = np.bincount(target, minlength=count)
    with np.errstate(all="ignore"):
        means = np.bincount(target, values, count) / counts
        variances = np.bincount(target, (values - means[target]) ** 2, count) / (counts - 1)
    return Moments(feature, counts, means, np.sqrt(np.where(counts > 1, variances, np.nan)))


class Tallied(NamedTuple):
    tally: Tally
    classes: Array
    sample: Part


class TallyData(Inputs):
    def __init__(self, request: Request, target: Bound, *, features: Sequence[Bound]) -> None:
        super().__init__(request, target, features)
        wanted = [feature for feature, _ in self.wanted]
        self._split = len(request.source.partitions)
        table = request.context.read(f"FROM (\n{self._query(wanted)}\n)")
        self._cells = learn_rows(wanted, table)
        self._sizes = arrays.to_numpy(table["size"])
        self._is_total = arrays.to_flags(table["is_total"])
        self._summaries = table.drop_columns(table.column_names[: len(wanted) + 2])
        is_labelled = ~np.isnan(self._cells.values[-1])
        totals = self._sizes * self._is_total
        self.settle_size(int(totals[is_labelled].sum()), int(totals[~is_labelled].sum()))
        labelled = np.flatnonzero(is_labelled)
        keys, members = partition_rows(self._cells.split(self._split)[0].take(labelled))
        self._members = [labelled[own] for own in members] or [labelled]
        self.settle_layout(self._cells.features, keys)

    def _values(self) -> Iterator[str]:
        for index, bound in enumerate(self.wanted):
            sql = self.reader.value_sql(bound)
            yield f"{exactly(sql, 'VARCHAR') if bound.feature.is_read_as_text else sql} AS c{index}"

    def _query(self, features: list[Feature]) -> str:
        """A row for each class, with its numbers' moments, and one for each category in each."""
        names = [f"c{index}" for index in range(len(features))]
        group = ", ".join([*names[: self._split], names[-1]])
        inputs = list(zip(features, names, strict=True))[self._split : -1]
        blanks = [f"NULL{'' if f.is_category else '::DOUBLE'} AS {name}" for f, name in inputs]
        columns = [*names[: self._split], *blanks, names[-1]]
        numbers = [finite(name, f.type) for f, name in inputs if not f.is_category]
        categories = [name for feature, name in inputs if feature.is_category]
        moments = "".join(f", count({n}), avg({n}), stddev_samp({n})" for n in numbers)
        totals = (
            f"SELECT {', '.join(columns)}, count(*) AS size, true AS is_total{moments}\n"
            f"FROM _dmql_rows\nGROUP BY {group}"
        )
        rows = self.reader.select(self._values())
        if not categories:
            return f"WITH _dmql_rows AS (\n{rows}\n)\n{totals}"
        kept = "NOT MATERIALIZED" if self._can_read_twice(rows) else "MATERIALIZED"
        sets = ", ".join(f"({group}, {name})" for name in categories)
        return (
            f"WITH _dmql_rows AS {kept} (\n{rows}\n)\n{totals}\nUNION ALL BY NAME\n"
            f"SELECT {group}, {', '.join(categories)}, count(*) AS size, false AS is_total\n"
            f"FROM _dmql_rows\nGROUP BY GROUPING SETS ({sets})"
        )

    def _can_read_twice(self, query: str) -> bool:
        source = self.reader.source
        computed = " ".join([*source.conditions, *(e.sql for _, e in self.wanted)])
        return source.tables.is_stored(query) and is_steady(computed, source.context.engine)

    def parts(self) -> Iterator[Tallied | None]:
        if not self.size:
            yield None
            return
        every, step = self.reader.select(self._values()), -(-self.size // MOST_WITNESSES)
        # USING SAMPLE would draw other rows on other threads, and in a warehouse fetch them all.
        numbered = f"SELECT *, row_number() OVER () AS _dmql_row FROM (\n{every}\n)"
        is_drawn = f"_dmql_row * 1103515 % 2147483 % {step} = 0"
        drawn = f"SELECT * EXCLUDE (_dmql_row) FROM ({numbered}) WHERE {is_drawn}"
        sample = Decoder(self._cells.features).rows(self.reader.source.context.read(drawn))
        partitions, sample = sample.split(self._split)
        keys, members = partition_rows(partitions)
        places = dict(zip(map(tuple, keys), members or [np.arange(len(sample))], strict=False))
        whole = Part(sample.split(len(self.layout.features))[0], sample.values[-1])
        for key, cells in zip(self.layout.keys, self._members, strict=True):
            own = places.get(tuple(key), np.zeros(0, np.int64))
            yield self._tallied(cells, whole.take(own[~np.isnan(whole.target[own])]))

    def _tallied(self, cells: Array, sample: Part) -> Tallied:
        features, labels = self.layout.features, self._cells.values[-1]
        totals = cells[self._is_total[cells]]
        totals = totals[np.argsort(labels[totals])]
        cells = cells[np.isin(labels[cells], labels[totals])]
        rows = self._cells.take(cells).split(self._split)[1]
        target = np.searchsorted(labels[totals], labels[cells])
        summaries = iter(self._summaries.take(arrays.to_arrow(totals)).columns)
        tally = Tally(self._sizes[totals], [], [])
        for index, feature in enumerate(features):
            if feature.is_category:
                own = Frequencies.of(rows, index, target, self._sizes[cells], len(totals))
                tally.frequencies.append(own)
            else:
                counts, *others = (_numbers(next(summaries)) for _ in range(3))
                tally.moments.append(Moments(index, counts.astype(np.int64), *others))
        return Tallied(tally, labels[totals].astype(np.int64), sample)


def _numbers(column: pa.ChunkedArray) -> Array:
    return np.array(column.to_pylist(), np.float64)

"""MINE SPATIAL TRENDS: how a number changes with the distance from features."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner.arrays import Array, floats, strings, table_of, to_arrow, to_numpy
from dmql.planner.attributes import without_keys
from dmql.planner.expression import Expression
from dmql.planner.options import Option, share
from dmql.planner.spatial.search import is_within
from dmql.planner.task import Request, Task, view_of
from dmql.tasks.shared.distances.options import RADIUS
from dmql.tasks.shared.spatial.options import KIND, MEASURE, PLACING
from dmql.tasks.shared.spatial.results import Found, again, attributes_of
from dmql.tasks.shared.spatial.scene import Scene

MOST_KINDS = 1_000

_COLUMNS = ("attribute", "feature", "count", "slope", "intercept", "correlation", "r2")
_FEWEST_ROWS, _DRAWN_ROWS = 3, 2_000


class _Line(NamedTuple):
    attribute: int
    kind: int
    witness: int
    """An object of its partition."""
    rows: int
    slope: float
    intercept: float
    correlation: float


class _Trends:
    def __init__(self, request: Request) -> None:
        self._request, self.scene = request, Scene(request, has_kinds=True)
        self._numbers, radius = self._chosen_numbers(), request.settings["radius"]
        self._terms = [f"coalesce(CAST({own.sql} AS DOUBLE), 'nan')" for own in self._numbers]
        self._table = self.scene.read(self._terms, [radius])
        self._values = [to_numpy(column, np.float64) for column in self._table.columns]
        self._radius = radius.value if radius else math.inf

    def _chosen_numbers(self) -> list[Expression]:
        clauses = self._request.clauses
        listed = attributes_of(self.scene, [*clauses.analyze, *clauses.attributes])
        written = {own.expression.text for own in (*clauses.analyze, *clauses.attributes)}
        for own in listed:
            if own.text in written and not (own.is_numeric or own.type == "BOOLEAN"):
                raise Error(f"A trend is that of a number, and {own.name} is {own.type}.", own.span)
        free = without_keys([own for own in listed if own.is_numeric], self._request.source)
        if numbers := [own for own in listed if own.text in written or own in free]:
            return numbers
        raise Error(
            "There is no number to follow.", self._request.source.span, "Add ANALYZE and one."
        )

    def _usable(self, distances: Array, attribute: int) -> Array:
        return is_within(distances, self._radius) & np.isfinite(self._values[attribute])

    def found(self) -> Found:
        scene, settings = self.scene, self._request.settings
        self._request.context.engine.note(
            "Fit each number to the distance from each kind of feature."
        )
        scene.note_unit()
        scene.kinds.check_count(MOST_KINDS)
        lines, partitions = [], scene.by_partition()
        for kind in range(len(scene.kinds.names)):
            distances = scene.least_distances(kind)
            for attribute, values in enumerate(self._values):
                usable = self._usable(distances, attribute)
                for rows in (own[usable[own]] for own in partitions):
                    if fit := _fitted(distances[rows], values[rows]):
                        lines.append(_Line(attribute, kind, rows[0], len(rows), *fit))
        least = float(settings["correlation"] or 0)
        lines = [own for own in lines if abs(own.correlation) >= least * (1 - 1e-9)]
        lines.sort(key=lambda own: (-round(abs(own.correlation), 12), own.attribute, own.kind))
        *_, witnesses, counts, slopes, intercepts, correlations = np.array(lines).reshape(-1, 7).T
        columns = [
            strings([self._numbers[own.attribute].name for own in lines]),
            strings([scene.kinds.names[own.kind] for own in lines]),
            to_arrow(counts.astype(np.int64)),
            *map(floats, (slopes, intercepts, correlations, correlations**2)),
        ]
        why_empty = f"No number varies over {_FEWEST_ROWS} rows at differing distances"
        return Found.of(
            scene,
            witnesses.astype(np.int64),
            dict(zip(_COLUMNS, columns, strict=True)),
            {"view": view_of("RELATED TO", self._numbers, [], list(_COLUMNS[:2]))},
            f"No trend reaches {settings.describe('correlation')}." if least else f"{why_empty}.",
            {"correlation": least},
        )

    def points(self, row: pa.Table) -> tuple[Array, Array, Array]:
        """The objects behind a row of the result, their distances and their values."""
        attribute = [own.name for own in self._numbers].index(row["attribute"][0].as_py())
        names, kind = self.scene.kinds.names, row["feature"][0].as_py()
        distances = self.scene.least_distances(names.index(kind) if kind in names else len(names))
        objects = np.flatnonzero(self._usable(distances, attribute))
        return objects, distances[objects], self._values[attribute][objects]

    def condition(self, row: pa.Table) -> str:
        return self.scene.condition(self.points(row)[0], self._terms, self._table.columns)


def _backdrop(request: Request, _: Entry, result: pa.Table) -> pa.Table:
    """Some of the points of the first trend."""
    objects, distances, values = _Trends(request).points(result)
    drawn = np.random.default_rng(0).permutation(len(objects))[:_DRAWN_ROWS]
    return table_of({"distance": to_arrow(distances[drawn]), "value": to_arrow(values[drawn])})


def _fitted(distances: Array, values: Array) -> tuple[float, float, float] | None:
    """The slope, the intercept and the correlation."""
    if (
        len(values) < _FEWEST_ROWS
        or distances.min() == distances.max()
        or values.min() == values.max()
    ):
        return None
    # Scaled to about 1, their squares neither overflow nor vanish.
    run, rise = float(distances.max()), float(np.abs(values).max())
    x, y = distances / run, values / rise
    dx, dy = x - x.mean(), y - y.mean()
    xx, xy, yy = float((dx * dx).sum()), float((dx * dy).sum()), float((dy * dy).sum())
    correlation = max(-1.0, min(1.0, xy / math.sqrt(xx * yy)))
    return xy / xx * rise / run, float(y.mean() - xy / xx * x.mean()) * rise, correlation


TASK: Task = Task(
    names=("SPATIAL TRENDS",),
    summary="A line for each number against the distance to each kind of feature, strongest first.",
    columns=_COLUMNS,
    options=(
        *PLACING,
        KIND,
        replace(RADIUS, summary="Leaves out the rows that are farther from the feature."),
        Option("correlation", share, "The least size of the correlation."),
        MEASURE,
    ),
    main_threshold="correlation",
    clauses=frozenset({"analyze"}),
    miner=lambda request: _Trends(request).found(),
    backdrop=_backdrop,
    example="MINE SPATIAL TRENDS ANALYZE price FROM homes WITH features = places",
    rows_behind=lambda source, details, row: _Trends(again(TASK, source, details)).condition(row),
)

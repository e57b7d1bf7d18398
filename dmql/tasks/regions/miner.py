"""Divides the objects into regions, and describes each."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.encoding import encodable, encode_rows, inverse
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Step
from dmql.planner.hierarchies.naming import as_member, expression_of
from dmql.planner.spatial.search import ranks
from dmql.planner.spatial.shapes import geos
from dmql.planner.task import Request, view_of
from dmql.sql import named_apart
from dmql.tasks.regions import divisions
from dmql.tasks.regions.description import Description
from dmql.tasks.regions.divisions import NOWHERE, USUAL_REGIONS, Division
from dmql.tasks.shared.spatial.results import Found
from dmql.tasks.shared.spatial.scene import Scene
from dmql.wording import counted

SPATIAL, NONSPATIAL = "spatial", "nonspatial"

_ADJACENT, _CONNECTED_SHARE = 4, 0.9
_DECIMALS = 24
"""Enough for every digit of a coordinate. Shapely's "full precision" stops at 16."""


class Regions:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self._merges = self._settings["dominant"] == NONSPATIAL
        self._check_options()
        self._scene = scene = Scene(
            request, has_kinds=self._settings["features"] is not None, has_groups=True
        )
        scene.has_outsiders = False
        scene.layers = [
            replace(own, levels=own.levels or own.attributes()[:1]) for own in scene.layers
        ]
        self._levels = self._named_levels()
        self._description = Description(scene, is_alike=self._merges)
        named = [encodable(own.sql, own.type) for own in self._levels]
        self._terms = [*named, *self._description.terms]
        self._table = scene.read(self._terms, [self._settings["radius"]])
        self._values = self._table.columns[len(named) :]
        request.context.engine.note("Divide the rows into regions, and describe each.")
        self._divide()

    def _check_options(self) -> None:
        clauses, settings = self._request.clauses, self._settings
        given = {
            name: own.span
            for name in ("features", "regions", "radius", "kind")
            if (own := settings.given(name))
        }
        given |= {"GROUP BY": clauses.heads["group_by"]} if clauses.group_by else {}
        for name, span in given.items():
            if self._merges != (name == "radius"):
                raise Error(
                    f"{name} goes with dominant = {SPATIAL if self._merges else NONSPATIAL}.", span
                )
        if "GROUP BY" in given and "features" in given:
            raise Error(
                "Regions are those of GROUP BY or those of features, not both.", given["GROUP BY"]
            )
        if "kind" in given and "features" not in given:
            raise Error(
                "kind is a column of the features.",
                given["kind"],
                "For the rows' own, write GROUP BY.",
            )

    def _named_levels(self) -> list[Expression]:
        """Those after GROUP BY, from fine to coarse. A lone one brings its hierarchy's."""
        source = self._request.source
        levels = [as_member(key, source) for key in source.keys]
        if len(levels) != 1 or not self._settings["regions"] or levels[0].is_pinned:
            return levels
        for ladder in source.hierarchies.declared(levels[0].base, is_asked=False)[:1]:
            levels += [expression_of(Step(ladder, n)) for n in ladder.chain if n > levels[0].level]
        return levels

    def _divide(self) -> None:
        """Numbers the regions of all partitions together, and keeps those that have objects."""
        scene, parts = self._scene, self._scene.by_partition()
        whole = self._whole_division() if parts else None
        self._codes, self._count = np.full(len(scene.objects), NOWHERE), 0
        names, shapes, partitions = [], [], [np.zeros(0, np.int64)]
        for number, rows in enumerate(parts):
            own = whole._replace(codes=whole.codes[rows]) if whole else self._own_division(rows)
            placed = own.codes != NOWHERE
            used, codes = np.unique(own.codes[placed], return_inverse=True)
            self._codes[rows[placed]], self._count = codes + self._count, self._count + len(used)
            partitions.append(np.full(len(used), number))
            names += [] if own.names is None else [own.names.take(to_arrow(used))]
            shapes += [] if own.shapes is None else [own.shapes[used]]
        if outside := int((self._codes == NOWHERE).sum()):
            self._request.context.notices.append(
                f"Left out {counted(outside, 'row')} in no region."
            )
        self._shapes = np.concatenate(shapes) if shapes else None
        # Objects are sorted, so a region's first breaks ties alike in any order of rows.
        _, firsts, sizes = (
            own[bool(outside) :]
            for own in np.unique(self._codes, return_index=True, return_counts=True)
        )
        partition_of = np.concatenate(partitions)
        self._order = np.lexsort(
            (np.arange(self._count) if names else firsts, -sizes, partition_of)
        )
        self._witnesses, self._sizes = firsts, sizes
        numbers = to_arrow((ranks(partition_of[self._order]) + 1)[inverse(self._order)])
        self._names = pa.concat_arrays(names) if names else numbers
        if not (names or self._merges):
            self._names = (
                arrays.whole(self._table.column(0)) if self._levels else arrays.strings([])
            )

    def _whole_division(self) -> Division | None:
        """Of all partitions at once, unless each has its own."""
        scene, most = self._scene, self._settings["regions"]
        if self._merges:
            return self._merged_alike()
        if self._levels:
            for level, column in enumerate(self._table.columns[: len(self._levels)]):  # noqa: B007
                division = divisions.by_labels(column)
                if not most or division.codes.max() < most:
                    break
            self._note_level(self._levels, level, division)
            return division
        if scene.is_of_itself:
            return None
        division, level = divisions.by_features(scene, most)
        self._note_level(scene.layers[0].levels, level, division)
        return division

    def _note_level(self, levels: list[Expression], level: int, division: Division) -> None:
        notices, count = self._request.context.notices, len(np.setdiff1d(division.codes, NOWHERE))
        if level and levels[level:]:
            notices.append(f"Generalized {levels[0].name} to {levels[level].name}.")
        if count > (self._settings["regions"] or count):
            notices.append(f"There are {count:,} regions, as there is no higher level.")

    def _own_division(self, rows: Array) -> Division:
        most = self._settings["regions"] or USUAL_REGIONS
        return divisions.by_quadrants(self._scene.objects.take(rows), most)

    def _merged_alike(self) -> Division:
        scene, labels = self._scene, self._values[: self._description.attribute_count]
        alike = encode_rows(labels)[0] if labels else np.zeros(len(scene.objects), np.uint32)
        given, codes = self._settings["radius"], np.empty(len(scene.objects), np.int64)
        radius = given.value if given else self._usual_gap()
        for objects, _, search in scene.parts:
            codes[objects] = divisions.by_adjacency(search, alike[objects], radius).codes
        return Division(codes)

    def _usual_gap(self) -> float:
        if not self._scene.objects.are_points:
            return 0.0
        found = self._scene.sample()[0].pairs((), np.inf, _ADJACENT)
        farthest = found.distances[np.diff(found.objects, append=-1) != 0]
        gap = float(np.quantile(farthest, _CONNECTED_SHARE)) if len(farthest) else 0.0
        return self._scene.chosen_radius(gap, f"which gives most rows {_ADJACENT} neighbours")

    def found(self) -> Found:
        scene, description, order = self._scene, self._description, self._order
        attributes, measures = description.of(self._codes, self._values)
        shapes = self._shapes
        if shapes is None and self._count:
            shapes = divisions.covered(scene.objects, self._codes, self._count)
        texts = (
            geos().to_wkt(geos().normalize(shapes), rounding_precision=_DECIMALS)
            if self._count
            else []
        )
        own = named_apart(
            [*description.names, *description.measure_names], ("region", "count", "shape")
        )
        names = ["region", *own[: len(attributes)], "count", *own[len(attributes) :], "shape"]
        columns: list[Any] = [self._names, *attributes, to_arrow(self._sizes), *measures]
        columns.append(arrays.strings(list(texts)))
        named = {n: c.take(to_arrow(order)) for n, c in zip(names, columns, strict=True)}
        shown = description.shown or list(scene.location.columns)
        details = {
            "view": view_of("RELATED TO", shown, description.measured, names[: len(attributes) + 1])
        }
        return Found.of(scene, self._witnesses[order], named, details, "No row is in a region.")

    def condition(self, row: pa.Table) -> str:
        name = row["region"][0].as_py()
        regions = [number for number, own in enumerate(self._names.to_pylist()) if own == name]
        objects = np.flatnonzero(np.isin(self._codes, regions))
        return self._scene.condition(objects, self._terms, self._table.columns)

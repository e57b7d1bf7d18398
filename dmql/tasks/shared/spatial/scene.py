"""A statement's objects, which are its rows, beside the features that they are related to."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.hashing import hash_rows
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encodable, encode_rows, group_rows
from dmql.planner.event_rows import is_among
from dmql.planner.source import Source
from dmql.planner.spatial.earth import Length
from dmql.planner.spatial.location import Located, on_one_surface
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.ruler import MINIMUM
from dmql.planner.spatial.search import Search
from dmql.planner.task import Request
from dmql.tasks.shared.distances.options import GREAT_CIRCLE, MANHATTAN
from dmql.tasks.shared.spatial.layers import Kinds, Layer, layers_of, own_location

_JUDGED_OBJECTS = 1_000


class Part(NamedTuple):
    """Some of a scene's objects and features, which the search numbers from 0."""

    objects: Array
    features: Array
    search: Search


class Scene:
    """It is planned first, and filled by `read` or `load`. Rows with no place are no objects."""

    def __init__(self, request: Request, *, has_kinds: bool, has_groups: bool = False) -> None:
        self.request, self.source, self._settings = request, request.source, request.settings
        if request.clauses.group_by and not has_groups:
            hint = "Use PARTITION BY, or group the rows in a subquery."
            place = request.clauses.heads["group_by"]
            raise Error("Each row is an object here, so there is no GROUP BY.", place, hint)
        self.location = own_location(request)
        self.layers = layers_of(request, self.location, has_kinds=has_kinds)
        self.is_of_itself = self._settings["features"] is None
        self.has_outsiders = self.is_of_itself and request.clauses.where is not None
        """Whether rows that WHERE leaves out are features still."""
        self.feature_terms: list[str] = []
        """What to read of each feature besides its place and kinds."""
        self._has_kinds = has_kinds
        self._partitions = [encodable(own.sql, own.type) for own in self.source.partitions]

    def only_layer(self) -> Layer:
        if self.layers[1:]:
            given = self._settings.given("features")
            hint = "Put the tables together with UNION ALL BY NAME, in a view or a CTE."
            raise Error("This takes one table of features.", given and given.span, hint)
        return self.layers[0]

    @property
    def terms(self) -> list[str]:
        """What decides how an object is related."""
        own = self._terms_of(self.layers[0]) if self.is_of_itself else self.location.sql
        return [*own, *self._partitions]

    def _terms_of(self, layer: Layer) -> list[str]:
        kinds = layer.kinds_sql(self._depth) if self._has_kinds else []
        return [*self.feature_terms, *kinds, *layer.location.sql]

    @property
    def _depth(self) -> int:
        return max(1, *(len(layer.levels) for layer in self.layers)) * self._has_kinds

    def read(
        self, selected: list[str], lengths: Sequence[Length | None] = (), *, is_sorted: bool = True
    ) -> pa.Table:
        """Gives some columns of the objects, which are put in the order of those if sorted."""
        table = _rows(self.source, [*selected, *self.terms], is_sorted=is_sorted)
        self.load(table.columns[len(selected) :], lengths, is_sorted=True)
        return _kept(table.select(range(len(selected))), self.rows)

    def load(
        self,
        columns: list[pa.ChunkedArray],
        lengths: Sequence[Length | None],
        *,
        is_sorted: bool = False,
    ) -> None:
        """From the values of `terms`, and the lengths that the statement gives."""
        notices, split = self.source.context.notices, len(columns) - len(self._partitions)
        own = self.location.read(columns[split - len(self.location.columns) : split], notices)
        self.rows = own.rows
        self._values = _kept(_table(columns), own.rows)
        others = list(self._other_layers(is_sorted))
        distance = self._settings["distance"]
        (self.objects, *places), self._doubt = on_one_surface(
            [own, *(located for located, _ in others)],
            list(filter(None, lengths)),
            notices,
            is_on_earth=distance and distance == GREAT_CIRCLE,
        )
        tables = [self._values] * self.is_of_itself + [table for _, table in others]
        self.features = Places.joined([self.objects] * self.is_of_itself + places)
        described = range(len(self.feature_terms) + self._depth)
        features = pa.concat_tables(table.select(described) for table in tables)
        self.feature_columns = features.columns[: len(self.feature_terms)]
        if self._has_kinds:
            self.kinds = Kinds.of(features.columns[len(self.feature_terms) :])
        self.partitions = self._values.columns[split:]
        self._tables = tables

    def _other_layers(self, is_sorted: bool) -> Iterator[tuple[Located, pa.Table]]:
        for layer in self.layers if self.has_outsiders or not self.is_of_itself else ():
            source, terms = layer.source, self._terms_of(layer)
            place = slice(len(terms) - len(layer.location.columns), len(terms))
            if self.is_of_itself:
                source, terms = copy(source), self.terms
                source.conditions = [
                    f"({source.conditions[0]}) IS NOT TRUE",
                    *source.conditions[1:],
                ]
            table = _rows(source, terms, is_sorted=is_sorted)
            located = layer.location.read(table.columns[place], source.context.notices)
            yield located, _kept(table, located.rows)

    @cached_property
    def parts(self) -> list[Part]:
        """Rows that are their own features meet only those of their partition."""
        objects, features = np.arange(len(self.objects)), np.arange(len(self.features))
        parts = []
        if self.is_of_itself and self._partitions and len(objects):
            columns = pa.concat_tables(self._tables).columns[-len(self._partitions) :]
            for rows in _groups(columns):
                if len(own := rows[rows < len(objects)]):
                    search = self._search(self.objects.take(own), self.features.take(rows))
                    parts.append(Part(own, rows, search))
        return parts or [Part(objects, features, self._search(self.objects, self.features))]

    def _search(self, objects: Places, features: Places) -> Search:
        """Objects that are features come first among those."""
        return Search(
            objects,
            features,
            np.arange(len(objects)) if self.is_of_itself else None,
            given.value if (given := self._settings.given("measure")) else MINIMUM,
            is_manhattan=self._settings["distance"] == MANHATTAN,
        )

    def by_partition(self) -> list[Array]:
        """The objects of each."""
        if not len(self.objects):
            return []
        return _groups(self.partitions) if self.partitions else [np.arange(len(self.objects))]

    def least_distances(self, kind: int) -> Array:
        """From each object to the nearest feature of a kind, or NaN."""
        distances, flags = np.full(len(self.objects), np.nan), self.kinds.flags(kind)
        for objects, features, search in self.parts:
            distances[objects] = search.among(np.flatnonzero(flags[features])).least_distances()
        return distances

    def sample(self) -> tuple[Search, Array]:
        """A few objects of the largest part, whatever the order of rows; and its features."""
        self.check_surface()
        _, features, search = max(self.parts, key=lambda part: (len(part.objects), _mark(part)))
        rows = np.argsort(hash_rows(search.objects.anchors))[:_JUDGED_OBJECTS]
        return search.of_objects(rows), features

    def chosen_radius(self, distance: float, reason: str) -> float:
        """Rounded up to two digits, and noted."""
        scale = 10.0 ** (math.floor(math.log10(distance)) - 1) if distance else 1.0
        radius = float(f"{math.ceil(distance / scale - 1e-9) * scale:.2g}")
        text = np.format_float_positional(radius, trim="-")
        text = f"'{text} km'" if self.objects.is_on_earth else text
        self.source.context.notices.append(f"Chose radius = {text}, {reason}.")
        return radius

    def check_surface(self) -> None:
        """To be called before anything is measured."""
        if self._doubt:
            raise self._doubt

    def note_unit(self) -> None:
        self.check_surface()
        if self.objects.is_on_earth:
            self.source.context.notices.append("Distances are along great circles, in km.")

    def condition(
        self, objects: Array, terms: Sequence[str] = (), values: Sequence[pa.ChunkedArray] = ()
    ) -> str:
        """That a source row is like one of these objects, also in some more terms."""
        rows = arrays.to_arrow(objects)
        columns = [column.take(rows) for column in (*self._values.columns, *values)]
        return is_among(self.source, [*self.terms, *terms], columns)


def _mark(part: Part) -> int:
    return int(hash_rows(part.search.objects.anchors).max(initial=0))


def _table(columns: list[pa.ChunkedArray]) -> pa.Table:
    return pa.Table.from_arrays(columns, [str(place) for place in range(len(columns))])


def _rows(source: Source, terms: list[str], *, is_sorted: bool) -> pa.Table:
    order = "\nORDER BY ALL ASC NULLS LAST" * is_sorted
    return _table(source.context.read(source.select(terms) + order).columns)


def _kept(table: pa.Table, rows: Array) -> pa.Table:
    is_whole = len(rows) == len(table) or not table.num_columns
    return table if is_whole else table.take(arrays.to_arrow(rows))


def _groups(columns: list[pa.ChunkedArray]) -> list[Array]:
    codes, values = encode_rows(columns)
    return [rows.astype(np.int64) for rows in group_rows(codes, len(values[0]))]

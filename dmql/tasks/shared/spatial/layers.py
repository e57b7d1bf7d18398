"""The tables of features that a statement names, and what kind each feature is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode_sorted
from dmql.planner.expression import Expression
from dmql.planner.source import Source
from dmql.planner.spatial.location import SHAPE_TEXT, Location
from dmql.planner.task import Request
from dmql.sql import literal

_KIND_NAMES = ("kind", "type", "category")
_OWN_NAME, _SHAPE_NAME = "neighbour", "feature"


@dataclass(frozen=True)
class Layer:
    name: str
    source: Source
    location: Location
    levels: list[Expression]
    """Of its kinds, from fine to coarse. With none, its name is the kind of all its features."""

    def kinds_sql(self, depth: int) -> list[str]:
        own = [f"CAST({level.sql} AS VARCHAR)" for level in self.levels] or [literal(self.name)]
        return own + ["NULL::VARCHAR"] * (depth - len(own))

    def attributes(self) -> list[Expression]:
        """Its columns besides the location."""
        return [own for own in self.source.other_columns() if not self.location.has(own)]


def own_location(request: Request) -> Location:
    if names := request.settings["location"]:
        return Location.named([name.span for name in names], request.source)
    remedy = "Name it, as in WITH location = shape or WITH location = (x, y)."
    return Location.find(request.source, remedy)


def layers_of(request: Request, location: Location, *, has_kinds: bool) -> list[Layer]:
    """Without the option `features`, the one layer is the statement's own source."""
    settings = request.settings
    named = [_opened(table, request) for table in settings["features"] or ()]
    for option in ("location", "kind"):
        for targets, _ in settings.targeted(option):
            for target in targets.elements:
                if _name_of(target).lower() not in (name.lower() for name, _ in named):
                    known = (name for name, _ in named)
                    raise unknown("table of features", target.span.text, known, target.span)
    layers = [Layer(name, own, _location_in(name, own, request), []) for name, own in named]
    layers = layers or [Layer(_OWN_NAME, request.source, location, [])]
    return list(_with_levels(layers, request)) if has_kinds else layers


def _name_of(table: tree.Scalar | tree.Labelled) -> str:
    if not isinstance(table, tree.Scalar):
        return table.span.text
    if table.kind == "word":
        return table.text.rpartition(".")[2]
    if SHAPE_TEXT.fullmatch(table.text):
        return _SHAPE_NAME
    return Path(table.text).name.partition(".")[0] or table.text


def _opened(table: tree.Scalar, request: Request) -> tuple[str, Source]:
    is_shape = table.kind == "text" and SHAPE_TEXT.fullmatch(table.text)
    rows = f"(SELECT {literal(table.text)} AS shape)" if is_shape else table.span
    return _name_of(table), Source.of(rows, None, request.context)


def _given_for(option: str, name: str, request: Request) -> list[Span]:
    for targets, given in request.settings.targeted(option):
        if name.lower() in (_name_of(target).lower() for target in targets.elements):
            return [own.span for own in given.value]
    return []


def _location_in(name: str, source: Source, request: Request) -> Location:
    shared = request.settings["location"] or []
    is_shared = all(source.has_column(own.text) for own in shared)
    if names := _given_for("location", name, request) or [own.span for own in shared] * is_shared:
        return Location.named(names, source)
    return Location.find(source, f"Name it, as in WITH location = (x, y) FOR {name}.")


def _with_levels(layers: list[Layer], request: Request) -> Iterator[Layer]:
    """Of several tables, `kind` without FOR is about those that have its first column."""
    shared = request.settings["kind"] or []
    having = [layer for layer in layers if shared and layer.source.has_column(shared[0].text)]
    for layer in layers:
        usual = [Span.of(name) for name in _KIND_NAMES if layer.source.has_column(name)]
        names = _given_for("kind", layer.name, request)
        names = names or [own.span for own in shared] * (layer in having or not having) or usual[:1]
        levels = [layer.source.expression(tree.Selection(name)) for name in names]
        for level in (own for own in levels if own.element_type):
            hint = "Give each kind a row of its own with unnest."
            raise Error(f"{level.name} is a list, and a feature has one kind.", level.span, hint)
        yield replace(layer, levels=levels)


@dataclass(frozen=True)
class Kinds:
    """A feature's *sort* is its combination of kinds, one at each level."""

    names: list[str]
    """Of all levels, in ascending order."""
    sorts: Array
    """By feature."""
    members: Array
    """By level and then sort, the place among `names`, or -1 for NULL."""

    @staticmethod
    def of(levels: list[pa.ChunkedArray]) -> "Kinds":
        sorts, values = encode_sorted(levels)
        texts = [own.to_pylist() for own in values]
        names = sorted({text for own in texts for text in own if text is not None})
        places = {name: place for place, name in enumerate(names)}
        members = np.array([[places.get(text, -1) for text in own] for own in texts], np.int64)
        return Kinds(names, sorts.astype(np.int64), members)

    def check_count(self, most: int) -> None:
        if len(self.names) > most:
            message = f"There are {len(self.names):,} kinds of feature, and the most is {most:,}."
            raise Error(message, hint="Name a coarser column WITH kind, or use MINE NEIGHBOURS.")

    def flags(self, kind: int) -> Array:
        """By feature, whether it is of that kind."""
        return (self.members == kind).any(axis=0)[self.sorts]

    def spelled(self) -> pa.Array:
        return arrays.strings(self.names)

    def nesting(self) -> list[tuple[int, int]]:
        """Each kind with itself, and with every coarser one that all its features have."""
        above: dict[int, set[int]] = {}
        for own in self.members.T.tolist():
            for level, kind in enumerate(own):
                above[kind] = above.get(kind, set(own[level:])).intersection(own[level:])
        return [(low, high) for low in above for high in sorted(above[low]) if min(low, high) >= 0]

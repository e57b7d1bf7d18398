"""Hierarchies, dimensions, cubes and warehouses. SQL is kept as written, and bound at each use."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from dmql.catalog.store import Entry, Store
from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error, Span, unknown
from dmql.language.tree import Name


@dataclass(frozen=True, kw_only=True)
class Definition:
    """The fields are the catalog's format: add one only with a default, and rename none."""

    kind: ClassVar[str]
    name: str
    statement: str
    tables: str | None = None
    where: str | None = None


@dataclass(frozen=True, kw_only=True)
class Hierarchy(Definition):
    """Has `levels`, or `edges`, or else a grouping of concepts."""

    kind = "hierarchy"
    attribute: str | None = None
    table_names: list[str] = field(default_factory=list)
    synonyms: str | None = None
    levels: list[dict[str, Any]] = field(default_factory=list)
    """From fine to coarse: each one's `text`, `name`, `column` and `table_names`."""
    edges: list[str] = field(default_factory=list)
    """The child's column and the parent's."""
    links: list[list[str]] = field(default_factory=list)
    """Each a concept and its parent."""
    ranges: list[list[str]] = field(default_factory=list)
    """Each a low bound, a high bound and their concept."""
    rules: list[list[str]] = field(default_factory=list)
    """Each a condition and its concept."""
    level_names: dict[str, str] = field(default_factory=dict)
    """By concept."""


@dataclass(frozen=True, kw_only=True)
class Dimension(Definition):
    kind = "dimension"
    columns: list[dict[str, Any]] = field(default_factory=list)
    """Each one's `name`, `alias`, `joined_on` and, for a further table, `columns`."""
    same_as: str | None = None
    in_cube: str | None = None


@dataclass(frozen=True, kw_only=True)
class Cube(Definition):
    kind = "cube"
    roles: list[dict[str, Any]]
    """Each one's `name`, `dimension` and `joined_on`."""
    measures: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Warehouse(Definition):
    kind = "warehouse"
    address: str
    """Never with a password."""


Kind = TypeVar("Kind", bound=Definition)
KINDS: dict[str, type[Definition]] = {
    kind.kind: kind for kind in (Hierarchy, Dimension, Cube, Warehouse)
}


class Definitions:
    """Those of the current schema, read when first asked for."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def store(self) -> Store:
        return Store(self._engine)

    @cached_property
    def _entries(self) -> list[Entry]:
        return self.store.entries(*KINDS)

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [
            kind(name=entry.name, statement=entry.statement, **entry.details)
            for entry in self._entries
            if entry.kind == kind.kind
        ]

    def find(self, kind: type[Kind], name: str) -> Kind | None:
        return next((d for d in self.all(kind) if d.name.lower() == name.lower()), None)

    def get(self, kind: type[Kind], name: Name) -> Kind:
        if found := self.find(kind, name.text):
            return found
        error = unknown(kind.kind, name.text, (d.name for d in self.all(kind)), name.span)
        error.hint = error.hint or f"Declare it with DEFINE {kind.kind.upper()}."
        raise error

    def put(self, definition: Definition) -> None:
        details = asdict(definition)
        name, statement = details.pop("name"), details.pop("statement")
        self.store.put(Entry(definition.kind, name, statement, details))
        self._entries = self.store.entries(*KINDS)

    def drop(self, definition: Definition, place: Span) -> None:
        self.store.remove(definition.kind, definition.name)
        self._entries = self.store.entries(*KINDS)
        if self.find(type(definition), definition.name) == definition:
            message = f"{definition.name} is defined in a database that is open read-only."
            raise Error(message, place)

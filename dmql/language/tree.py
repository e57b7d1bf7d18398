"""The syntax tree that both dialects parse to. A bare `Span` in it is a fragment of SQL."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from dmql.errors import Span


@dataclass(frozen=True)
class Name:
    text: str
    span: Span


def text_of(part: Name | Span | None) -> str | None:
    return part.text if part else None


@dataclass(frozen=True)
class Selection:
    expression: Span
    alias: Name | None = None

    @property
    def text(self) -> str:
        return self.expression.through(self.alias.span if self.alias else self.expression).text


@dataclass(frozen=True)
class Scalar:
    """A `word` must name something. A `quoted` one is a name if it can be, and otherwise text."""

    kind: Literal["number", "text", "quoted", "word"]
    text: str
    span: Span


@dataclass(frozen=True)
class Labelled:
    """An item written as `attribute = value`."""

    attribute: Scalar
    value: Scalar
    span: Span


@dataclass(frozen=True)
class Values:
    elements: tuple[Scalar | Labelled, ...]
    span: Span


@dataclass(frozen=True)
class Setting:
    span: Span
    name: Name | None
    value: Values
    targets: Values | None


@dataclass(frozen=True)
class ClassCondition:
    name: Name
    condition: Span


@dataclass(frozen=True)
class Predicate:
    name: Name
    argument: Scalar


@dataclass(frozen=True)
class Metapattern:
    antecedent: tuple[Predicate, ...]
    consequent: tuple[Predicate, ...]


@dataclass(frozen=True)
class Wildcard:
    """A run of steps in the template of a path."""

    least: int
    most: int | None
    span: Span


@dataclass(frozen=True)
class Clauses:
    name: Name | None = None
    classes: tuple[ClassCondition, ...] = ()
    analyze: tuple[Selection, ...] = ()
    attributes: tuple[Selection, ...] = ()
    source: Span | None = None
    where: Span | None = None
    group_by: tuple[Span, ...] = ()
    by: tuple[Selection, ...] = ()
    having: Span | None = None
    sequence_by: tuple[Span, ...] = ()
    partition_by: tuple[Selection, ...] = ()
    method: Name | None = None
    assignments: tuple[Span, ...] = ()
    options: tuple[Setting, ...] = ()
    metapattern: Metapattern | None = None
    template: tuple[Values | Wildcard, ...] = ()
    order_by: tuple[Span, ...] = ()
    limit: int | None = None
    display: tuple[Name, ...] = ()
    heads: dict[str, Span] = field(default_factory=dict)
    """The keyword of each clause that is present, by field."""
    texts: dict[str, str] = field(default_factory=dict)
    """Each clause as it was written, by field."""


@dataclass(frozen=True)
class Mine:
    """Also COMPUTE CUBE and GENERALIZE DATA, whose kinds are those words."""

    span: Span
    head: str
    kind: tuple[Name, ...]
    clauses: Clauses


@dataclass(frozen=True)
class Apply:
    span: Span
    model: Name
    clauses: Clauses


@dataclass(frozen=True)
class Evaluate:
    span: Span
    model: Name
    clauses: Clauses


Query: TypeAlias = Mine | Apply | Evaluate
"""The statements that can stand as a subquery."""


@dataclass(frozen=True)
class Explain:
    span: Span
    query: Query


@dataclass(frozen=True)
class DrillThrough:
    span: Span
    model: Name | None
    row: int


@dataclass(frozen=True)
class Export:
    span: Span
    model: Name
    dialect: Name | None


@dataclass(frozen=True)
class Refresh:
    span: Span
    model: Name


@dataclass(frozen=True)
class Import:
    span: Span
    kind: str
    """`table`, `baskets` or `sequences`."""
    path: Name
    clauses: Clauses


@dataclass(frozen=True)
class UseDatabase:
    span: Span
    name: Name


@dataclass(frozen=True)
class DefineWarehouse:
    span: Span
    name: Name
    address: Name


@dataclass(frozen=True)
class HierarchyBinding:
    hierarchy: Name
    attribute: Span


@dataclass(frozen=True)
class UseHierarchies:
    span: Span
    bindings: tuple[HierarchyBinding, ...]


@dataclass(frozen=True)
class Show:
    span: Span
    kind: str


@dataclass(frozen=True)
class Describe:
    span: Span
    kind: str
    name: Name


@dataclass(frozen=True)
class Drop:
    span: Span
    kind: str
    name: Name
    if_exists: bool


class Range(NamedTuple):
    """Its bounds as written."""

    low: str
    high: str


@dataclass(frozen=True)
class Group:
    """One side of a grouping, such as `level2: {18, ..., 44}`."""

    level: str | None
    members: tuple[str | Range, ...]
    span: Span


@dataclass(frozen=True)
class Derivation:
    operation: Name
    method: Name
    attribute: Name
    count: int


@dataclass(frozen=True)
class Grouping:
    span: Span
    groups: tuple[Group, ...]
    """Each lies under the next."""
    derivation: Derivation | None = None
    condition: Span | None = None


@dataclass(frozen=True)
class DefineHierarchy:
    span: Span
    name: Name | None
    attribute: Name | None
    tables: Span | None
    columns: tuple[Selection, ...]
    groupings: tuple[Grouping, ...]
    where: Span | None
    synonyms: Span | None


@dataclass(frozen=True)
class EditHierarchy:
    span: Span
    name: Name
    grouping: Grouping
    is_insert: bool


@dataclass(frozen=True)
class DimensionColumn:
    """With columns of its own, it is a further table of a snowflake."""

    name: Name
    alias: Name | None
    joined_on: Name | None
    columns: tuple["DimensionColumn", ...]


@dataclass(frozen=True)
class DefineDimension:
    span: Span
    name: Name
    tables: Span | None
    where: Span | None
    columns: tuple[DimensionColumn, ...]


@dataclass(frozen=True)
class ShareDimension:
    span: Span
    name: Name
    original: Name
    cube: Name | None


@dataclass(frozen=True)
class Role:
    dimension: Name
    alias: Name | None
    joined_on: Name | None


@dataclass(frozen=True)
class DefineCube:
    span: Span
    name: Name
    roles: tuple[Role, ...]
    tables: Span | None
    where: Span | None
    measures: tuple[Selection, ...]


Definition: TypeAlias = (
    DefineHierarchy | EditHierarchy | DefineDimension | ShareDimension | DefineCube
)


@dataclass(frozen=True)
class Move:
    target: Span
    level: Span | None


@dataclass(frozen=True)
class ChangeLevel:
    span: Span
    moves: tuple[Move, ...]
    is_up: bool


@dataclass(frozen=True)
class Slice:
    span: Span
    conditions: tuple[Span, ...]


@dataclass(frozen=True)
class Pivot:
    span: Span
    target: Span


@dataclass(frozen=True)
class Add:
    span: Span
    attributes: tuple[Selection, ...]


@dataclass(frozen=True)
class Remove:
    span: Span
    targets: tuple[Span, ...]


Navigation: TypeAlias = ChangeLevel | Slice | Pivot | Add | Remove
"""The statements that edit the last query."""

Statement: TypeAlias = (
    Query
    | Definition
    | Navigation
    | Explain
    | DrillThrough
    | Export
    | Refresh
    | Import
    | DefineWarehouse
    | UseDatabase
    | UseHierarchies
    | Show
    | Describe
    | Drop
)

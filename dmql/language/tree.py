"""The syntax tree that both dialects parse to. A bare `Span` in it is a fragment of SQL."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from dmql.errors import Span


@dataclass(frozen=True)
class Name:
    text: str
    span: Span


@dataclass(frozen=True)
class Selection:
    expression: Span
    alias: Name | None = None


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
class Clauses:
    name: Name | None = None
    classes: tuple[ClassCondition, ...] = ()
    analyze: tuple[Selection, ...] = ()
    attributes: tuple[Selection, ...] = ()
    source: Span | None = None
    where: Span | None = None
    group_by: tuple[Span, ...] = ()
    having: Span | None = None
    sequence_by: tuple[Span, ...] = ()
    partition_by: tuple[Selection, ...] = ()
    method: Name | None = None
    options: tuple[Setting, ...] = ()
    metapattern: Metapattern | None = None
    order_by: tuple[Span, ...] = ()
    limit: int | None = None
    display: tuple[Name, ...] = ()
    heads: dict[str, Span] = field(default_factory=dict)
    """The keyword of each clause that is present, by field."""


@dataclass(frozen=True)
class Mine:
    span: Span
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
class UseDatabase:
    span: Span
    name: Name


@dataclass(frozen=True)
class HierarchyBinding:
    hierarchy: Name
    attribute: Span


@dataclass(frozen=True)
class UseHierarchies:
    span: Span
    bindings: tuple[HierarchyBinding, ...]


@dataclass(frozen=True)
class ShowModels:
    span: Span


@dataclass(frozen=True)
class DescribeModel:
    span: Span
    name: Name


@dataclass(frozen=True)
class DropModel:
    span: Span
    name: Name
    if_exists: bool


Statement: TypeAlias = (
    Query
    | Explain
    | DrillThrough
    | UseDatabase
    | UseHierarchies
    | ShowModels
    | DescribeModel
    | DropModel
)

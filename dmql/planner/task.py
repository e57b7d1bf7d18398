"""What a kind of MINE statement declares, and what it is handed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.context import Context
from dmql.planner.expression import Expression
from dmql.planner.method import Method
from dmql.planner.options import Option, Settings
from dmql.planner.source import Source

COMMON_CLAUSES = frozenset(
    {
        "source",
        "where",
        "attributes",
        "group_by",
        "having",
        "options",
        "order_by",
        "limit",
        "display",
    }
)


@dataclass(frozen=True)
class Request:
    statement: tree.Query
    source: Source
    settings: Settings
    modifiers: frozenset[str] = frozenset()
    method: Method | None = None
    earlier: list[Any] = field(default_factory=list)
    """Under REFRESH, what each partition's outcome had kept. Kept again, it is not rewritten."""

    @property
    def clauses(self) -> tree.Clauses:
        return self.statement.clauses

    @property
    def context(self) -> Context:
        return self.source.context

    @property
    def kept_rows(self) -> int | None:
        """How many of a task's best rows can reach the result. The rest need no spelling out."""
        return None if self.clauses.order_by else self.clauses.limit


@dataclass
class Outcome:
    """One partition's result, best rows first."""

    table: pa.Table
    thresholds: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    why_empty: str | None = None
    model: Any = None
    """What was learned, as a dataclass. It is stored with the `layout` that the data saves.

    A task with no methods can keep here what would make a REFRESH quicker.
    """


class Data(Protocol):
    """A source in the shape that a task works on, such as baskets."""

    unit: str
    size: int
    """How many of those units it has."""
    partitions: list[pa.Array]

    def parts(self) -> Iterable[Any]: ...

    def saved(self) -> dict[str, Any]:
        """What it takes to read other rows the same way, as JSON."""


class Miner(Protocol):
    """A statement with its data read, ready to mine each partition."""

    @property
    def data(self) -> Data: ...

    def mine(self, part: Any) -> Outcome: ...


@dataclass(frozen=True)
class Finished:
    """In place of a miner, from a task that has done all partitions at once."""

    data: Data
    outcome: Outcome
    """The rows of one partition after another. The rest of it holds for each."""
    sizes: Array
    """How many rows each partition has."""


@dataclass(frozen=True)
class Use:
    """APPLY or EVALUATE, for a task's stored results."""

    run: Callable[[Request, Entry], pa.Table | str]
    """Gives the rows, or a query of them if they stay on a cluster."""
    options: tuple[Option, ...] = ()
    alone: Callable[[Request, Entry, Settings], pa.Table] | None = None
    """What runs when no source is named. The request is that of the stored statement."""
    backdrop: "Use | None" = None
    """Runs in its place when a chart asks for what lies behind the result, such as scores."""


@dataclass(frozen=True)
class Task:
    names: tuple[str, ...]
    """How the kind is written after MINE or FIND. The first spelling is its name."""
    summary: str
    columns: tuple[str, ...]
    options: tuple[Option, ...]
    main_threshold: str | None
    miner: Callable[[Request], Miner | Finished]
    example: str = ""
    """A statement that runs on the demo's tables, for HELP and the reference."""
    rows_behind: Callable[[Source, dict[str, Any], pa.Table], str] | None = None
    """The condition on source rows, from saved details and a table of one result row."""
    drill: Callable[[Request, Entry, pa.Table], pa.Table] | None = None
    """Where no condition can say which: those rows themselves, from the stored statement."""
    backdrop: Callable[[Request, Entry, pa.Table], pa.Table] | None = None
    """What a chart shows behind a result, such as a sample of points. It runs only for a chart.

    It gets one partition's rows of the result, and the source is narrowed to that partition.
    """
    methods: tuple[Method, ...] = ()
    """What USING chooses from. The first is the default."""
    in_time: str | None = None
    """The kind that its name stands for in a statement with SEQUENCE BY."""
    is_statement: bool = False
    """Whether its name stands by itself, and not after MINE."""
    modifiers: tuple[str, ...] = ()
    clauses: frozenset[str] = frozenset()
    """The clauses it takes besides the common ones."""
    table_function: str | None = None
    """Its name under `dmql.install`."""
    apply: Use | None = None
    evaluate: Use | None = None
    export: Callable[[Method, Entry, Context], str | None] | None = None
    """A stored model as an expression in DuckDB's SQL, if its method has one."""

    @property
    def title(self) -> str:
        return self.names[0] if self.is_statement else f"MINE {self.names[0]}"

    def options_with(self, method: Method | None) -> list[Option]:
        return [*self.options, *(method.options if method else ())]


def view_of(
    clause: str, shown: Iterable[Expression], measures: list[str], labels: list[str]
) -> dict[str, Any]:
    """What navigation edits, for `Data.saved` to return as `view`.

    `shown` follow the clause, `measures` follow ANALYZE, and `labels` are the result's columns
    that tell its rows apart.
    """
    attributes = [[expression.text, expression.alias] for expression in shown]
    return {"clause": clause, "shown": attributes, "measures": measures, "labels": labels}

"""Standard SQL, from which each system's dialect departs."""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, TypeAlias

from dmql.sql import quote_name

Run: TypeAlias = Callable[[str], list[tuple[Any, ...]]]


class Kind(Enum):
    """What a warehouse can do with some values, and get just what DuckDB would."""

    INTEGER = auto()
    DECIMAL = auto()
    DOUBLE = auto()
    BOOLEAN = auto()
    TEXT = auto()
    UUID = auto()
    DATE = auto()
    TIMESTAMP = auto()
    INSTANT = auto()
    NULL = auto()
    ROUGH = auto()
    """Numbers that it can add up, but would compare differently."""
    OPAQUE = auto()
    """It can hand these over, once each if asked, and tell whether they are NULL."""


_KINDS = {
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER": Kind.INTEGER,
    r"DECIMAL\(\d+, ?\d+\)": Kind.DECIMAL,
    "DOUBLE": Kind.DOUBLE,
    "FLOAT": Kind.ROUGH,
    "BOOLEAN": Kind.BOOLEAN,
    "VARCHAR": Kind.TEXT,
    "UUID": Kind.UUID,
    "DATE": Kind.DATE,
    "TIMESTAMP": Kind.TIMESTAMP,
    "TIMESTAMP WITH TIME ZONE": Kind.INSTANT,
    '"?NULL"?': Kind.NULL,
}
INSTANT = "TIMESTAMP WITH TIME ZONE"
LARGEST_DOUBLE = "1.7976931348623157e308"


def kind_of(sql_type: str) -> Kind:
    return next((k for own, k in _KINDS.items() if re.fullmatch(own, sql_type)), Kind.OPAQUE)


def decimal_type(precision: int, scale: int) -> str:
    """DuckDB's decimals end at 38 digits."""
    precision, scale = max(precision - min(scale, 0), scale), max(scale, 0)
    return f"DECIMAL({precision},{scale})" if precision <= 38 else "DOUBLE"


class Field(NamedTuple):
    """A column of a warehouse's table."""

    name: str
    type: str
    """DuckDB's."""
    kind: Kind
    template: str
    """Reads it so that equal values are those that DuckDB takes for equal."""
    declared: str

    @staticmethod
    def of(name: str, sql_type: str, declared: str, template: str = "{0}") -> "Field":
        return Field(name, sql_type, kind_of(sql_type), template, declared)

    def opaque(self) -> "Field":
        return self._replace(kind=Kind.OPAQUE)


class Dialect:
    name: ClassVar[str]
    templates: ClassVar[dict[str, str]] = {
        "double": "CAST({0} AS DOUBLE PRECISION)",
        "widened": "{0}",  # An integer, before arithmetic.
        "summed": "{0}",  # An integer, before it is added up.
        "bigint": "{0}",  # An integer, so that arithmetic has room for 64 bits.
        "hugeint": "{0}",
        "ordered": "{0}",  # Text that sorts by code point.
        "%": "MOD({0}, {1})",
        "date": "CAST({0} AS DATE)",
        "timestamp": "CAST({0} AS TIMESTAMP)",
        **{
            part: f"CAST(EXTRACT({part} FROM {{0}}) AS INTEGER)"
            for part in ("year", "month", "day")
        },
        "position": "POSITION({1} IN {0})",
        "var_pop": "VAR_POP({0})",
        "row_number": "ROW_NUMBER() OVER ()",
    }
    """An operation that is missing here is left to DuckDB."""
    has_decimals: ClassVar[bool] = True
    has_lists: ClassVar[bool] = False
    """Whether they arrive as lists, and not as JSON."""
    slow_joins: ClassVar[tuple[Kind, ...]] = ()
    """It would compare every row with every other, since it reads these by an expression."""
    groups_anything: ClassVar[bool] = True
    """Whether it can group by opaque values, and merge no two that DuckDB tells apart."""

    begin_reading: ClassVar[tuple[str, ...]] = ("BEGIN",)
    """Starts a transaction that sees one snapshot."""
    reading_settings: ClassVar[tuple[str, ...]] = ()
    """They last until the transaction, or the savepoint, is rolled back."""
    begin_writing: ClassVar[tuple[str, ...]] = ("BEGIN",)
    has_transactions: ClassVar[bool] = True

    is_writable: ClassVar[bool] = True
    has_savepoints: ClassVar[bool] = True
    can_undo_tables: ClassVar[bool] = True
    """Whether CREATE TABLE is part of a transaction."""
    longest_name: ClassVar[int] = 255
    """In bytes."""
    column_types: ClassVar[dict[str, str]]
    """By a pattern for DuckDB's type, the type of a new column. Nested values go as JSON."""
    converted_types: ClassVar[tuple[str, ...]] = ("DATE", "TIMESTAMP", INSTANT)
    """DuckDB converts what is inserted into such columns, by its own rules and in its own zone."""
    has_infinity: ClassVar[bool] = True
    has_nan: ClassVar[bool] = True

    def quote(self, name: str) -> str:
        return quote_name(name)

    def path(self, schema: str, table: str) -> str:
        return f"{self.quote(schema)}.{self.quote(table)}"

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def literal(self, value: str, kind: Kind) -> str | None:
        """`value` is as DuckDB writes it, with an instant in UTC."""
        match kind:
            case Kind.INTEGER | Kind.DECIMAL | Kind.BOOLEAN:
                return f"({value})" if value[0] == "-" else value
            case Kind.DOUBLE:
                return f"({float(value):.17e})"
            case Kind.TEXT:
                return self.text(value)
            case Kind.DATE | Kind.TIMESTAMP:
                return f"{kind.name} '{value}'"
        return None

    def output(self, sql: str, kind: Kind) -> str:
        """In the form that reaches Python intact."""
        return sql

    def further_keys(self, sql: str, kind: Kind) -> list[str]:
        """What else it takes to group by a value exactly."""
        return []

    def current_schema(self, run: Run) -> str:
        return run("SELECT current_schema()")[0][0]

    def tables(self, run: Run) -> list[tuple[str, str]]:
        """The schema and name of each table and view."""
        return run("SELECT table_schema, table_name FROM information_schema.tables")

    def fields(self, run: Run, schema: str, table: str) -> list[Field]:
        raise NotImplementedError

    def has_open_work(self, connection: Any, run: Run) -> bool:
        """Whether the owner of a connection has a transaction open that dmql must not end."""
        return bool(getattr(connection, "in_transaction", True))

    def column_type(self, sql_type: str) -> str:
        for pattern, template in self.column_types.items():
            if found := re.fullmatch(pattern, sql_type, re.DOTALL):
                return found.expand(template)
        return self.column_types["VARCHAR"]

    def takes_list(self, declared: str) -> bool:
        """Whether a list for a column of this type is sent as a list of texts, and not as JSON."""
        return declared.endswith("[]")

    def temporary(self, schema: str, table: str) -> str:
        return self.quote(table)

    def publish(self, run: Run, path: str, rows: str, layout: str, *, exists: bool) -> None:
        """Where tables cannot be undone: makes a temporary one's rows a table, all at once."""
        raise NotImplementedError

    def stored(self, sql: str, sql_type: str, declared: str) -> str:
        """A value as it arrives from DuckDB, for a column of the declared type."""
        return sql


NESTED = r"(?:.*\]|(?:STRUCT|MAP)\(.*\)|JSON)"
"""A pattern for DuckDB's types."""

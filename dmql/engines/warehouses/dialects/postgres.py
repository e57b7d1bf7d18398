"""PostgreSQL."""

import re
from typing import Any, ClassVar

from dmql.engines.warehouses.dialects.dialect import (
    INSTANT,
    NESTED,
    Dialect,
    Field,
    Kind,
    Run,
    decimal_type,
)

_TYPES = {
    "boolean": "BOOLEAN",
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "date": "DATE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": INSTANT,
    "uuid": "UUID",
    "bytea": "BLOB",
}
_TYPES_READ_AS_TEXT = {
    "time without time zone": "TIME",
    "interval": "INTERVAL",
    "json": "JSON",
    "jsonb": "JSON",
}
# ADBC wraps an infinite date around, and psycopg refuses one.
_SENT_AS_TEXT = (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT, Kind.UUID)
DAYS = "({0} - DATE '1970-01-01')"
SECONDS = "EXTRACT(EPOCH FROM {0})"
_OF_TIMES = {
    **{part: Dialect.templates[part] for part in ("month", "day")},
    # It has no year 0, which to DuckDB is 1 BC.
    "year": f"{Dialect.templates['year']} + CAST({{0}} < DATE '0001-01-01' AS integer)",
    "days": f"CAST({DAYS} AS bigint)",
    "seconds": f"CAST({SECONDS} AS double precision)",
}
ADBC_STATUS = "adbc.postgresql.transaction_status"
_IDLE = 0  # libpq's PQTRANS_IDLE
_NUMERIC = re.compile(r"numeric\((\d+),(-?\d+)\)")


class Postgres(Dialect):
    name = "PostgreSQL"
    templates: ClassVar = {
        **Dialect.templates,
        "bigint": "CAST({0} AS bigint)",
        "hugeint": "CAST({0} AS numeric)",
        "ordered": '({0} COLLATE "C")',
        # Of an infinite date, DuckDB gives NULL.
        **{name: f"CASE WHEN isfinite({{0}}) THEN {sql} END" for name, sql in _OF_TIMES.items()},
        "isfinite": "isfinite({0})",
    }
    begin_reading = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",)
    reading_settings = (
        "SET LOCAL DateStyle = ISO",
        "SET LOCAL IntervalStyle = postgres",
        "SET LOCAL extra_float_digits = 3",
    )
    longest_name = 63
    converted_types = (*Dialect.converted_types, "BOOLEAN", "SMALLINT", "INTEGER", "BIGINT")
    column_types: ClassVar = {
        "BOOLEAN": "boolean",
        "U?TINYINT|SMALLINT": "smallint",
        "USMALLINT|INTEGER": "integer",
        "UINTEGER|BIGINT": "bigint",
        "UBIGINT|U?HUGEINT": "numeric(38,0)",
        r"DECIMAL(\(.*\))": r"numeric\1",
        "FLOAT": "real",
        "DOUBLE": "double precision",
        "(DATE|TIME|INTERVAL|UUID)": r"\1",
        r"TIMESTAMP(_\w+)?": "timestamp",
        INSTANT: "timestamptz",
        "BLOB": "bytea",
        NESTED: "json",
        "VARCHAR": "text",
    }

    def text(self, value: str) -> str:
        return "E" + super().text(value.replace("\\", "\\\\"))

    def literal(self, value: str, kind: Kind) -> str | None:
        casts = {Kind.INSTANT: "timestamptz", Kind.UUID: "uuid", Kind.DOUBLE: "float8"}
        if kind in casts:
            return f"('{value}{'+00' * (kind is Kind.INSTANT)}'::{casts[kind]})"
        return super().literal(value, kind)

    def output(self, sql: str, kind: Kind) -> str:
        return f"CAST({sql} AS text)" if kind in _SENT_AS_TEXT else sql

    def tables(self, run: Run) -> list[tuple[str, str]]:
        return run(
            "SELECT CASE WHEN n.oid = pg_my_temp_schema() THEN 'pg_temp' ELSE nspname::text END, "
            "relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE relkind IN ('r', 'v', 'm', 'f', 'p') AND NOT pg_is_other_temp_schema(n.oid)"
        )

    def current_schema(self, run: Run) -> str:
        return run("SELECT coalesce(current_schema()::text, 'public')")[0][0]

    def fields(self, run: Run, schema: str, table: str) -> list[Field]:
        path = self.path(schema, table)
        listed = run(f"""
            WITH RECURSIVE unwrapped AS (
                SELECT attnum, attname, attcollation, atttypid AS base, atttypmod AS modifier
                FROM pg_attribute
                WHERE attrelid = {self.text(path)}::regclass AND attnum > 0 AND NOT attisdropped
                UNION ALL
                SELECT attnum, attname, attcollation, typbasetype, typtypmod
                FROM unwrapped JOIN pg_type t ON t.oid = base AND typtype = 'd')
            SELECT attname::text, format_type(base, -1) AS declared,
                   CASE WHEN base = 'money'::regtype
                        THEN 'numeric(19,' || scale(0::money::numeric) || ')'
                        ELSE format_type(base, modifier) END,
                   coalesce(collisdeterministic, true)
            FROM unwrapped JOIN pg_type t ON t.oid = base AND typtype <> 'd'
            LEFT JOIN pg_collation c ON c.oid = attcollation
            ORDER BY attnum""")
        unbounded = [name for name, _, whole, _ in listed if whole == "numeric"]
        measured = self._measure(run, path, unbounded)
        return [
            _field(name, declared, measured.get(name) or whole, is_exact)
            for name, declared, whole, is_exact in listed
        ]

    def _measure(self, run: Run, path: str, names: list[str]) -> dict[str, str]:
        """A `numeric` with no bounds takes those of its values."""
        if not names:
            return {}
        extremes = ", ".join(
            f"max(abs({n}))::text, max(scale({n}))" for n in map(self.quote, names)
        )
        [row] = run(f"SELECT {extremes} FROM {path}")
        types = {}
        for name, largest, scale in zip(names, row[::2], row[1::2], strict=True):
            whole = (largest or "0").partition(".")[0]
            digits = max(len(whole) + (scale or 0), 18) if whole.isdigit() else 99
            types[name] = f"numeric({digits},{scale or 0})"
        return types

    def has_open_work(self, connection: Any, run: Run) -> bool:
        """Even one that has written nothing may hold locks, cursors or a SET LOCAL ROLE."""
        if adbc := getattr(connection, "adbc_connection", None):
            return adbc.get_option(ADBC_STATUS) != "idle"
        return connection.info.transaction_status != _IDLE

    def column_type(self, sql_type: str) -> str:
        element = sql_type.removesuffix("[]")
        own = super().column_type(element)
        return (
            f"{own}[]"
            if element != sql_type and own not in ("json", "bytea")
            else (super().column_type(sql_type))
        )

    def stored(self, sql: str, sql_type: str, declared: str) -> str:
        return f"CAST({sql} AS {declared})"


def _field(name: str, declared: str, whole: str, is_exact: bool) -> Field:
    element = declared.removesuffix("[]")
    if bounds := _NUMERIC.match(whole):
        sql_type = decimal_type(int(bounds[1]), int(bounds[2]))
    else:
        sql_type = (_TYPES | _TYPES_READ_AS_TEXT | {"numeric": "DOUBLE"}).get(element, "VARCHAR")
    if element != declared:
        sql_type = "VARCHAR" if sql_type == "BLOB" else sql_type
        return Field.of(name, f"{sql_type}[]", declared, "CAST(to_json({0}) AS text)")
    if element == "numeric" and sql_type == "DOUBLE":
        return Field.of(name, sql_type, declared, "CAST({0} AS double precision)")
    if element == "money":
        return Field.of(name, sql_type, declared, "CAST({0} AS numeric)")
    if element == "interval":  # DuckDB does not read -1 years +2 days.
        return Field.of(name, sql_type, declared, "replace(CAST({0} AS text), '+', '')")
    if element == "real":  # As text, it would have fewer digits than it is added up with.
        return Field.of(name, sql_type, declared, "CAST({0} AS double precision)")
    if element in _TYPES or bounds:
        return Field.of(name, sql_type, declared)
    text = "CAST({0} AS text)"
    return Field.of(name, sql_type, declared, text if is_exact else f'({text} COLLATE "C")')

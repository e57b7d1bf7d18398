"""SQLite, where a column may hold anything, so that its values have a say in its type."""

import re
from typing import ClassVar

from dmql.engines.warehouses.dialects.dialect import (
    INSTANT,
    Dialect,
    Field,
    Kind,
    Run,
    decimal_type,
)

_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC)\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)")
_NUMBER = "typeof({0}) IN ('integer', 'real')"
_TIME = "{0} GLOB '[0-9][0-9][0-9][0-9]-*' AND datetime({0}) IS NOT NULL"
_ZONED = "substr({0}, 11) GLOB '*[-+Z]*'"
EXACT_TEXT = "(CAST({0} AS TEXT) COLLATE BINARY)"
_MOST_TESTS = 1_000  # A query can have 2,000 columns.


class Sqlite(Dialect):
    name = "SQLite"
    templates: ClassVar = {
        "double": "CAST({0} AS REAL)",
        "widened": "{0}",
        "summed": "{0}",
        "bigint": "{0}",
        "ordered": "{0}",
        "%": "({0} % {1})",
        "date": "date({0})",
        "timestamp": "datetime({0})",
        "days": "(strftime('%s', {0}) / 86400)",
        "seconds": "CAST(strftime('%s', {0}) AS REAL)",
        **{
            part: f"CAST(strftime('%{code}', {{0}}) AS INTEGER)"
            for part, code in {"year": "Y", "month": "m", "day": "d"}.items()
        },
        "position": "instr({0}, {1})",
        "row_number": Dialect.templates["row_number"],
    }
    has_decimals = has_nan = False
    slow_joins = (Kind.TEXT, Kind.DOUBLE)
    begin_writing = ("BEGIN IMMEDIATE",)
    longest_name = 1_000_000
    column_types: ClassVar = {
        "(BOOLEAN|DATE)": r"\1",
        r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER": "INTEGER",
        "FLOAT|DOUBLE": "REAL",
        r"(DECIMAL\(\d+,\d+\))": r"\1",
        r"TIMESTAMP(_\w+)?": "TIMESTAMP",
        INSTANT: "TIMESTAMPTZ",
        "BLOB": "BLOB",
        "VARCHAR": "TEXT",
    }

    def literal(self, value: str, kind: Kind) -> str | None:
        return super().literal(value, Kind.TEXT if kind in (Kind.DATE, Kind.TIMESTAMP) else kind)

    def output(self, sql: str, kind: Kind) -> str:
        """A bare column would pass through the converters that the connection's owner has set."""
        return sql if kind in (Kind.INTEGER, Kind.TEXT) else f"+{sql}"

    def current_schema(self, run: Run) -> str:
        return "main"

    def tables(self, run: Run) -> list[tuple[str, str]]:
        return [
            (schema, table)
            for _, schema, _ in run("PRAGMA database_list")
            for (table,) in run(
                f"SELECT name FROM {self.quote(schema)}.sqlite_master "
                "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            )
        ]

    def fields(self, run: Run, schema: str, table: str) -> list[Field]:
        columns = run(
            f"SELECT name, upper(type) FROM pragma_table_xinfo({self.text(table)}, "
            f"{self.text(schema)}) WHERE hidden <> 1"
        )
        readings = [_readings(*column) for column in columns]
        tests = [
            f"min({self.quote(field.name)} IS NULL OR {test.format(self.quote(field.name))})"
            for own in readings
            for field, test in own[:-1]
        ]
        verdicts = (
            verdict
            for first in range(0, len(tests), _MOST_TESTS)
            for verdict in run(
                f"SELECT {', '.join(tests[first : first + _MOST_TESTS])} "
                f"FROM {self.path(schema, table)}"
            )[0]
        )
        fitting = ([field for field, _ in own[:-1] if next(verdicts) != 0] for own in readings)
        return [(fit or [own[-1][0]])[0] for fit, own in zip(fitting, readings, strict=True)]

    def stored(self, sql: str, sql_type: str, declared: str) -> str:
        return f"({sql} || ':00')" if sql_type == INSTANT else sql  # It reads +00:00, and not +00.


def _readings(name: str, declared: str) -> list[tuple[Field, str]]:
    """The ways to read a column, best first, each with the test that all its values must pass."""

    def way(sql_type: str, test: str, template: str = "{0}") -> tuple[Field, str]:
        return Field.of(name, sql_type, declared, template), test

    def loose(sql_type: str, test: str) -> tuple[Field, str]:
        return Field.of(name, sql_type, declared).opaque(), test

    text, blob = way("VARCHAR", "true", EXACT_TEXT), way("BLOB", "typeof({0}) = 'blob'")
    whole, real = way("BIGINT", "typeof({0}) = 'integer'"), way("DOUBLE", _NUMBER, "({0} * 1.0)")
    if re.search("CHAR|CLOB|TEXT", declared):
        return [text]
    if re.search("REAL|FLOA|DOUB", declared):
        return [real, text]
    if "BLOB" in declared:
        return [blob, text]
    if "BOOL" in declared:
        return [way("BOOLEAN", "{0} IN (0, 1)"), whole, real, text]
    if re.search("DATE|TIMESTAMP", declared):
        days = [way("DATE", "{0} IS date({0}, '+0 days')")] * (declared == "DATE")
        times = [
            way("TIMESTAMP", "{0} IS datetime({0}, '+0 days')"),
            loose("TIMESTAMP", f"{_TIME} AND NOT {_ZONED}"),
        ]
        zoned = loose(INSTANT, f"{_TIME} AND {_ZONED}")
        return [
            *days,
            *([zoned, *times] if "Z" in declared else [*times, zoned]),
            whole,
            real,
            text,
        ]
    if bounds := _DECIMAL.fullmatch(declared):
        digits, scale = int(bounds[1]), int(bounds[2] or 0)
        fits = f"{_NUMBER} AND {{0}} = round({{0}}, {scale}) AND abs({{0}}) < 1e{digits - scale}"
        return [way(decimal_type(digits, scale), fits), real, text]
    return [whole, real, blob, text]

"""Snowflake, BigQuery, and any other system with an information schema.

Their transactions are left to the connection's owner.
"""

import re
from typing import Any, ClassVar

from dmql.engines.warehouses.dialects.dialect import (
    INSTANT,
    Dialect,
    Field,
    Kind,
    Run,
    decimal_type,
)


class Standard(Dialect):
    """Nothing is known of its collations, so it neither compares text nor groups by it."""

    name = "standard SQL"
    templates: ClassVar = {
        name: Dialect.templates[name] for name in ("double", "widened", "summed", "bigint", "date")
    }
    groups_anything = has_savepoints = can_undo_tables = False
    types: ClassVar = {
        "BOOL(EAN)?": "BOOLEAN",
        "(TINY|SMALL|BIG)?INT(EGER|64)?": "BIGINT",
        "REAL|FLOAT(64)?|DOUBLE( PRECISION)?": "DOUBLE",
        "DATE": "DATE",
        "TIMESTAMP( WITHOUT TIME ZONE|_NTZ)?|DATETIME": "TIMESTAMP",
        "TIMESTAMP( WITH TIME ZONE|_L?TZ)": INSTANT,
        "TIME": "TIME",
        "BLOB|(VAR)?BINARY|BYTES": "BLOB",
    }
    """DuckDB's, by a pattern for its own. Any other type is read as text."""
    column_types: ClassVar = {
        "(BOOLEAN|DATE|TIME|TIMESTAMP|TIMESTAMP WITH TIME ZONE)": r"\1",
        "U?(TINY|SMALL)INT|U?INTEGER|BIGINT": "BIGINT",
        "UBIGINT|U?HUGEINT": "DECIMAL(38,0)",
        r"(DECIMAL\(\d+,\d+\))": r"\1",
        "FLOAT|DOUBLE": "DOUBLE PRECISION",
        "BLOB": "VARBINARY",
        "VARCHAR": "VARCHAR",
    }
    facts: ClassVar = "numeric_precision, numeric_scale, NULL"
    """Of each column in the information schema: its precision, its scale and its collation."""

    def columns_view(self, schema: str) -> str:
        return "information_schema.columns"

    def fields(self, run: Run, schema: str, table: str) -> list[Field]:
        listed = run(
            f"SELECT column_name, upper(data_type), {self.facts} FROM {self.columns_view(schema)} "
            f"WHERE table_schema = {self.text(schema)} AND table_name = {self.text(table)} "
            "ORDER BY ordinal_position"
        )
        return [self.field(*column) for column in listed]

    def field(self, name: str, declared: str, digits: Any, scale: Any, collation: Any) -> Field:
        word = re.sub(r"\(.*\)", "", declared)
        if word in ("NUMBER", "NUMERIC", "DECIMAL"):
            sql_type = decimal_type(int(digits or 39), int(scale or 0))
            own = Field.of(name, "HUGEINT" if sql_type == "DECIMAL(38,0)" else sql_type, declared)
            return own._replace(kind=Kind.ROUGH) if sql_type == "DOUBLE" else own
        for pattern, sql_type in self.types.items():
            if re.fullmatch(pattern, word):
                own = Field.of(name, sql_type, declared)
                return own._replace(kind=Kind.ROUGH) if word in ("REAL", "FLOAT") else own
        return self.text_field(name, word, collation)

    def text_field(self, name: str, declared: str, collation: str | None) -> Field:
        return Field.of(name, "VARCHAR", declared).opaque()

    def has_open_work(self, connection: Any, run: Run) -> bool:
        return True

    def publish(self, run: Run, path: str, rows: str, layout: str, *, exists: bool) -> None:
        run(f"CREATE {'OR REPLACE ' * exists}TABLE {path} AS SELECT * FROM {rows}")


class Snowflake(Standard):
    name = "Snowflake"
    templates: ClassVar = {
        name: sql for name, sql in Dialect.templates.items() if name != "row_number"
    }
    facts = "numeric_precision, numeric_scale, collation_name"

    def text(self, value: str) -> str:
        return super().text(value.replace("\\", "\\\\"))

    def text_field(self, name: str, declared: str, collation: str | None) -> Field:
        if declared != "TEXT":
            return super().text_field(name, declared, collation)
        return _exact_text(name, declared, collation)


class BigQuery(Standard):
    name = "BigQuery"
    templates: ClassVar = {
        **Dialect.templates,
        "double": "CAST({0} AS FLOAT64)",
        "timestamp": "CAST({0} AS DATETIME)",
        "position": "STRPOS({0}, {1})",
    }
    types: ClassVar = {"TIMESTAMP": INSTANT, **Standard.types, "BIGNUMERIC": "DOUBLE"}
    facts = "38, 9, collation_name"
    is_writable = False  # Its driver runs a job for each row.

    def quote(self, name: str) -> str:
        return "`" + re.sub(r"[\\`]", r"\\\g<0>", name) + "`"

    def text(self, value: str) -> str:
        escaped = re.sub(r"[\\'\x00-\x1f]", lambda sign: f"\\x{ord(sign[0]):02x}", value)
        return f"'{escaped}'"

    def literal(self, value: str, kind: Kind) -> str | None:
        words = {Kind.DECIMAL: "BIGNUMERIC", Kind.TIMESTAMP: "DATETIME", Kind.INSTANT: "TIMESTAMP"}
        return f"{words[kind]} '{value}'" if kind in words else super().literal(value, kind)

    def current_schema(self, run: Run) -> str:
        return run("SELECT coalesce(@@dataset_id, '')")[0][0]

    def tables(self, run: Run) -> list[tuple[str, str]]:
        """Each dataset has an information schema of its own."""
        listings = (
            f"SELECT table_schema, table_name FROM {self.quote(name)}.INFORMATION_SCHEMA.TABLES"
            for (name,) in run("SELECT schema_name FROM INFORMATION_SCHEMA.SCHEMATA")
        )
        listing = " UNION ALL ".join(listings)
        return run(listing) if listing else []

    def columns_view(self, schema: str) -> str:
        return f"{self.quote(schema)}.INFORMATION_SCHEMA.COLUMNS"

    def text_field(self, name: str, declared: str, collation: str | None) -> Field:
        if declared != "STRING":
            return Field.of(name, "JSON", declared, "TO_JSON_STRING({0})")
        return _exact_text(name, declared, collation)


def _exact_text(name: str, declared: str, collation: str | None) -> Field:
    """In both, the empty collation compares code points."""
    is_plain = collation in (None, "", "NULL")
    return Field.of(name, "VARCHAR", declared, "{0}" if is_plain else "COLLATE({0}, '')")

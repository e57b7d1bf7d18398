"""Spark SQL, under the settings that `engines/spark/driver.py` makes."""

import re
from typing import Any, ClassVar

from dmql.engines.warehouses.dialects.dialect import INSTANT, NESTED, Dialect, Kind, Run

AS_IF_IN_UTC = "CAST(CAST({0} AS STRING) || 'Z' AS TIMESTAMP_LTZ)"
"""A plain cast would read a time with no zone in that of the session."""


class Spark(Dialect):
    name = "Spark"
    templates: ClassVar = {
        **Dialect.templates,
        "double": "CAST({0} AS DOUBLE)",
        "widened": "({0} + 0BD)",  # As a decimal.
        "summed": "({0} + 0BD)",
        "timestamp": "CAST({0} AS TIMESTAMP_NTZ)",
        "days": "unix_date({0})",
        "seconds": f"(unix_micros({AS_IF_IN_UTC}) / 1e6)",
        "row_number": "ROW_NUMBER() OVER (ORDER BY NULL)",
    }
    begin_reading = begin_writing = ()
    has_savepoints = can_undo_tables = has_transactions = False
    has_lists = True
    longest_name = 128
    column_types: ClassVar = {
        "(BOOLEAN|TINYINT|SMALLINT|BIGINT|FLOAT|DOUBLE|DATE)": r"\1",
        "UTINYINT": "SMALLINT",
        "USMALLINT|INTEGER": "INT",
        "UINTEGER": "BIGINT",
        "UBIGINT|U?HUGEINT": "DECIMAL(38,0)",
        r"(DECIMAL\(.*\))": r"\1",
        r"TIMESTAMP(_\w+)?": "TIMESTAMP_NTZ",
        INSTANT: "TIMESTAMP_LTZ",
        "BLOB": "BINARY",
        "VARCHAR": "STRING",
    }

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def path(self, schema: str, table: str) -> str:
        """A temporary view has no schema."""
        return super().path(schema, table) if schema else self.quote(table)

    def text(self, value: str) -> str:
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def literal(self, value: str, kind: Kind) -> str | None:
        if kind is Kind.TIMESTAMP:
            return f"TIMESTAMP_NTZ '{value}'"
        if kind is Kind.INSTANT:
            return f"TIMESTAMP_LTZ '{value}Z'"
        return super().literal(value, kind)

    def has_open_work(self, connection: Any, run: Run) -> bool:
        return False

    def column_type(self, sql_type: str) -> str:
        element = sql_type.removesuffix("[]")
        if re.fullmatch(NESTED, element, re.DOTALL) or sql_type == "BLOB[]":
            return "STRING"
        own = super().column_type(element)
        return own if element == sql_type else f"ARRAY<{own}>"

    def takes_list(self, declared: str) -> bool:
        return bool(re.fullmatch("ARRAY<[^<]*>", declared, re.IGNORECASE))

    def stored(self, sql: str, sql_type: str, declared: str) -> str:
        if "<" in declared and not (sql_type.endswith("[]") and self.takes_list(declared)):
            text = f"CAST({sql} AS STRING)"
            return f"from_json({text}, {self.text(declared)}, map('mode', 'FAILFAST'))"
        return f"CAST({sql} AS {declared})"

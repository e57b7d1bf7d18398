"""MySQL and MariaDB."""

from contextlib import ExitStack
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

_INTEGERS = {
    "tinyint": "TINYINT",
    "smallint": "SMALLINT",
    "mediumint": "INTEGER",
    "int": "INTEGER",
    "bigint": "BIGINT",
}
# Collations ignore letter case, accents and trailing spaces. Bytes ignore nothing.
EXACT_TEXT = "CAST(CONVERT({0} USING utf8mb4) AS BINARY)"
# A date whose year, month or day is zero stands for none.
_DATE = "CASE WHEN TO_DAYS({0}) > 365 THEN {0} END"
_TYPES = {
    "double": ("DOUBLE", "({0} + 0e0)"),  # Or arithmetic on a DOUBLE(6,2) is rounded.
    "float": ("FLOAT", "({0} + 0e0)"),  # Or it is sent with six digits.
    "year": ("SMALLINT", "({0} + 0)"),
    "bit": ("UBIGINT", "({0} + 0)"),
    "date": ("DATE", _DATE),
    "datetime": ("TIMESTAMP", _DATE),
    "timestamp": (  # In UTC, whatever the connection's zone.
        INSTANT,
        "(TIMESTAMP '1970-01-01 00:00:00' + "
        "INTERVAL NULLIF(UNIX_TIMESTAMP({0}), 0) * 1000000 MICROSECOND)",
    ),
    "time": ("INTERVAL", EXACT_TEXT),
    "json": ("JSON", EXACT_TEXT),
}
_IN_TRANSACTION = 1  # A flag of the protocol's server status.


class MySql(Dialect):
    name = "MySQL"
    templates: ClassVar = {
        **Dialect.templates,
        "double": "({0} + 0e0)",
        "widened": "CAST({0} AS DECIMAL(39, 0))",  # Unsigned ones cannot go below zero.
        "timestamp": "CAST({0} AS DATETIME(6))",
        "days": "DATEDIFF({0}, '1970-01-01')",
        "seconds": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) / 1e6)",
        **{part: f"{part}({{0}})" for part in ("year", "month", "day")},
    }
    slow_joins = (Kind.TEXT, Kind.DOUBLE, Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
    begin_reading = (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
    )
    can_undo_tables = False
    longest_name = 64
    has_infinity = has_nan = False
    column_types: ClassVar = {
        "(BOOLEAN|TINYINT|SMALLINT|INTEGER|BIGINT|FLOAT|DOUBLE|DATE)": r"\1",
        "U(TINYINT|SMALLINT|INTEGER|BIGINT)": r"\1 UNSIGNED",
        "U?HUGEINT": "DECIMAL(38,0)",
        r"(DECIMAL\(.*\))": r"\1",
        "TIME": "TIME(6)",
        r"TIMESTAMP(_\w+)?": "DATETIME(6)",
        INSTANT: "TIMESTAMP(6) NULL",
        "BLOB": "LONGBLOB",
        NESTED: "JSON",
        "VARCHAR": "LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
    }

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, value: str) -> str:
        """Whether a backslash escapes depends on a setting."""
        is_plain = value.isascii() and value.isprintable() and "\\" not in value
        return f"_binary{super().text(value)}" if is_plain else f"_binary x'{value.encode().hex()}'"

    def literal(self, value: str, kind: Kind) -> str | None:
        return super().literal(value, Kind.TIMESTAMP if kind is Kind.INSTANT else kind)

    def output(self, sql: str, kind: Kind) -> str:
        return f"CONCAT({sql}, '+00')" if kind is Kind.INSTANT else sql

    def further_keys(self, sql: str, kind: Kind) -> list[str]:
        """Grouping looks at the first kilobyte of long text, by default."""
        return [f"IF(LENGTH({sql}) > 255, SHA2({sql}, 256), '')"] * (
            kind in (Kind.TEXT, Kind.OPAQUE)
        )

    def current_schema(self, run: Run) -> str:
        return run("SELECT coalesce(DATABASE(), '')")[0][0]

    def fields(self, run: Run, schema: str, table: str) -> list[Field]:
        path = self.path(schema, table)
        listed = run(f"SHOW COLUMNS FROM {path}")
        fields = [_field(name, _decoded(declared).lower()) for name, declared, *_ in listed]
        # BOOLEAN is another name for this type, which can also hold other numbers.
        flags = [field for field in fields if field.declared == "tinyint(1)"]
        tests = ", ".join(f"max({self.quote(flag.name)} NOT IN (0, 1))" for flag in flags)
        [have_others] = run(f"SELECT {tests} FROM {path}") if flags else [()]
        true = {flag for flag, has in zip(flags, have_others, strict=True) if not has}
        return [Field.of(f.name, "BOOLEAN", f.declared) if f in true else f for f in fields]

    def has_open_work(self, connection: Any, run: Run) -> bool:
        if hasattr(connection, "server_status"):
            run("DO 0")  # PyMySQL takes the status only from a reply without rows.
            return bool(connection.server_status & _IN_TRANSACTION)
        return super().has_open_work(connection, run)

    def temporary(self, schema: str, table: str) -> str:
        """The connection need not have a current schema."""
        return self.path(schema, table)

    def publish(self, run: Run, path: str, rows: str, layout: str, *, exists: bool) -> None:
        new, old = (f"{rows[:-1]}_{word}`" for word in ("new", "old"))
        run(f"CREATE TABLE {new if exists else path} ({layout}) SELECT * FROM {rows}")
        if exists:
            with ExitStack() as undo:  # A view, or a table that a key refers to, is not dropped.
                undo.callback(run, f"DROP TABLE {new}")
                run(f"RENAME TABLE {path} TO {old}, {new} TO {path}")
                undo.callback(run, f"RENAME TABLE {path} TO {new}, {old} TO {path}")
                run(f"DROP TABLE {old}")
                undo.pop_all()

    def stored(self, sql: str, sql_type: str, declared: str) -> str:
        if sql_type != INSTANT:
            return sql
        utc = f"REPLACE({sql}, '+00', '')"
        is_zoned = declared.lower().startswith("timestamp")
        return f"CONVERT_TZ({utc}, '+00:00', @@session.time_zone)" if is_zoned else utc


def _decoded(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode()


def _field(name: str, declared: str) -> Field:
    word, _, rest = declared.replace("(", " ").partition(" ")
    if word in _INTEGERS:
        return Field.of(name, "U" * ("unsigned" in rest) + _INTEGERS[word], declared)
    if word == "decimal":
        sql_type = decimal_type(*map(int, rest.partition(")")[0].split(",")))
        return Field.of(name, sql_type, declared, "({0} + 0e0)" if sql_type == "DOUBLE" else "{0}")
    if word.endswith(("blob", "binary")):
        return Field.of(name, "BLOB", declared)
    if word.startswith(("geo", "multi", "point", "line", "poly")):
        return Field.of(name, "VARCHAR", declared, EXACT_TEXT.format("ST_AsText({0})"))
    sql_type, template = _TYPES.get(word, ("VARCHAR", EXACT_TEXT))
    return Field.of(name, sql_type, declared, template)

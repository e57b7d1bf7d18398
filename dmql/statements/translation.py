"""Writes an exported model's expression for another system."""

from typing import Any

import sqlglot
from sqlglot import exp

from dmql.engines.warehouses.dialects import mysql, postgres, spark, sqlite
from dmql.errors import Error, unknown
from dmql.language.tree import Name

_ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}
# Where sqlglot's own translation would give another answer.
_TEMPLATES = {
    "postgres": {"days": postgres.DAYS, "seconds": postgres.SECONDS},
    "mysql": {
        "text": mysql.EXACT_TEXT,
        **{name: mysql.MySql.templates[name] for name in ("days", "seconds")},
    },
    "sqlite": {
        "text": sqlite.EXACT_TEXT,
        "days": "(julianday({0}) - 2440587.5)",
        "seconds": "(strftime('%s', {0}) + strftime('%f', {0}) - strftime('%S', {0}))",
    },
    "spark": {
        "text": "decode(CAST({0} AS BINARY), 'UTF-8')",
        "days": "unix_date({0})",
        "seconds": "(unix_micros(if(typeof({0}) = 'timestamp_ntz', "
        f"{spark.AS_IF_IN_UTC}, CAST({{0}} AS TIMESTAMP_LTZ))) / 1e6)",
    },
}


def translated(sql: str, dialect: Name) -> str:
    name = _ALIASES.get(dialect.text.lower(), dialect.text.lower())
    known = [own.value for own in sqlglot.Dialects if own.value]
    if name not in known:
        raise unknown("dialect", dialect.text, known, dialect.span)

    def write(node: Any) -> str:
        return node.sql(name, unsupported_level=sqlglot.ErrorLevel.RAISE)

    try:
        whole = exp.Paren(this=sqlglot.parse_one(sql, "duckdb"))
        for node in reversed(list(whole.dfs())):  # From the inside out.
            if isinstance(node, exp.Collate):
                node.replace(node.this)
            for operation, operand, replaced in _operations(node):
                if template := _TEMPLATES.get(name, {}).get(operation):
                    replaced.replace(exp.Var(this=template.format(write(operand))))
        return write(whole.this)
    except sqlglot.errors.SqlglotError as error:
        raise Error(f"This model cannot be written for {name}: {error}", dialect.span) from None


def _operations(node: Any) -> list[tuple[str, Any, Any]]:
    """What a node does, to what, and the node that then stands for the result."""
    match node:
        case exp.DateDiff() if "1970-01-01" in node.expression.sql() and node.text("unit") == "DAY":
            return [("days", node.this, node)]
        case exp.TimeToUnix():
            return [("seconds", node.this, node)]
        case exp.EQ() | exp.NEQ():
            compared = [node.expression]
        case exp.In():
            compared = node.expressions
        case exp.Case() if node.this:
            compared = [branch.this for branch in node.args["ifs"]]
        case _:
            return []
    return [("text", node.this, node.this)] * any(own.is_string for own in compared)

"""Finds the queries in a SQL statement, and the table that it writes to."""

import re
from typing import NamedTuple

from dmql.engines.warehouses.pushdown.syntax import Node, Syntax
from dmql.errors import Error
from dmql.language.quoting import NAME, PATH, level_end, mask, outline, unquote
from dmql.language.script import DEFERRED

_START = r"(?:SELECT|FROM|WITH|VALUES|TABLE)\b"
_QUERY = rf"(?P<query>(?:\(\s*)*(?:{_START}|(?:UN)?PIVOT\b|SUMMARIZE\b|DESCRIBE\b).*)"
_CREATE = re.compile(
    r"\s*CREATE\s+(?P<replace>OR\s+REPLACE\s+)?(?P<temporary>TEMP(?:ORARY)?\s+)?TABLE\s+"
    rf"(?P<unless>IF\s+NOT\s+EXISTS\s+)?(?P<table>{PATH})\s*"
    rf"(?:(?:\((?P<columns>\s*{NAME}(?:\s*,\s*{NAME})*\s*)\)\s*)?AS\s*{_QUERY})?",
    re.IGNORECASE | re.DOTALL,
)
_INSERT = re.compile(
    rf"\s*INSERT\s+INTO\s+(?P<table>{PATH})\s*(?:BY\s+(?:(?P<by_name>NAME)|POSITION)\s*)?"
    rf"(?:\((?!\s*{_START})(?P<columns>[^()]*)\)\s*)?{_QUERY}?",
    re.IGNORECASE | re.DOTALL,
)
_OTHER_WRITE = re.compile(
    r"\s*(?:UPDATE|DELETE\s+FROM|TRUNCATE(?:\s+TABLE)?|(?:MERGE|INSERT\s+OR\s+\w+)\s+INTO"
    rf"|(?:ALTER|DROP)\s+(?:TABLE|VIEW)(?:\s+IF\s+EXISTS)?|COPY(?=\s+{PATH}\s+FROM))\s+(?P<table>{PATH})",
    re.IGNORECASE,
)
_OPENING = re.compile(rf"\((?=\s*{_START})", re.IGNORECASE)
_KEPT = re.compile(rf"{DEFERRED.pattern}.*?\bAS\s+(?:TABLE\s+)?{_QUERY}?", re.I | re.DOTALL)
_ANALYZED = re.compile(r"\s*(EXPLAIN\s+ANALY[SZ]E)\b", re.IGNORECASE)
_TRAILING = re.compile(r"\b(RETURNING|ON\s+CONFLICT|WITH\s+(?:NO\s+)?DATA(?=\s*\Z))\b", re.I)


class Write(NamedTuple):
    is_new: bool
    path: list[str]
    columns: list[str]
    query: str
    """Empty unless it is CREATE TABLE ... AS or INSERT."""
    flags: frozenset[str]
    """Of `replace`, `unless` and `by_name`."""
    refused: str | None
    """Words in it that only a write to DuckDB's own tables can have."""


def with_its_ctes_inside(sql: str) -> str:
    """`WITH ... INSERT INTO t query` as `INSERT INTO t WITH ... FROM (query)`."""
    if head := re.match(r"\s*WITH\b.*?(?=\bINSERT\b)", outline(sql), re.IGNORECASE | re.DOTALL):
        insert, masked = sql[head.end() :], outline(sql[head.end() :])
        found = _INSERT.match(mask(insert))
        if found and found["query"] and not _TRAILING.search(masked):
            start = found.start("query")
            return f"{insert[:start]} {sql[: head.end()]} FROM (\n{insert[start:]}\n)"
    return sql


def write_of(sql: str) -> Write | None:
    """None for a statement that writes to no lasting table."""
    masked = mask(sql)
    analyzed = _ANALYZED.match(masked)
    for pattern in (_CREATE, _INSERT, _OTHER_WRITE):
        if found := pattern.match(masked, analyzed.end() if analyzed else 0):
            parts = {name: found.span(name) for name, text in found.groupdict().items() if text}
            if "temporary" in parts:
                return None
            path, columns = (
                [unquote(sql[slice(*own.span())]) for own in re.compile(NAME).finditer(masked, *at)]
                for at in (parts["table"], parts.get("columns", (0, 0)))
            )
            query = sql[slice(*parts.get("query", (0, 0)))]
            odd = analyzed or _TRAILING.search(outline(query))
            refused = " ".join(odd[1].upper().split()) if odd else None
            return Write(pattern is _CREATE, path, columns, query, frozenset(parts), refused)
    return None


def queries_in(sql: str, syntax: Syntax) -> list[tuple[slice, Node]]:
    """The statement itself, or the query that it ends with, or else its outermost subqueries."""
    masked = mask(sql)
    heads = filter(None, (own.match(masked) for own in (_CREATE, _INSERT, _KEPT)))
    for start in (0, *(head.start("query") for head in heads if head["query"])):
        if query := syntax.parse(sql[start:]):
            return [(slice(start, len(sql)), query)]
    found: list[tuple[slice, Node]] = []
    for opening in _OPENING.finditer(masked):
        if not found or opening.start() >= found[-1][0].stop:
            place = slice(opening.end(), level_end(masked, opening.end()))
            found += [(place, query)] if (query := syntax.parse(sql[place])) else []
    return found


def check_not_kept(sql: str) -> None:
    """DuckDB would run such a query by itself, later."""
    if kept := DEFERRED.match(mask(sql)):
        what = (kept["what"] or "prepared statement").lower()
        hint = "Use a CTE, or copy the rows with CREATE TEMP TABLE ... AS."
        raise Error(f"A {what} cannot read a warehouse.", hint=hint)

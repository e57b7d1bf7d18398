"""Finds the mining statements inside a piece of SQL, and the CTEs that each one can see."""

import re
from dataclasses import dataclass
from itertools import dropwhile

from dmql.errors import Error, Span
from dmql.language import grammar, tree
from dmql.language.parser import parse
from dmql.language.quoting import BRACKET, level_end, mask, unquote
from dmql.language.script import DEFERRED

_NAME = r'(?:\w+|"_*")'
# What can stand before a query, with the contents of brackets blanked.
_LEAD_IN = re.compile(
    r"\s*(?:EXPLAIN\s+)?(?:(?:CREATE|PREPARE)\b.*\bAS\s*)?(?:WITH\b.*\)\s*)?"
    r"(?:INSERT\b.*\bINTO\b.+)?\s*",
    re.IGNORECASE | re.DOTALL,
)
_WITH = re.compile(r"\bWITH\s+(?P<recursive>RECURSIVE\s+)?", re.IGNORECASE)
_CTE = re.compile(
    rf"\s*(?P<name>{_NAME})\s*(?:\(\s*\)\s*)?(?:USING\s+KEY\s*\(\s*\)\s*)?"
    r"AS\s*(?:NOT\s+)?(?:MATERIALIZED\s*)?\(\s*(?P<closed>\))?(?:\s*(?P<more>,))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Embedded:
    query: Span
    with_clauses: tuple[Span, ...]
    """From the outermost in, each cut after the last CTE that is complete."""


def find_embedded(sql: Span) -> list[Embedded]:
    """Only the outermost: a mining statement finds those in its own clauses."""
    masked = mask(sql.text)
    found: list[Embedded] = []
    position = 0
    heads = re.compile(rf"\bUSE\s+HIERARCHY\b|{grammar.head_pattern('query').pattern}", re.I)
    while head := heads.search(masked, position):
        position = head.end()
        levels = _open_levels(masked, head.start())
        if not _LEAD_IN.fullmatch(levels[-1][1]) or not head.start():
            continue
        position = len(masked[: level_end(masked, head.start())].rstrip())
        query = Span(sql.script, sql.start + head.start(), sql.start + position)
        if DEFERRED.match(masked):
            raise Error(
                "A mining statement runs once, so it cannot stand in a view, a macro or PREPARE.",
                query,
                "Store its result with AS name or CREATE TABLE ... AS, and read that.",
            )
        clauses = (_with_clause(sql, start, outline, query) for start, outline in levels)
        found.append(Embedded(query, tuple(filter(None, clauses))))
    return found


def with_following(sql: Span) -> tuple[Span, list[tree.Statement]]:
    """SQL that ends in a mining statement, and the DMQL that follows without a semicolon."""
    for last in find_embedded(sql)[-1:]:
        if last.query.end == sql.end:
            statements = list(dropwhile(_binds_hierarchies, parse(last.query)))
            if statements[1:]:
                return Span(sql.script, sql.start, statements[0].span.end), statements[1:]
    return sql, []


def _binds_hierarchies(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.UseHierarchies)


def cte_names(with_clause: str) -> list[str]:
    """In lower case."""
    masked = mask(with_clause)
    [(_, outline)] = _open_levels(masked, len(masked))
    keyword = _WITH.match(outline)
    ctes = _CTE.finditer(outline, keyword.end() if keyword else 0)
    return [unquote(with_clause[slice(*cte.span("name"))]).lower() for cte in ctes]


def _open_levels(masked: str, position: int) -> list[tuple[int, str]]:
    """The start and text of each bracket level that is open there, with inner brackets blank."""
    levels: list[tuple[int, list[str]]] = [(0, [])]
    done = 0
    for bracket in BRACKET.finditer(masked, 0, position):
        levels[-1][1].append(masked[done : bracket.end()])
        done = bracket.end()
        if bracket[0] == "(":
            levels.append((done, []))
        elif len(levels) > 1:
            start, _ = levels.pop()
            levels[-1][1].append(")".rjust(done - start))
    levels[-1][1].append(masked[done:position])
    return [(start, "".join(pieces)) for start, pieces in levels]


def _with_clause(sql: Span, level_start: int, outline: str, query: Span) -> Span | None:
    offset = sql.start + level_start
    for keyword in _WITH.finditer(outline):
        end, position = None, keyword.end()
        while cte := _CTE.match(outline, position):
            if not cte["closed"]:
                name = sql.script[offset + cte.start("name") : offset + cte.end("name")]
                if keyword["recursive"] and re.search(
                    rf"(?i)(?<!\w){re.escape(name)}(?!\w)", query.text
                ):
                    message = (
                        f"A mining statement runs once, so it cannot read the recursive {name}."
                    )
                    raise Error(message, query, f"Mine {name} after it is complete.")
                break
            end, position = cte.end("closed"), cte.end()
            if not cte["more"]:
                break
        if end:
            return Span(sql.script, offset + keyword.start(), offset + end)
    return None

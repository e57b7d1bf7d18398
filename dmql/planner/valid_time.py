"""Conditions on the periods in which rows hold: PERIOD(a, b) OVERLAPS, DURING and CONTAINS.

A period includes its start and not its end. NULL leaves that side open.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from dmql.errors import Error, Span
from dmql.language.quoting import level_end, outline
from dmql.planner.fragments import Fragment
from dmql.planner.subqueries import Edit

if TYPE_CHECKING:
    from dmql.planner.source import Source

_HEAD = re.compile(r"""(?<![\w."])PERIOD\s*(?=\()""", re.IGNORECASE)
_PERIOD = r"PERIOD\s*\(\s*\)"
_CONDITION = re.compile(
    rf"(?P<left>{_PERIOD})\s*(?P<not>NOT\s+)?(?P<operator>OVERLAPS|DURING|CONTAINS)\b\s*"
    r"(?P<right>.*?)(?=\s*(?:\Z|,|(?<!\w)(?:AND|OR|THEN|IS)\b))",
    re.IGNORECASE | re.DOTALL,
)
_NEXT = re.compile(r"\s*NEXT(?:\s+BY\s+(?P<keys>\S.*?))?\s*", re.IGNORECASE | re.DOTALL)


class _Period(NamedTuple):
    start: str
    end: str


def period_edits(fragment: Fragment, source: "Source") -> Iterator[Edit]:
    span, masked, done = fragment.span, fragment.own_text, 0
    for head in _HEAD.finditer(masked):
        rest = span.part(head.start(), level_end(masked, head.start()))
        if head.start() < done or not (found := _CONDITION.match(outline(rest.text))):
            continue
        done = head.start() + found.end()
        operator, right = found["operator"].upper(), rest.part(*found.span("right"))
        left = _period(rest.part(*found.span("left")), source)
        if re.fullmatch(_PERIOD, found["right"], re.IGNORECASE):
            test = _compared(left, operator, _period(right, source))
        elif operator == "CONTAINS" and right.text:
            point = f"({source.translate(right)})"
            test = f"{_ordered(left.start, '<=', point)} AND {_ordered(point, '<', left.end)}"
            test += f" AND CASE WHEN {point} IS NOT NULL THEN true END"
        else:
            hint = "Write PERIOD(start, end) after it. CONTAINS also takes one time."
            raise Error(f"{operator} needs a period.", rest.part(*found.span("operator")), hint)
        yield Edit(
            rest.start, rest.start + found.end(), f" ({'NOT ' * bool(found['not'])}({test})) "
        )


def _compared(left: _Period, operator: str, right: _Period) -> str:
    if operator == "OVERLAPS":
        # An empty period overlaps nothing. With the other's ends beside them, texts get a type.
        return " AND ".join(
            f"{_ordered(one.start, '<', other.end)} AND "
            + _ordered(
                f"coalesce({one.start}, {other.start})", "<", f"coalesce({one.end}, {other.end})"
            )
            for one, other in ((left, right), (right, left))
        )
    inner, outer = (left, right) if operator == "DURING" else (right, left)
    return (
        f"coalesce({outer.start} <= {inner.start}, {outer.start} IS NULL) AND "
        f"coalesce({inner.end} <= {outer.end}, {outer.end} IS NULL)"
    )


def _ordered(first: str, sign: str, second: str) -> str:
    return f"coalesce({first} {sign} {second}, true)"


def _period(span: Span, source: "Source") -> _Period:
    inside = span.part(span.text.index("(", len("PERIOD")) + 1, len(span.text) - 1)
    start, *others = _listed(inside)
    if others and (found := _NEXT.fullmatch(outline(others[0].through(others[-1]).text))):
        keys = (
            _listed(others[0].through(others[-1]).part(*found.span("keys")))
            if found["keys"]
            else []
        )
        if keys or not source.has_column("next"):
            sql = f"({source.translate(start)})"
            return _Period(
                sql, _next_start(sql, [f"({source.translate(k)})" for k in keys], source)
            )
    if len(others) != 1 or not all(own.text.strip() for own in (start, *others)):
        hint = "Write PERIOD(start, end), or for rows with no end PERIOD(start, NEXT BY key)."
        raise Error("A period has a start and an end.", span, hint)
    return _Period(*(f"({source.translate(own)})" for own in (start, others[0])))


def _listed(span: Span) -> list[Span]:
    edges = [-1, *(comma.start() for comma in re.finditer(",", outline(span.text))), len(span.text)]
    return [span.part(before + 1, after) for before, after in pairwise(edges)]


def _next_start(start: str, keys: list[str], source: "Source") -> str:
    """The key's next start among all the rows, including those that other conditions drop."""
    names = [f"_dmql_key_{index}" for index in range(len(keys))]
    pairs = list(zip([*names, "_dmql_start"], [*keys, start], strict=True))
    columns = ", ".join(f"{sql} AS {name}" for name, sql in pairs)
    starts = f"SELECT DISTINCT {columns} FROM {source.tables.clause(columns, to_run=True)}"
    window = f"PARTITION BY {', '.join(names) or 'NULL'} ORDER BY _dmql_start ASC NULLS FIRST"
    ends = f"SELECT *, lead(_dmql_start) OVER ({window}) AS _dmql_end FROM ({starts})"
    same = " AND ".join(f"{name} IS NOT DISTINCT FROM {sql}" for name, sql in pairs)
    return f"(SELECT _dmql_end FROM ({ends}) WHERE {same})"

"""Finds conditions such as `(x, y) INSIDE parks`, none of which is valid SQL."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from dmql.engines.keywords import is_reserved
from dmql.errors import Span
from dmql.language.embedded import find_embedded
from dmql.language.quoting import PATH, mask
from dmql.planner.fragments import Fragment
from dmql.planner.subqueries import Edit

if TYPE_CHECKING:
    from dmql.planner.source import Source

_VERB = (
    r"(?<![\w.])(?:(?P<verb>INSIDE|CONTAINS|INTERSECTS|EQUALS|TOUCHES|DISJOINT"
    r"|(?:NORTH|SOUTH|EAST|WEST)\s+OF)|WITHIN\s*(?P<radius>'_*'|[\d.][\w.+\s-]*?)\s*OF)\b"
)
_HAS_VERB = re.compile(_VERB, re.IGNORECASE)
_PHRASE = re.compile(
    rf"""(?<![\w."])(?P<subject>{PATH}|\(\s*{PATH}\s*,\s*{PATH}\s*\))\s*(?P<not>\bNOT\s+)?{_VERB}"""
    rf"\s*(?P<target>'_*'|{PATH}|\()",
    re.IGNORECASE,
)
_KEYWORDS = ("between", "by")
"""Those that an operand can follow, and that DuckDB does not reserve."""


class Phrase(NamedTuple):
    subject: Span
    verb: str | None
    """As a predicate's name. WITHIN has none."""
    radius: Span | None
    target: Span
    is_negated: bool


def spatial_edits(fragment: Fragment, source: "Source") -> Iterator[Edit]:
    span, masked = fragment.span, fragment.own_text
    if not _HAS_VERB.search(masked):
        return
    mined = [embedded.query for embedded in find_embedded(span)]
    for found in _PHRASE.finditer(masked):
        subject = span.part(*found.span("subject"))
        is_word = subject.text.isidentifier()
        if is_word and (subject.text.lower() in _KEYWORDS or is_reserved(subject.text)):
            continue  # As in `AND contains(name, 'a')`.
        if any(query.start <= subject.start < query.end for query in mined):
            continue
        from dmql.planner.spatial.conditions import condition

        end = _closing(masked, found.start("target")) if found["target"] == "(" else found.end()
        phrase = Phrase(
            subject,
            found["verb"] and "_".join(found["verb"].lower().split()),
            span.part(*found.span("radius")) if found["radius"] else None,
            span.part(found.start("target"), end),
            bool(found["not"]),
        )
        yield Edit(subject.start, phrase.target.end, f" ({condition(phrase, source)}) ")


def _closing(masked: str, start: int) -> int:
    depth = 0
    for place in range(start, len(masked)):
        depth += (masked[place] == "(") - (masked[place] == ")")
        if not depth:
            return place + 1
    return len(masked)


def operands(span: Span) -> list[Span]:
    """Both of a pair in brackets, or else the whole."""
    pair = re.fullmatch(r"\(\s*([^(),]+?)\s*,\s*([^(),]+?)\s*\)", mask(span.text))
    is_query = re.match(r"(?i)\(\s*(SELECT|FROM|WITH|VALUES|MINE|FIND|APPLY)\b", mask(span.text))
    return [span.part(*pair.span(n)) for n in (1, 2)] if pair and not is_query else [span]

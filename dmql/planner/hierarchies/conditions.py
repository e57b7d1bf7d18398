"""Conditions on concepts: IN, COVERED BY, COVERS, CLOSE TO, LIKE and ONE OF; and AT in SQL."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dmql.errors import Error, Span, UnknownNameError
from dmql.language.quoting import PATH, unquote
from dmql.language.tree import Selection
from dmql.planner.expression import AT_LEVEL, Expression
from dmql.planner.fragments import Fragment
from dmql.planner.hierarchies.ladder import OTHER, Ladder
from dmql.planner.hierarchies.numbers import RANGE
from dmql.planner.hierarchies.times import PERIOD
from dmql.planner.subqueries import Edit
from dmql.sql import literal

if TYPE_CHECKING:
    from dmql.planner.source import Source

_TEXT = r"""(?:'_*'|"_*")"""
_WEBML = r"COVERED\s+BY|COVERS|CLOSE\s+TO"
_ATTRIBUTE = rf"(?P<one_of>ONE\s+OF\s+)?(?P<attribute>{PATH}(?:\s*{AT_LEVEL})?)"
_OPERATOR = (
    rf"\s*(?P<operator>[=≠]|[<!][>=](?<!<=)|(?<!\w)(?P<not>NOT\s+)?(?:IN|LIKE|{_WEBML})\b)\s*"
)
# Neither side may be part of a larger operand.
_BEFORE = r"(?:\A|(?<=[(,])|(?<!\w)(?:AND|OR|NOT|WHEN|THEN|ELSE|WHERE)(?!\w))\s*"
_AFTER = r"(?=\s*(?:\Z|[),]|(?:AND|OR|THEN|WHEN|ELSE|END)\b))"
_CONCEPTS = rf"(?P<concepts>{_TEXT}|[({{]\s*{_TEXT}(?:\s*,\s*{_TEXT})*\s*[)}}]|(?<=[SYO]\s)\d+)"
_FORMS = [
    re.compile(rf"{_BEFORE}(?P<whole>{left}{_OPERATOR}{right}){_AFTER}", re.IGNORECASE)
    for left, right in ((rf"(?!NOT\b){_ATTRIBUTE}", _CONCEPTS), (r"(?P<concepts>'_*')", _ATTRIBUTE))
]
_AT = re.compile(rf"""(?<![\w."]){PATH}\s*{AT_LEVEL}""", re.IGNORECASE)
_MIRRORED = {"COVERS": "COVERED BY", "COVERED BY": "COVERS"}


def concept_edits(fragment: Fragment, source: "Source") -> Iterator[Edit]:
    span, masked = fragment.span, fragment.own_text
    for form in _FORMS:
        for found in form.finditer(masked):
            if sql := _condition(found, span, source):
                whole = span.part(*found.span("whole"))
                yield Edit(whole.start, whole.end, f" ({sql}) ")
    for found in _AT.finditer(masked):
        whole = span.part(*found.span())
        yield Edit(whole.start, whole.end, source.expression(Selection(whole)).sql)


def _condition(found: re.Match[str], span: Span, source: "Source") -> str | None:
    """None where SQL's own meaning holds."""
    operator = " ".join(found["operator"].upper().split()).removeprefix("NOT ")
    is_negated = bool(found["not"]) or operator in ("<>", "!=", "≠")
    listed = span.part(*found.span("concepts"))
    places = [listed.part(*text.span()) for text in re.finditer(rf"{_TEXT}|\d+", found["concepts"])]
    concepts = [unquote(place.text) for place in places]
    is_asked = bool(re.fullmatch(_WEBML, operator))
    if any(
        p.text[0] == '"' and source.has_column(c) for p, c in zip(places, concepts, strict=True)
    ):
        return None
    if found.start("concepts") < found.start("attribute"):
        if operator in ("IN", "LIKE"):
            return None
        operator = _MIRRORED.get(operator, operator)
    if operator == "IN" and found["concepts"][0] not in "({":
        operator = "COVERED BY"
    is_label = any(PERIOD.fullmatch(concept) or RANGE.fullmatch(concept) for concept in concepts)
    if not (is_asked or found["one_of"] or is_label or source.hierarchies.defined):
        return None
    try:
        attribute = source.expression(Selection(span.part(*found.span("attribute"))))
    except UnknownNameError:
        if is_asked or found["one_of"]:
            raise
        return None
    if bool(attribute.element_type) != bool(found["one_of"]) and (is_asked or found["one_of"]):
        needs = "is a list, so it needs" if attribute.element_type else "is no list, so it takes no"
        raise Error(f"{attribute.name} {needs} ONE OF.", attribute.span)
    if attribute.element_type and not found["one_of"]:
        return None

    value = "_dmql_element" if found["one_of"] else attribute.sql
    tests = [_test(operator, concept, attribute, value, source, is_asked) for concept in concepts]
    if not any(tests) and not found["one_of"] and not is_asked:
        return None
    sign = "LIKE" if operator == "LIKE" else "="
    pairs = zip(tests, concepts, strict=True)
    sql = " OR ".join(f"({test or f'{value} {sign} {literal(c)}'})" for test, c in pairs)
    sql = f"NOT ({sql})" if is_negated else sql
    if found["one_of"]:
        return f"EXISTS (FROM unnest({attribute.sql}) AS _dmql_list({value}) WHERE {sql})"
    return sql


def _test(
    operator: str, concept: str, attribute: Expression, value: str, source: "Source", is_asked: bool
) -> str | None:
    hierarchies = source.hierarchies
    if attribute.step and attribute.step.position:
        # The value is a member's label already, so only a concept of another level needs the hierarchy.
        ladder, level = attribute.step
        heights = ladder.heights(concept)
        is_other = (
            heights and level not in heights and operator not in ("LIKE", "COVERS", "CLOSE TO")
        )
        return (
            ladder.covered_by(concept, ladder.attribute.sql)
            if is_other and value == attribute.sql
            else None
        )
    if operator == "LIKE":
        ladders = (
            [] if re.search("[%_]", concept) else hierarchies.declared(attribute, is_asked=False)
        )
        return next(filter(None, (ladder.is_like(concept, value) for ladder in ladders)), None)
    is_concept = operator in ("COVERED BY", "COVERS", "CLOSE TO")
    ladders = hierarchies.declared(attribute, is_asked=is_concept)
    ladders += filter(None, [hierarchies.automatic(attribute)])
    if not ladders:
        return hierarchies.required(attribute).name if is_asked else None
    ladder, height = _knowing(ladders, concept)
    if operator in ("COVERS", "CLOSE TO"):
        return ladder.relatives(concept, value, are_siblings=operator == "CLOSE TO")
    if (
        is_concept
        or height
        or (concept == OTHER and height is None and _is_unused(attribute, source))
    ):
        return ladder.covered_by(concept, value)
    return None


def _knowing(ladders: list[Ladder], concept: str) -> tuple[Ladder, int | None]:
    heights = ((ladder, min(ladder.heights(concept), default=None)) for ladder in ladders)
    return next((known for known in heights if known[1] is not None), (ladders[0], None))


def _is_unused(attribute: Expression, source: "Source") -> bool:
    """Whether no row has `other` as its own value."""
    for scope, column in source.tables.origins(attribute.sql)[:1]:
        own = f"FROM {scope.sql} WHERE {scope.columns[column].sql}::VARCHAR = {literal(OTHER)} LIMIT 1"
        return not source.context.engine.rows(source.context.scoped(own))
    return False

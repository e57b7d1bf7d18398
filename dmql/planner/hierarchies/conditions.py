"""Conditions on concepts: IN, COVERED BY, COVERS, CLOSE TO, LIKE and ONE OF; and AT in SQL."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from dmql.errors import Error, Span, UnknownNameError
from dmql.language.embedded import find_embedded
from dmql.language.quoting import NAME, PATH, mask, unquote
from dmql.language.tree import Selection
from dmql.planner.expression import AT_LEVEL, Expression, words_of
from dmql.planner.fragments import Fragment
from dmql.planner.hierarchies.ladder import ELEMENT, OTHER, elements_of
from dmql.planner.hierarchies.numbers import RANGE
from dmql.planner.hierarchies.times import PERIOD
from dmql.planner.subqueries import Edit
from dmql.sql import literal

if TYPE_CHECKING:
    from dmql.planner.source import Source

_UNDER, _ABOVE, _BESIDE = "COVERED BY", "COVERS", "CLOSE TO"
_MIRRORED = {_ABOVE: _UNDER, _UNDER: _ABOVE}

_TEXT = r"""(?:'_*'|"_*")"""
_COLUMN = rf"{PATH}(?:::\w+)?"
_ATTRIBUTE = (
    r"(?P<one_of>ONE\s+OF\s+)?"
    rf"(?P<open>\(\s*)?(?P<attribute>{_COLUMN}(?:\s*{AT_LEVEL})?)(?(open)\s*\))"
)
_OPERATOR = (
    r"\s*(?P<operator>==?|(?P<unequal>≠|<>|!=)"
    r"|(?<!\w)(?P<not>NOT\s+)?(?:IN|LIKE|(?P<webml>COVERED\s+BY|COVERS|CLOSE\s+TO))\b)\s*"
)
_CONCEPTS = rf"(?P<concepts>{_TEXT}|[({{]\s*{_TEXT}(?:\s*,\s*{_TEXT})*\s*[)}}]|(?(webml)\d+|(?!)))"
# Neither side may be part of a larger operand.
_BEFORE = r"(?:\A|(?<=[(,])|(?<!\w)(?:AND|OR|NOT|WHEN|THEN|ELSE|WHERE|ON)(?!\w))\s*"
_AFTER = r"(?=\s*(?:\Z|[),]|(?:AND|OR|THEN|WHEN|ELSE|END|IS|(?:\w+\s+){0,2}JOIN)\b))"
_FORMS = [
    re.compile(rf"{_BEFORE}(?P<whole>{left}{_OPERATOR}{right}){_AFTER}", re.IGNORECASE)
    for left, right in ((rf"(?!NOT\b){_ATTRIBUTE}", _CONCEPTS), (r"(?P<concepts>'_*')", _ATTRIBUTE))
]
_AT = re.compile(rf"""(?<![\w."]){_COLUMN}\s*{AT_LEVEL}""", re.IGNORECASE)
_NESTED = re.compile(rf"(?<!\w)(?P<column>{NAME})\s+(?:NOT\s+)?IN\s*'_*'", re.IGNORECASE)


class _Comparison(NamedTuple):
    attribute: Span
    operator: str
    concepts: list[str]
    is_negated: bool
    is_of_list: bool
    is_webml: bool
    """Whether SQL has no meaning of its own for the operator."""


def concept_edits(fragment: Fragment, source: "Source") -> Iterator[Edit]:
    span, masked = fragment.span, fragment.own_text
    _check_subqueries(fragment, source)
    for form in _FORMS:
        for found in form.finditer(masked):
            comparison = _read(found, span, source)
            if comparison and (sql := _condition(comparison, source)):
                whole = span.part(*found.span("whole"))
                yield Edit(whole.start, whole.end, f" ({sql}) ")
    for found in _AT.finditer(masked):
        whole = span.part(*found.span())
        yield Edit(whole.start, whole.end, source.expression(Selection(whole)).sql)


def _check_subqueries(fragment: Fragment, source: "Source") -> None:
    """In plain SQL a concept would match nothing, and silently."""
    span, masked = fragment.span, mask(fragment.span.text)
    if masked == fragment.own_text:
        return
    mined = [embedded.query for embedded in find_embedded(span)]
    for found in _NESTED.finditer(masked):
        place = span.part(*found.span())
        if fragment.own_text[found.start()] != " " or any(
            q.start <= place.start < q.end for q in mined
        ):
            continue
        column = unquote(span.part(*found.span("column")).text).lower()
        if any(column in words_of(hierarchy.statement) for hierarchy in source.hierarchies.defined):
            hint = "Move the condition to the statement's own WHERE. For one value, write =."
            raise Error("A nested SELECT is plain SQL, which knows no concepts.", place, hint)


def _read(found: re.Match[str], span: Span, source: "Source") -> _Comparison | None:
    operator = " ".join(found["operator"].upper().split()).removeprefix("NOT ")
    listed = span.part(*found.span("concepts"))
    texts = [listed.part(*t.span()).text for t in re.finditer(rf"{_TEXT}|\d+", found["concepts"])]
    if any(text[0] == '"' and source.has_column(unquote(text)) for text in texts):
        return None
    if found.start("concepts") < found.start("attribute"):
        if operator in ("IN", "LIKE"):
            return None
        operator = _MIRRORED.get(operator, operator)
    if operator == "IN" and listed.text[0] not in "({":
        operator = _UNDER
    return _Comparison(
        span.part(*found.span("attribute")),
        operator,
        list(map(unquote, texts)),
        is_negated=bool(found["not"] or found["unequal"]),
        is_of_list=bool(found["one_of"]),
        is_webml=bool(found["webml"]),
    )


def _condition(comparison: _Comparison, source: "Source") -> str | None:
    """None where SQL's own meaning holds."""
    is_dmql = comparison.is_webml or comparison.is_of_list
    is_label = any(PERIOD.fullmatch(text) or RANGE.fullmatch(text) for text in comparison.concepts)
    if not (is_dmql or is_label or source.hierarchies.defined):
        return None
    try:
        attribute = source.expression(Selection(comparison.attribute))
    except UnknownNameError:
        if is_dmql:
            raise
        return None
    if bool(attribute.element_type) != comparison.is_of_list:
        if not is_dmql:
            return None
        needs = "is a list, so it needs" if attribute.element_type else "is no list, so it takes no"
        raise Error(f"{attribute.name} {needs} ONE OF.", attribute.span)
    if (
        comparison.is_webml
        and not attribute.step
        and not any(source.hierarchies.candidates(attribute))
    ):
        source.hierarchies.required(attribute)

    value = ELEMENT if comparison.is_of_list else attribute.sql
    test = _level_test if attribute.level else _value_test
    tests = [test(comparison.operator, c, attribute, value, source) for c in comparison.concepts]
    if not any(tests) and not is_dmql:
        return None
    sign = "LIKE" if comparison.operator == "LIKE" else "="
    plain = (f"{value} {sign} {literal(concept)}" for concept in comparison.concepts)
    sql = " OR ".join(f"({own or other})" for own, other in zip(tests, plain, strict=True))
    sql = f"NOT ({sql})" if comparison.is_negated else sql
    return f"EXISTS (FROM {elements_of(attribute)} WHERE {sql})" if comparison.is_of_list else sql


def _value_test(
    operator: str, concept: str, attribute: Expression, value: str, source: "Source"
) -> str | None:
    is_asked = operator in (_UNDER, _ABOVE, _BESIDE)
    ladders = source.hierarchies.declared(attribute.base, is_asked=is_asked)
    ladders += filter(None, [source.hierarchies.automatic(attribute.base)])
    if not ladders or (operator == "LIKE" and re.search("[%_]", concept)):
        return None
    if operator == "LIKE":
        return next(filter(None, (ladder.is_like(concept, value) for ladder in ladders)), None)
    if is_asked:
        ladder = next((ladder for ladder in ladders if ladder.heights(concept)), ladders[0])
        ladder.note_if_unknown(concept)
        if operator == _UNDER:
            return ladder.covered_by(concept, value)
        return ladder.relatives(concept, value, 0, are_siblings=operator == _BESIDE)
    higher = [ladder for ladder in ladders if ladder.is_higher(concept)]
    if not higher and concept == OTHER and ladders[0].name and _lacks_other(attribute, source):
        higher = ladders
    return higher[0].covered_by(concept, value) if higher else None


def _level_test(
    operator: str, concept: str, attribute: Expression, value: str, source: "Source"
) -> str | None:
    """The value is a member's label, so only a concept of another level needs the hierarchy."""
    assert attribute.step
    ladder = attribute.step.ladder
    if operator in (_ABOVE, _BESIDE):
        return ladder.relatives(concept, value, attribute.level, are_siblings=operator == _BESIDE)
    heights = [] if operator == "LIKE" or ladder.is_of_list else ladder.heights(concept)
    is_elsewhere = heights and attribute.level not in heights
    return ladder.covered_by(concept, ladder.attribute.sql) if is_elsewhere else None


def _lacks_other(attribute: Expression, source: "Source") -> bool:
    """Whether no row has `other` as its own value."""
    for scope, column in source.tables.origins(attribute.sql)[:1]:
        is_other = f"{scope.columns[column].sql}::VARCHAR = {literal(OTHER)}"
        query = source.context.scoped(f"FROM {scope.sql} WHERE {is_other} LIMIT 1")
        return not source.context.engine.rows(query)
    return False

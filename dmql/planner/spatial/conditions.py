"""Works a spatial condition out for each distinct location, and has SQL look the answer up.

So the connection needs no functions of ours, and the index does the searching.
"""

import math
import re

import numpy as np

from dmql.errors import Error, Span
from dmql.language.quoting import mask, path_of, unquote
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.event_rows import is_among
from dmql.planner.options import parse_number
from dmql.planner.source import Source
from dmql.planner.spatial.earth import Length, length_on_earth
from dmql.planner.spatial.location import SHAPE_TEXT, Located, Location, on_one_surface
from dmql.planner.spatial.phrases import Phrase, operands
from dmql.planner.spatial.places import Places
from dmql.planner.spatial.predicates import CLOSE_TO, DIRECTIONS, DISJOINT, INTERSECTS
from dmql.planner.spatial.search import Search
from dmql.sql import literal, quote_name


def condition(phrase: Phrase, source: Source) -> str:
    """Against many features, one that passes is enough. But DISJOINT means from all."""
    _check_steady(phrase, source)
    subject, beside = Location.named(operands(phrase.subject), source), _beside(phrase, source)
    terms = subject.sql + (beside.sql if beside else [])
    columns = source.context.read(f"SELECT DISTINCT * FROM (\n{source.select(terms)}\n)").columns
    notices: list[str] = []
    own = subject.read(columns[: len(subject.sql)], notices)
    other = (
        beside.read(columns[len(subject.sql) :], notices)
        if beside
        else _features(phrase.target, subject, source, notices)
    )
    lengths = [_length(phrase.radius)] if phrase.radius else []
    objects, features = on_one_surface([own, other], lengths, notices).layers
    said = source.context.notices
    said += [notice for notice in notices if not (notice.startswith("Left") or notice in said)]
    source.context.engine.note(f"Judge each value of {subject.name}, by an index.")

    predicate = INTERSECTS if phrase.verb == DISJOINT else phrase.verb or CLOSE_TO
    radius = lengths[0].value if lengths else math.inf
    if beside:
        known, ones, others = np.intersect1d(own.rows, other.rows, return_indices=True)
        passing = known[Search(objects, features).passing([predicate], radius, ones, others)]
    else:
        known, passing = own.rows, own.rows[_has_any(objects, features, predicate, radius)]

    def among(rows: Array) -> str:
        return is_among(source, terms, [column.take(to_arrow(rows)) for column in columns])

    test = "NOT " * (phrase.is_negated != (phrase.verb == DISJOINT)) + among(passing)
    unknown = np.setdiff1d(np.arange(len(columns[0])), known)
    return f"CASE WHEN NOT {among(unknown)} THEN {test} END" if len(unknown) else test


def _has_any(objects: Places, features: Places, predicate: str, radius: float) -> Array:
    if predicate in DIRECTIONS and len(features):
        axis, sign = DIRECTIONS[predicate]
        if objects.is_on_earth and not axis:
            found = Search(objects, features).pairs([predicate], radius, 1)
            return np.isin(np.arange(len(objects)), found.objects)
        farthest = (features.centres.anchors[axis] * sign).argmax(keepdims=True)
        features = features.take(farthest)
    return Search(objects, features).counts([predicate], radius, enough=1) > 0


def _check_steady(phrase: Phrase, source: Source) -> None:
    """The rows are read twice."""
    text = mask(source.context.scoped(source.tables.text))
    called = {name.lower() for name in re.findall(r"(\w+)\s*\(", text)}
    is_sample = re.search(r"(?i)\b(USING\s+|TABLE)SAMPLE\b", text)
    if is_sample or (called and called & source.context.engine.functions.volatile):
        message = "A spatial condition needs rows that are the same each time they are read."
        raise Error(message, phrase.subject, "Store them in a table first.")


def _length(span: Span) -> Length:
    text = unquote(span.text)
    if on_earth := length_on_earth(text):
        return on_earth
    if (number := parse_number(text)) is None or number < 0:
        raise Error(f"{span.text} is no length.", span, "Write a number, or as in '5 km'.")
    return Length(float(number))


def _beside(phrase: Phrase, source: Source) -> Location | None:
    """The target, if it is another location of the same row."""
    names = operands(phrase.target)
    paths = [path_of(name.text) for name in names]
    is_own = all(path and source.has_column(path[-1]) for path in paths)
    return Location.named(names, source) if is_own else None


def _features(target: Span, subject: Location, source: Source, notices: list[str]) -> Located:
    rows: Span | str = target
    if (pair := operands(target))[1:]:  # Its order is the subject's.
        axes = "yx" if subject.columns[0].span.start > subject.columns[-1].span.start else "xy"
        rows = f"(SELECT {pair[0].text} AS {axes[0]}, {pair[1].text} AS {axes[1]})"
    elif mask(target.text)[0] == "'" and SHAPE_TEXT.fullmatch(unquote(target.text)):
        rows = f"(SELECT {literal(unquote(target.text))} AS shape)"
    features = Source.of(rows, None, source.context)
    if len(features.columns) == 1:
        location = Location.named([Span.of(quote_name(features.columns[0].name))], features)
    else:
        location = Location.find(features, "Select one column of shapes, or two named x and y.")
    return location.read(source.context.read(features.select(location.sql)).columns, notices)

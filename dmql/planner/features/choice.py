"""Works out the features that RELATED TO names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dmql.errors import Error
from dmql.language import tree
from dmql.planner.attributes import choose_attributes, listed_attributes, without_keys
from dmql.planner.expression import Expression, words_of
from dmql.planner.features.feature import WHOLE, Feature, kind_of
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.hierarchies.ladder import Step
from dmql.planner.hierarchies.naming import expression_of
from dmql.planner.measures import bind_aggregate, is_aggregate, is_count
from dmql.planner.options import Settings
from dmql.planner.source import Source
from dmql.wording import some

MOST_ELEMENTS = 256

_SAMPLE = 5_000
_FEWEST_NAMELESS_KEYS = 10
_MANY_VALUES = 100
_STAR = re.compile(r"(?is)^[^()]*?(^|\.)\s*\*\s*($|EXCLUDE\b)")
_PROPER_NAME = re.compile(r"(?i)(^|[_ ])name$|^(tid|rid|index|row|rownames)$")


class _Spread(NamedTuple):
    present: int
    distinct: int
    least: int | None
    most: int | None


def choose_features(
    selections: Sequence[tree.Selection], reader: Reader, target: Expression | None = None
) -> list[Bound]:
    """A star leaves out the columns that the target reads, and those that only name the rows."""
    source = reader.source
    listed = listed_inputs(selections, source)
    written = {selection.expression for selection in selections}
    starred = {e.name for e in listed if e.span not in written or _STAR.search(e.span.text)}
    if target:
        read = words_of(target.base.sql)
        listed = [
            e
            for e in listed
            if e.bare_sql.lower() != target.bare_sql.lower()
            and not (e.name in starred and e.name.lower() in read)
        ]
        if not listed:
            message = f"No column is left to learn {target.name} from."
            raise Error(message, target.span, "Name one after RELATED TO.")
    wholes = [e for e in listed if WHOLE.fullmatch(e.type)]
    texts = [e for e in listed if e.type in ("VARCHAR", "UUID") and e.name in starred]
    named_as_keys = {e.name for e in wholes + texts} - {
        e.name for e in without_keys(wholes + texts, source)
    }
    spreads = _unique(texts + [e for e in wholes if e.name in starred | named_as_keys], reader)
    keys = [
        name
        for name, spread in spreads.items()
        if name in starred and _is_key(spread, name in named_as_keys or _PROPER_NAME.search(name))
    ]
    if 0 < len(keys) < len(listed):
        source.context.notices.append(
            f"Left out {some(keys)}, whose values name single rows. "
            "To use such a column, name it after RELATED TO."
        )
        listed = [e for e in listed if e.name not in keys]
    codes = named_as_keys - spreads.keys()  # Such as a store's id, whose size means nothing.
    return [Bound(feature, e) for e in listed for feature in _features(e, e.name in codes, reader)]


def listed_inputs(selections: Sequence[tree.Selection], source: Source) -> list[Expression]:
    """All that RELATED TO names. With GROUP BY, that may be aggregates."""
    return listed_attributes(selections, source, bind=partial(_bound, source))


def _bound(source: Source, selection: tree.Selection) -> list[Expression]:
    if source.keys and is_aggregate(selection.expression, source):
        return [bind_aggregate(selection, source)]
    if is_count(selection, source):
        return []
    return [level for e in source.expressions(selection) for level in _levels(e, source)]


def _levels(expression: Expression, source: Source) -> Iterator[Expression]:
    """USE HIERARCHY without AT offers the model every level."""
    yield expression
    if (
        not expression.step
        and not expression.is_pinned
        and source.hierarchies.is_used_for(expression)
    ):
        ladder = source.hierarchies.required(expression)
        for index in ladder.chain[1:]:
            level = expression_of(Step(ladder, index))
            if ladder.has_numbered_levels:
                level = replace(level, name=f"{expression.name}_{ladder.names[index]}")
            yield replace(level, span=expression.span)


def binned(
    features: list[Bound], target: Bound | None, source: Source, settings: Settings
) -> list[Bound]:
    """Numbers that `bins` names become categories. The target, which only FOR names, is last."""
    named = {
        element.span.text.lower().strip('"')
        for own, _ in settings.targeted("bins")
        for element in own.elements
    }
    is_named = target and target.feature.is_category and target.feature.name.lower() in named
    last = [target] if target else []
    features, kept = (features + last, []) if is_named else (features, last)
    if "bins" not in settings:
        return features + kept
    givens = [settings.given("bins"), *(given for _, given in settings.targeted("bins"))]
    for given in filter(None, givens):
        if source.keys and isinstance(given.value, int):
            hint = "Write them as in bins = (20, 40, 60)."
            raise Error("With GROUP BY, bins takes the edges of the ranges.", given.span, hint)
    expressions = list({expression.name: expression for _, expression in features}.values())
    chosen = {a.name: a.bins for a in choose_attributes(expressions, source, settings)}
    return [
        Bound(Feature.of(e, bins=chosen[e.name]) if chosen.get(e.name) else feature, e)
        for feature, e in features
    ] + kept


def _unique(columns: list[Expression], reader: Reader) -> dict[str, _Spread]:
    """The columns whose values seldom repeat. The first rows rule most others out."""
    spreads: dict[str, _Spread] = {}
    context = reader.source.context
    for limit in (f" LIMIT {_SAMPLE}", ""):
        if not columns:
            break
        rows = reader.select(f"{reader.per_row(e).sql} AS c{n}" for n, e in enumerate(columns))
        counts = (
            f"[count(c{n}), count(DISTINCT c{n}), "
            + (f"min(c{n}), max(c{n})]" if e.is_numeric else "NULL, NULL]")
            for n, e in enumerate(columns)
        )
        found = context.read(
            f"SELECT {', '.join(counts)} FROM (\n{context.in_place(rows)}{limit}\n)"
        )
        spreads = {
            e.name: spread
            for e, column in zip(columns, found.columns, strict=True)
            for spread in map(_Spread._make, column.to_pylist())
            if spread.distinct * 2 > spread.present
        }
        columns = [e for e in columns if e.name in spreads]
    return spreads


def _is_key(spread: _Spread, is_named_so: object) -> bool:
    """For a column with over half as many values as rows."""
    count, distinct, least, most = spread
    if is_named_so:
        return count > 1
    if least is None or most is None:
        return distinct > _MANY_VALUES or (
            count >= _FEWEST_NAMELESS_KEYS and distinct >= 0.9 * count
        )
    return distinct == count >= 2 * _FEWEST_NAMELESS_KEYS and (least, most) == (1, count)


def _features(expression: Expression, is_code: bool, reader: Reader) -> Iterator[Feature]:
    if expression.element_type is None:
        yield Feature.of(expression, "category" if is_code else kind_of(expression))
        return
    context, values = reader.source.context, reader.per_row(expression).sql
    if expression.element_type.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        rows = context.in_place(reader.select([f"len({values}) AS n"]))
        lengths = context.read(f"SELECT max(n) FROM (\n{rows}\n)")
        length = max(filter(None, lengths[0].to_pylist()), default=1)
        yield from (Feature.of(expression, element=place + 1) for place in range(length))
        return
    rows = reader.select([f"list_distinct(CAST({values} AS VARCHAR[])) AS elements"])
    rows = context.in_place(f"SELECT unnest(elements) AS element FROM (\n{rows}\n)")
    elements = context.read(
        f"SELECT element FROM ({rows})\n"
        f"GROUP BY element ORDER BY count(*) DESC, element ASC LIMIT {MOST_ELEMENTS + 1}"
    )[0].to_pylist()
    if len(elements) > MOST_ELEMENTS:
        context.notices.append(f"Used the {MOST_ELEMENTS} commonest elements of {expression.name}.")
    for element in sorted(elements[:MOST_ELEMENTS]) or [""]:
        yield Feature.of(expression, element=element)

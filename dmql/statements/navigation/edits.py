"""SLICE, DICE, ADD and DROP."""

import re
from collections.abc import Iterable

from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.quoting import mask, unquote
from dmql.planner.expression import Expression
from dmql.planner.fragments import without_subqueries
from dmql.planner.measures import BARE_NAME, calls_in, is_aggregate
from dmql.planner.subqueries import Edit, edited
from dmql.planner.summaries.calls import default_measures
from dmql.statements.navigation.draft import Draft, last_name, names_of
from dmql.statements.navigation.tracks import locate

_NAMES_A_MEMBER = re.compile(
    r"""\s*(?:=|<>|!=|≠|(?:NOT\s+)?(?:IN|LIKE)\b)\s*[({]?\s*(?:['"]|(?P<digit>\d))""", re.IGNORECASE
)
_AT = re.compile(r"\s*AT\b", re.IGNORECASE)


def slice_by(draft: Draft, step: tree.Slice) -> None:
    source = draft.source
    for condition in step.conditions:
        masked = without_subqueries(mask(condition.text))
        found = [name for name in BARE_NAME.finditer(masked) if not _AT.match(masked, name.end())]
        places = [condition.part(*name.span()) for name in found]
        names = [unquote(place.text).lower() for place in places]
        measures = [name for name in names if name in draft.values]
        if draft.is_cuboid and (measures or calls_in(condition, source)):
            draft.having.append(condition.text)
            continue
        if strange := [name for name in measures if not source.has_column(name)]:
            hint = "Filter the result with SQL, or set a threshold."
            message = f"A slice selects source rows, and {strange[0]} is a measure."
            raise Error(message, condition, hint)
        edits = [
            Edit(place.start, place.end, meaning)
            for name, place, at in zip(names, places, found, strict=True)
            if (meaning := _meaning(draft, name, _NAMES_A_MEMBER.match(masked, at.end())))
        ]
        draft.where.append(edited(condition, edits))
        source.condition(Span.of(draft.where[-1]) if edits else condition)


def _meaning(draft: Draft, name: str, test: re.Match[str] | None) -> str | None:
    """What a column of the result stands for, where the source's of that name would differ."""
    for shown in draft.shown:
        if name not in names_of(shown) or (shown.step and shown.step.position is None):
            continue
        is_level = name == draft.column_of(shown) != shown.base.name.lower()
        if is_level or not draft.source.has_column(name):
            return shown.text if shown.is_operand or shown.step else f"({shown.text})"
        # In a generalized column, `age = 'young'` tests the member and `age > 30` the number.
        is_member = test and (not test["digit"] or shown.base.is_temporal)
        if is_member and shown.level and name == draft.column_of(shown) == shown.base.name.lower():
            return shown.text
    return None


def add(draft: Draft, selections: Iterable[tree.Selection]) -> None:
    source = draft.source
    for selection in selections:
        span = selection.expression
        is_count = span.text.lower() == "count" and not source.has_column("count")
        if is_count or span.text.endswith("%") or is_aggregate(span, source, columns_first=True):
            draft.measures = [*_measures(draft), selection.text]
            continue
        for added in source.expressions(selection, across=not draft.is_cuboid):
            if any((added.sql, added.step) == (shown.sql, shown.step) for shown in draft.shown):
                raise Error(f"The result has {added.name} already.", span)
            draft.shown.append(added)


def _measures(draft: Draft) -> list[str]:
    return draft.measures or (default_measures(draft.source) if draft.is_cuboid else [])


def remove(draft: Draft, step: tree.Remove) -> None:
    for target in step.targets:
        leaving = [shown for shown in draft.shown if draft.is_named(shown, target)]
        if not leaving and draft.is_cuboid and last_name(target) in draft.values:
            if not draft.values[1:]:
                raise Error("That would leave no measure.", target)
            index = draft.values.index(last_name(target))
            draft.measures = _measures(draft)
            del draft.measures[index], draft.values[index]
            continue
        leaving = leaving or _implying(draft, target)
        draft.shown = [shown for shown in draft.shown if shown not in leaving]


def _implying(draft: Draft, target: Span) -> list[Expression]:
    """The shown attributes of a dimension or a hierarchy."""
    track, placed = locate(draft, target)
    is_owner = last_name(target) in track.owners
    if not placed or not (is_owner or (track.ladder and draft.is_cuboid)):
        names = (shown.name for shown in draft.shown)
        raise unknown("attribute of the result", target.text, names, target)
    if not is_owner:
        hint = f"Drop {track.levels[placed[0].place]} instead."
        raise Error(f"{target.text} is shown as part of a finer level's path.", target, hint)
    return [own.shown for own in placed]


def bring_in(draft: Draft, target: Span) -> str:
    """The lower-case name of the column that a name means, which is added if need be."""
    is_column = draft.source.has_column(last_name(target))
    _, placed = locate(draft, target)
    named = [own.shown for own in placed if not is_column or draft.is_named(own.shown, target)]
    if not named:
        add(draft, [tree.Selection(target)])
    return draft.column_of(named[0] if named else draft.shown[-1])

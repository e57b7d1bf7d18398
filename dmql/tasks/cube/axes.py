"""Works out the levels that a cube is grouped by."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Ladder, Level, Step
from dmql.planner.source import Source
from dmql.planner.star import Star


@dataclass(frozen=True)
class Axis:
    """One column of a cuboid."""

    name: str
    level: Level
    expression: Expression
    """What was named, or a level above it."""
    parents: frozenset[str] = frozenset()
    """The keys of the axes that must stay beside it, since a member is its whole path."""


def axes_of(named: list[Expression], source: Source) -> list[Axis]:
    """Each of them after the levels above it in its declared hierarchies, and none twice."""
    axes: dict[str, Axis] = {}
    for expression in named:
        for axis in _path(expression, source):
            known = axes.setdefault(axis.level.key, axis)
            name = axis.name if axis.expression.alias else known.name
            axes[axis.level.key] = replace(known, name=name, parents=known.parents | axis.parents)
    uses = Counter(axis.name.lower() for axis in axes.values())
    return [
        replace(axis, name=f"{_owner(axis, source)}_{axis.name}")
        if uses[axis.name.lower()] > 1 and _owner(axis, source) not in ("", axis.name)
        else axis
        for axis in axes.values()
    ]


def _path(named: Expression, source: Source) -> Iterator[Axis]:
    position = (named.step and named.step.position) or 0
    ladders = (
        [named.step.ladder] if named.step else source.hierarchies.declared(named, is_asked=False)
    )
    above: set[str] = set()
    for ladder in ladders if not named.element_type else ():
        parents: list[str] = []
        for index in reversed(
            range(position + 1, len(ladder.names)) if ladder.name and ladder.is_tree else ()
        ):
            axis = _at(ladder, index, named)
            yield replace(axis, parents=frozenset(parents))
            parents.append(axis.level.key)
        above.update(parents)
    own = (
        _at(named.step.ladder, position, named)
        if named.step and position
        else Axis(named.name, Level((_base(named),)), named)
    )
    yield replace(
        own,
        name=named.alias or own.name,
        parents=frozenset(above - {own.level.key}),
        expression=replace(own.expression, alias=named.alias),
    )


def _base(named: Expression) -> Expression:
    return named.step.ladder.attribute if named.step else named


def _at(ladder: Ladder, index: int, named: Expression) -> Axis:
    expression = replace(named, step=Step(ladder, index), alias=None)
    return Axis(ladder.title(index), ladder.level(index, alone=False), expression)


def _owner(axis: Axis, source: Source) -> str:
    """What tells an axis from another of the same name: its dimension, attribute or table."""
    column = axis.level.inputs[0]
    if column.name.lower() != axis.name.lower():
        return column.name
    if source.star and (role := source.star.role_of(column)):
        return role.name
    return next((origin.scope.alias for origin in source.tables.origins(column.sql)), "")


def finest_levels(star: Star, source: Source) -> list[Expression]:
    """For the whole cube: where each declared hierarchy starts, or else a dimension's key."""
    named = []
    for role in star.roles:
        starts: dict[str | None, tuple[int, Expression]] = {}
        for attribute in role.attributes:
            for ladder in source.hierarchies.declared(attribute, is_asked=False):
                if len(ladder.names) > starts.get(ladder.name, (0,))[0]:
                    starts[ladder.name] = (len(ladder.names), attribute)
        named += [attribute for _, attribute in starts.values()] or role.attributes[:1]
    return named

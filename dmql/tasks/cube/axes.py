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
    parents: frozenset[str] = frozenset()
    """The keys of the axes that must stay beside it, since a member is its whole path."""


def axes_of(named: list[Expression], source: Source) -> list[Axis]:
    """Each of them after the levels above it in its declared hierarchies, and none twice."""
    axes: dict[str, Axis] = {}
    for expression in named:
        for axis in _path(expression, source):
            known = axes.setdefault(axis.level.key, axis)
            name = axis.expression.alias or known.name
            axes[axis.level.key] = replace(known, name=name, parents=known.parents | axis.parents)
    uses = Counter(axis.name.lower() for axis in axes.values())
    return [_with_owner(a, source) if uses[a.name.lower()] > 1 else a for a in axes.values()]


def _path(named: Expression, source: Source) -> Iterator[Axis]:
    step, above = named.step, set()
    for ladder in [step.ladder] if step else source.hierarchies.declared(named, is_asked=False):
        if ladder.name and ladder.is_tree and not ladder.is_of_list:
            parents: set[str] = set()
            for index in range(len(ladder.names) - 1, named.level, -1):
                axis = _at(ladder, index, replace(named, alias=None))
                yield replace(axis, parents=frozenset(parents))
                parents.add(axis.level.key)
            above |= parents
    if step and named.level and not step.ladder.is_of_list:
        own = _at(step.ladder, named.level, named)
    else:
        own = Axis(named.name, Level((named if named.level else named.base,)), named)
    yield replace(own, parents=frozenset(above - {own.level.key}))


def _at(ladder: Ladder, index: int, named: Expression) -> Axis:
    expression = replace(named, step=Step(ladder, index))
    return Axis(named.alias or ladder.title(index), ladder.level(index, alone=False), expression)


def _with_owner(axis: Axis, source: Source) -> Axis:
    """Told from another of the same name by its attribute, its dimension or its table."""
    column = axis.level.inputs[0]
    owners = [column.name, *(origin.scope.alias for origin in source.tables.origins(column.sql))]
    owner = next((name for name in owners if name and name.lower() != axis.name.lower()), None)
    return replace(axis, name=f"{owner}_{axis.name}") if owner else axis


def finest_levels(star: Star, source: Source) -> list[Expression]:
    """For the whole cube: where each declared hierarchy starts, or else a dimension's key."""
    named: list[Expression] = []
    for role in star.roles:
        declared = (source.hierarchies.declared(a, is_asked=False) for a in role.attributes)
        ladders = sorted((own for some in declared for own in some), key=lambda own: len(own.names))
        longest = {ladder.name: ladder.attribute for ladder in ladders}
        named += longest.values() or role.attributes[:1]
    return named

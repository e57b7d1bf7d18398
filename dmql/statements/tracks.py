"""The levels that ROLL UP and DRILL DOWN move along."""

from dataclasses import dataclass

from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Ladder, Step
from dmql.planner.joins import Role
from dmql.planner.source import Source
from dmql.sql import quote_name


@dataclass(frozen=True)
class Track:
    """A hierarchy, or failing that a dimension's list of attributes."""

    owners: tuple[str, ...]
    """The lower-case names of its dimension and its hierarchy, where it has them."""
    levels: list[str]
    """Their names, from fine to coarse."""
    texts: list[str]
    ladder: Ladder | None = None
    offset: int = 0
    """How many of the levels lie below the ladder's attribute."""

    def above(self, place: int) -> int | None:
        if self.ladder and place >= self.offset:
            higher = self.ladder.above(place - self.offset)
            return None if higher is None else higher + self.offset
        return place + 1 if place + 1 < len(self.levels) else None

    def below(self, place: int) -> int | None:
        if self.ladder and place > self.offset:
            return (self.ladder.below(place - self.offset) or 0) + self.offset
        return place - 1 if place else None

    def find(self, name: str) -> int | None:
        names = [level.lower() for level in self.levels]
        if name in names:
            return names.index(name)
        found = self.ladder.find(name) if self.ladder else None
        return None if found is None else found + self.offset


def track_of(
    expression: Expression, source: Source, *, hierarchy: str = "", is_cuboid: bool
) -> tuple[Track, int]:
    """Its track, and its place on that. `hierarchy` chooses among several."""
    base = expression.step.ladder.attribute if expression.step else expression
    role = source.star.role_of(base) if source.star else None
    if expression.step:
        return _ladder_track(expression.step.ladder, role, expression.step.position or 0)
    is_listed = bool(role and role.snowflake)
    ladders = source.hierarchies.declared(base, is_asked=not is_listed)
    chosen = [ladder for ladder in ladders if (ladder.name or "").lower() == hierarchy]
    if ladders:
        ladder = chosen[0] if chosen else source.hierarchies.only(base, is_asked=not is_listed)
        assert ladder
        return _ladder_track(ladder, role, 0)
    if role and is_listed:
        return list_track(role), [a.sql for a in role.attributes].index(base.bare_sql)
    # A number that a cuboid is grouped by is a key or a year, which ranges would not suit.
    if not (is_cuboid and base.is_numeric) and (ladder := source.hierarchies.automatic(base)):
        return _ladder_track(ladder, role, 0)
    return Track((role.name.lower() if role else "", base.sql), [base.name], [base.text]), 0


def list_track(role: Role) -> Track:
    attributes = role.attributes
    return Track(
        (role.name.lower(), ""), [a.name for a in attributes], list(map(_pinned, attributes))
    )


def _ladder_track(ladder: Ladder, role: Role | None, position: int) -> tuple[Track, int]:
    finer = ladder.finer()[::-1]
    texts = [Step(ladder, index).text() for index in range(len(ladder.names))]
    owners = (role.name.lower() if role else "", (ladder.name or ladder.attribute.sql).lower())
    levels = [column.name for column in finer] + ladder.names
    return Track(owners, levels, [*map(_pinned, finer), *texts], ladder, len(finer)), len(
        finer
    ) + position


def _pinned(column: Expression) -> str:
    """At its own level, so that generalization does not lift it again."""
    return f"{column.text} AT {quote_name(column.name)}"

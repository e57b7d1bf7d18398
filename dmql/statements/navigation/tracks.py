"""The levels that ROLL UP and DRILL DOWN move along, and which of them a name means."""

from dataclasses import dataclass
from typing import NamedTuple

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.quoting import path_of
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Ladder, Step
from dmql.planner.joins import Role
from dmql.statements.navigation.draft import Draft, last_name, names_of


@dataclass(frozen=True)
class Track:
    """A hierarchy, or else a dimension's list of attributes. The top's place is 0."""

    owners: tuple[str, str]
    """The lower-case names of its dimension and its hierarchy, where it has them."""
    levels: list[str]
    """By place, their names."""
    texts: list[str]
    """By place, how a statement writes them."""
    ladder: Ladder | None = None

    def above(self, place: int) -> int | None:
        if self.ladder and (index := self._flipped(place)) >= 0:
            higher = self.ladder.above(index)
            return None if higher is None else self._flipped(higher)
        return place - 1 if place else None

    def below(self, place: int) -> int | None:
        if self.ladder and (index := self._flipped(place)) > 0:
            return self._flipped(self.ladder.below(index) or 0)
        return place + 1 if place + 1 < len(self.levels) else None

    def find(self, name: str) -> int | None:
        names = [level.lower() for level in self.levels]
        if name in names:
            return names.index(name)
        index = self.ladder.find(name) if self.ladder else None
        return None if index is None else self._flipped(index)

    def _flipped(self, number: int) -> int:
        """A ladder counts up from its attribute."""
        assert self.ladder
        return len(self.ladder.names) - 1 - number


class Placed(NamedTuple):
    shown: Expression
    track: Track
    place: int


def locate(draft: Draft, target: Span) -> tuple[Track, list[Placed]]:
    """The track that a name means, and the shown attributes on it, the finest first."""
    source, name = draft.source, last_name(target)
    is_bare = len(path_of(target.text) or []) == 1
    is_owner = is_bare and (
        name in (hierarchy.name.lower() for hierarchy in source.hierarchies.defined)
        or bool(source.star and source.star.find_role(name))
    )
    placed = sorted(_all_placed(draft, name), key=lambda own: -own.place)
    meant = (
        [own for own in placed if is_owner and name in own.track.owners]
        or [own for own in placed if draft.is_named(own.shown, target)]
        or [own for own in placed if is_bare and not is_owner and own.track.find(name) is not None]
    )
    track = meant[0].track if meant else _unshown_track(draft, target)
    return track, [own for own in placed if own.track.owners == track.owners]


def _all_placed(draft: Draft, name: str) -> list[Placed]:
    placed = []
    for shown in draft.shown:
        try:
            placed.append(_place(draft, shown, name))
        except Error:  # It has several hierarchies, which matters only if it is the one meant.
            if name in {*names_of(shown), _name_of(_role_of(draft, shown))}:
                raise
    return placed


def _unshown_track(draft: Draft, target: Span) -> Track:
    source, name = draft.source, last_name(target)
    role = source.star.find_role(name) if source.star else None
    if role is None or role.snowflake is None:
        return _place(draft, source.expression(tree.Selection(target)), name).track
    declared = (a for a in role.attributes if source.hierarchies.declared(a, is_asked=False))
    return _place(draft, next(declared, role.attributes[0]), name).track


def _place(draft: Draft, shown: Expression, hierarchy: str) -> Placed:
    """`hierarchy` chooses among several."""
    role = _role_of(draft, shown)
    if ladder := _ladder_of(draft, shown, role, hierarchy):
        finer = ladder.finer()
        texts = [Step(ladder, index).text() for index in range(len(ladder.names))]
        track = Track(
            (_name_of(role), (ladder.name or ladder.attribute.sql).lower()),
            [*reversed(ladder.names), *(column.name for column in finer)],
            [*reversed(texts), *(column.pinned for column in finer)],
            ladder,
        )
        return Placed(shown, track, len(ladder.names) - 1 - shown.level)
    if role and role.snowflake:
        # The keys of a snowflake's further tables only join them.
        links = role.snowflake.links - {own.base.name for own in (shown, *draft.shown)}
        listed = [attribute for attribute in role.attributes[::-1] if attribute.name not in links]
        track = Track((_name_of(role), ""), [a.name for a in listed], [a.pinned for a in listed])
        return Placed(shown, track, [a.sql for a in listed].index(shown.bare_sql))
    return Placed(shown, Track((_name_of(role), shown.sql), [shown.name], [shown.text]), 0)


def _ladder_of(draft: Draft, shown: Expression, role: Role | None, name: str) -> Ladder | None:
    hierarchies, is_listed = draft.source.hierarchies, bool(role and role.snowflake)
    if shown.step:
        return shown.step.ladder
    if ladders := hierarchies.declared(shown, is_asked=not is_listed):
        named = (ladder for ladder in ladders if (ladder.name or "").lower() == name)
        return next(named, None) or hierarchies.only(shown, is_asked=not is_listed)
    # A number that a cuboid is grouped by is a key or a year, which ranges would not suit.
    return (
        None
        if is_listed or (draft.is_cuboid and shown.is_numeric)
        else hierarchies.automatic(shown)
    )


def _role_of(draft: Draft, shown: Expression) -> Role | None:
    return draft.source.star.role_of(shown.base) if draft.source.star else None


def _name_of(role: Role | None) -> str:
    return role.name.lower() if role else ""

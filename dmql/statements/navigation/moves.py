"""ROLL UP and DRILL DOWN."""

from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.planner.hierarchies.ladder import ALL
from dmql.sql import quote_name
from dmql.statements.navigation.draft import Draft, last_name
from dmql.statements.navigation.tracks import Placed, Track, locate


def change_level(draft: Draft, step: tree.ChangeLevel) -> None:
    if not step.moves and len(draft.shown) != 1:
        raise Error("Say what to move along, after ON.", step.span)
    for move in step.moves or [tree.Move(Span.of(quote_name(draft.shown[0].name)), None)]:
        track, placed = locate(draft, move.target)
        if placed:
            goal = _goal(draft, move, track, placed[0], is_up=step.is_up)
            _go(draft, track, placed, goal, is_one_up=step.is_up and not move.level)
        elif step.is_up:
            hint = f"Bring it in with DRILL DOWN ON {move.target.text}."
            message = f"The result has no level of {move.target.text} to roll up."
            raise Error(message, move.target, hint)
        elif (goal := _named_place(track, move.level) if move.level else 0) is not None:
            draft.shown.append(draft.bind(track.texts[goal]))


def _goal(
    draft: Draft, move: tree.Move, track: Track, finest: Placed, *, is_up: bool
) -> int | None:
    """None is above the top."""
    shown, what = finest.shown, move.target.text
    if move.level:
        return _named_place(track, move.level)
    if shown.step and shown.step.position is None:
        hint = f"Name one, as in ON {what} TO {track.levels[0]}."
        raise Error(f"The result is at all levels of {what}.", move.target, hint)
    if shown.name in draft.binned and track.ladder and not track.ladder.name:
        return track.find("level2" if is_up else "level3")  # Five bins lie between four and eight.
    goal = track.above(finest.place) if is_up else track.below(finest.place)
    if goal is None and (not is_up or (len(draft.shown) == 1 and not draft.is_cuboid)):
        end = "coarsest" if is_up else "finest"
        raise Error(f"{track.levels[finest.place]} is the {end} level of {what}.", move.target)
    return goal


def _named_place(track: Track, level: Span) -> int | None:
    place = track.find(last_name(level))
    if place is None and last_name(level) != ALL:
        raise unknown("level", level.text, [*track.levels, ALL], level)
    return place


def _go(
    draft: Draft, track: Track, placed: list[Placed], goal: int | None, *, is_one_up: bool
) -> None:
    """A hierarchy implies its coarser levels. A list does not, so a cuboid keeps those it has."""
    is_list = track.ladder is None
    leaving = placed
    if is_one_up and placed[1:]:
        leaving = placed[:1]
        goal = None if is_list or any(own.place == goal for own in placed) else goal
    elif draft.is_cuboid and is_list and goal is not None:
        leaving = [own for own in placed if own.place >= goal]

    indexes = [draft.shown.index(own.shown) for own in leaving]
    at = min(indexes, default=max(draft.shown.index(own.shown) for own in placed) + 1)
    later = [shown for index, shown in enumerate(draft.shown[at:], at) if index not in indexes]
    arriving = [] if goal is None else [draft.bind(track.texts[goal])]
    draft.shown[at:] = arriving + later
    for new in arriving:
        draft.successors |= {draft.column_of(own.shown): draft.column_of(new) for own in leaving}

"""ROLL UP, DRILL DOWN, SLICE, DICE, ADD and DROP: each writes the statement that it stands for."""

import re
from itertools import product
from typing import Any, NamedTuple

from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.quoting import NAME, mask, path_of, unquote
from dmql.planner.expression import Expression, words_of
from dmql.planner.fragments import without_subqueries
from dmql.planner.measures import is_aggregate
from dmql.planner.source import Source
from dmql.planner.subqueries import Edit, edited
from dmql.planner.summaries.calls import default_measures
from dmql.sql import quote_name
from dmql.statements.tracks import Track, list_track, track_of

_BARE_NAME = re.compile(rf"""(?<![\w."#]){NAME}(?![\w$#]|\s*(?:[.(]|AT\b))""", re.IGNORECASE)
_TESTS_MEMBER = re.compile(
    r"""\s*(?:=|<>|!=|≠|(?:NOT\s+)?(?:IN|LIKE)\b)\s*[({]?\s*(?:['"]|(?P<digit>\d))""", re.IGNORECASE
)
# Five bins lie between the levels of four and of eight ranges.
_BINNED_PLACE = 2.5


class _Placed(NamedTuple):
    at: int
    """Among the shown attributes."""
    track: Track
    place: int


class Navigator:
    """Holds a statement's parts while they are edited."""

    def __init__(self, statement: tree.Mine, view: dict[str, Any], source: Source) -> None:
        self._statement, self._view, self._source = statement, view, source
        self._is_cuboid = view["clause"] != "RELATED TO"
        self._shown = [self._bind(text, alias) for text, alias in view["shown"]]
        self._before = self._names()
        self._successors: dict[str, str] = {}
        self._measures = list(view["measures"])
        clauses = statement.clauses
        self._tests = {
            "where": [clauses.where.text] if clauses.where else [],
            "having": [clauses.having.text] if clauses.having else [],
        }

    def _bind(self, text: str, alias: str | None = None) -> Expression:
        span = Span.of(text)
        selection = tree.Selection(span, tree.Name(alias, span) if alias else None)
        return self._source.expression(selection, across=True)

    def _names(self) -> set[str]:
        return {name for shown in self._shown for name in _names_of(shown)}

    def text(self) -> str:
        clauses = self._statement.clauses
        gone = self._before - self._names()
        listed = ", ".join(shown.selection for shown in self._shown)
        lines = [self._statement.head]
        lines += [clauses.texts[field] for field in ("classes",) if field in clauses.texts]
        lines += [f"ANALYZE {', '.join(self._measures)}"] if self._measures else []
        lines += [f"{self._view['clause']} {listed or '()'}", f"FROM {self._source.span.text}"]
        for field, tests in self._tests.items():
            joined = " AND ".join(f"({test})" for test in tests) if tests[1:] else "".join(tests)
            lines += [f"{field.upper()} {joined}"] if tests else []
        own = ("name", "classes", "analyze", "attributes", "by", "source", "options", "order_by")
        lines += [
            text for field, text in clauses.texts.items() if field not in (*own, *self._tests)
        ]
        for setting in clauses.options:
            if not setting.targets or not words_of(setting.targets.span.text) & gone:
                lines.append(f"WITH {setting.span.text}")
        if order := [term.text for term in clauses.order_by if not words_of(term.text) & gone]:
            lines.append(f"ORDER BY {', '.join(order)}")
        return "\n".join(lines)

    def apply(self, step: tree.Navigation) -> None:
        match step:
            case tree.ChangeLevel():
                for move in step.moves or [self._only_move(step.span)]:
                    self._move(move, is_up=step.is_up)
            case tree.Slice():
                for condition in step.conditions:
                    self._slice(condition)
            case tree.Add():
                for selection in step.attributes:
                    self._add(selection)
            case tree.Remove():
                for target in step.targets:
                    self._remove(target)
        if not self._shown and not self._is_cuboid:
            raise Error("That would leave no attribute.", step.span)

    def bring_in(self, target: Span) -> str:
        """The lower-case name of the shown level that a name means. One is added if need be."""
        _, placed = self._locate(target)
        is_column = self._source.has_column((path_of(target.text) or [""])[-1])
        named = [p for p in placed if not is_column or self._is_named(self._shown[p.at], target)]
        if not named:
            self._add(tree.Selection(target))
        return self._title(self._shown[named[0].at if named else -1])

    def successor(self, name: str) -> str:
        """What has taken the place of a level."""
        return self._successors.get(name, name)

    def _title(self, shown: Expression) -> str:
        if shown.alias or not shown.step:
            return shown.name.lower()
        ladder, position = shown.step
        return (
            ladder.title(position) if self._is_cuboid and position else ladder.attribute.name
        ).lower()

    def _only_move(self, span: Span) -> tree.Move:
        if len(self._shown) != 1:
            raise Error("Say what to move along, after ON.", span)
        return tree.Move(Span.of(quote_name(self._shown[0].name)), None)

    def _locate(self, target: Span) -> tuple[Track, list[_Placed]]:
        """The track that a name means, and the shown attributes on it, the finest first."""
        path, source = path_of(target.text) or [], self._source
        name = path[-1]
        is_owner = len(path) == 1 and (
            any(name == h.name.lower() for h in source.hierarchies.defined)
            or bool(source.star and source.star.find_role(name))
        )
        placed: list[_Placed] = []
        for index, shown in enumerate(self._shown):
            try:
                placed.append(
                    _Placed(
                        index, *track_of(shown, source, hierarchy=name, is_cuboid=self._is_cuboid)
                    )
                )
            except Error:  # It has several hierarchies, which matters only if it is the one meant.
                role = source.star and source.star.role_of(shown)
                if name in _names_of(shown) or (role and role.name.lower() == name):
                    raise
        placed.sort(key=lambda p: p.place - len(p.track.levels))
        matches = [p for p in placed if is_owner and name in p.track.owners]
        matches = matches or [p for p in placed if self._is_named(self._shown[p.at], target)]
        if not matches and not is_owner and len(path) == 1:
            matches = [p for p in placed if name in map(str.lower, p.track.levels)]
        track = matches[0].track if matches else self._unshown_track(target, name)
        return track, [p for p in placed if p.track.owners == track.owners]

    def _is_named(self, shown: Expression, target: Span) -> bool:
        path = path_of(target.text) or []
        if len(path) == 1:
            return path[0] in _names_of(shown)
        base = shown.step.ladder.attribute if shown.step else shown
        return self._source.hierarchies.is_same(
            base, self._source.expression(tree.Selection(target))
        )

    def _unshown_track(self, target: Span, name: str) -> Track:
        source = self._source
        role = source.star.find_role(name) if source.star else None
        for attribute in role.attributes if role and role.snowflake else ():
            if source.hierarchies.declared(attribute, is_asked=False):
                return track_of(attribute, source, is_cuboid=self._is_cuboid)[0]
        if role and role.snowflake:
            return list_track(role)
        column = source.expression(tree.Selection(target))
        return track_of(column, source, hierarchy=name, is_cuboid=self._is_cuboid)[0]

    def _move(self, move: tree.Move, *, is_up: bool) -> None:
        track, placed = self._locate(move.target)
        what = move.target.text
        if not placed and is_up:
            hint = f"Bring it in with DRILL DOWN ON {what}."
            raise Error(f"The result has no level of {what} to roll up.", move.target, hint)
        if not placed:
            place = self._named_place(track, move.level) if move.level else len(track.levels) - 1
            self._shown += [self._bind(track.texts[place])] if place is not None else []
            return
        finest = placed[0]
        shown, start = self._shown[finest.at], finest.place
        if move.level:
            goal = self._named_place(track, move.level)
        elif shown.step and shown.step.position is None:
            hint = f"Name one, as in ON {what} TO {track.levels[-1]}."
            raise Error(f"The result is at all levels of {what}.", move.target, hint)
        elif shown.name in self._view.get("binned", ()) and track.ladder and not track.ladder.name:
            goal = int(_BINNED_PLACE + is_up)
        else:
            goal = track.above(start) if is_up else track.below(start)
            if goal is None and not is_up:
                message = f"{track.levels[start]} is the finest level of {what}."
                raise Error(message, move.target)
            if goal is None and not self._is_cuboid and len(self._shown) == 1:
                raise Error(f"{track.levels[start]} is the coarsest level of {what}.", move.target)
            if is_up and placed[1:]:
                self._shown.pop(finest.at)
                if (
                    track.ladder is None
                    or goal is None
                    or any(
                        p.place - len(p.track.levels) == goal - len(track.levels) for p in placed
                    )
                ):
                    return
                self._shown.insert(finest.at, self._bind(track.texts[goal]))
                return
        self._go(track, placed, goal)

    def _named_place(self, track: Track, level: Span) -> int | None:
        name = (path_of(level.text) or [""])[-1]
        if (place := track.find(name)) is None and name != "all":
            raise unknown("level", level.text, [*track.levels, "all"], level)
        return place

    def _go(self, track: Track, placed: list[_Placed], goal: int | None) -> None:
        """A list of attributes implies no coarser ones, so a cuboid keeps those that it has."""
        keeps_coarser = self._is_cuboid and track.ladder is None and goal is not None
        leaving = [p.at for p in placed if not (keeps_coarser and p.place > (goal or 0))]
        arriving = [] if goal is None else [self._bind(track.texts[goal])]
        for index, shown in product(leaving, arriving):
            self._successors[self._title(self._shown[index])] = self._title(shown)
        at = min(leaving, default=max(p.at for p in placed) + 1)
        stays = [(index, shown) for index, shown in enumerate(self._shown) if index not in leaving]
        self._shown = [s for i, s in stays if i < at] + arriving + [s for i, s in stays if i >= at]

    def _slice(self, condition: Span) -> None:
        source = self._source
        measures = {name.lower() for name in self._view["values"] if not source.has_column(name)}
        if self._is_cuboid and (
            words_of(condition.text) & measures or self._is_aggregate(condition)
        ):
            self._tests["having"].append(condition.text)
            return
        for name in words_of(condition.text) & measures - self._names():
            hint = "Filter the result with SQL, or set a threshold."
            raise Error(f"A slice selects source rows, and {name} is a measure.", condition, hint)
        masked, edits = without_subqueries(mask(condition.text)), []
        for found in _BARE_NAME.finditer(masked):
            place = condition.part(*found.span())
            if meaning := self._meaning(
                unquote(place.text).lower(), _TESTS_MEMBER.match(masked, found.end())
            ):
                edits.append(Edit(place.start, place.end, meaning))
        text = edited(condition, edits)
        source.condition(Span.of(text) if edits else condition)
        self._tests["where"].append(text)

    def _is_aggregate(self, condition: Span) -> bool:
        return (
            "(" in condition.text
            and is_aggregate(condition, self._source)
            and not any(
                map(
                    self._source.has_column,
                    words_of(condition.text) & set(map(str.lower, self._view["values"])),
                )
            )
        )

    def _meaning(self, name: str, test: re.Match[str] | None) -> str | None:
        """What a result's column stands for, where the source's column of that name would differ."""
        for shown in self._shown:
            step = shown.step
            if not self._source.has_column(name):
                if name in _names_of(shown) and not (step and step.position is None):
                    return shown.text if shown.is_operand or step else f"({shown.text})"
            elif step and step.position and test and name == step.ladder.attribute.name.lower():
                is_member = not test["digit"] or step.ladder.attribute.is_temporal
                if is_member and not self._is_cuboid:
                    return shown.text
        return None

    def _add(self, selection: tree.Selection) -> None:
        span = selection.expression
        if is_aggregate(span, self._source, columns_first=True) or span.text.lower() == "count":
            if self._is_cuboid and not self._measures:
                self._measures = default_measures(self._source)
            self._measures.append(selection.text)
            return
        for added in self._source.expressions(selection, across=not self._is_cuboid):
            if any(added.sql == shown.sql and added.step == shown.step for shown in self._shown):
                raise Error(f"The result has {added.name} already.", span)
            self._shown.append(added)

    def _remove(self, target: Span) -> None:
        name = (path_of(target.text) or [""])[-1]
        values = [value.lower() for value in self._view["values"]]
        kept = [shown for shown in self._shown if not self._is_named(shown, target)]
        if len(kept) < len(self._shown):
            self._shown = kept
        elif self._is_cuboid and name in values and values[1:]:
            self._measures = self._measures or default_measures(self._source)
            del self._measures[values.index(name)], self._view["values"][values.index(name)]
            self._before.add(name)
        else:
            _, placed = self._locate(target)
            if not placed:
                raise unknown(
                    "attribute of the result", target.text, (s.name for s in self._shown), target
                )
            leaving = {p.at for p in placed}
            self._shown = [shown for index, shown in enumerate(self._shown) if index not in leaving]


def _names_of(shown: Expression) -> set[str]:
    names = {shown.name}
    if shown.step:
        ladder, position = shown.step
        names |= {ladder.attribute.name, ladder.title(position or 0)}
    return {name.lower() for name in names}

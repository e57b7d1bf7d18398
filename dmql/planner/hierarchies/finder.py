"""Decides which hierarchy an attribute has."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dmql.catalog.definitions import Hierarchy
from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.quoting import path_of, unquote
from dmql.planner.expression import Expression, words_of
from dmql.planner.hierarchies.columns import ColumnLadder, holds
from dmql.planner.hierarchies.concepts import ConceptLadder
from dmql.planner.hierarchies.declared import element_of
from dmql.planner.hierarchies.ladder import ALL_LEVELS, Ladder, Step, for_elements
from dmql.planner.hierarchies.numbers import NumberLadder
from dmql.planner.hierarchies.times import UNITS, TimeLadder
from dmql.planner.tables import Origin

if TYPE_CHECKING:
    from dmql.planner.source import Source

# How well a hierarchy fits an attribute. The best that any has is the one that counts.
_USED, _OWN_TABLE, _UNKNOWN_TABLE, _OTHER_TABLE = range(4)


class Hierarchies:
    def __init__(self, source: "Source") -> None:
        self._source = source
        self._used: list[tuple[Hierarchy, Expression]] = []
        self._ladders: dict[tuple[str | None, str], Ladder] = {}
        self._lists: set[str] = set()

    @property
    def defined(self) -> list[Hierarchy]:
        context = self._source.context
        return [] if context.is_defining else context.definitions.all(Hierarchy)

    def use(self, bindings: Iterable[tree.HierarchyBinding]) -> None:
        for binding in bindings:
            hierarchy = self._source.context.definitions.get(Hierarchy, binding.hierarchy)
            attribute = self._source.expression(tree.Selection(binding.attribute))
            self._used = [(h, used) for h, used in self._used if not self.is_same(used, attribute)]
            self._used.append((hierarchy, attribute))

    def is_used_for(self, attribute: Expression) -> bool:
        return any(self.is_same(used, attribute) for _, used in self._used)

    def is_list(self, attribute: Expression) -> bool:
        """Whether a ladder's attribute stands for the elements of a list."""
        return attribute.sql in self._lists

    def is_same(self, one: Expression, other: Expression) -> bool:
        theirs = self._source.tables.origins(other.sql)
        return one.bare_sql == other.bare_sql or any(
            origin in theirs for origin in self._source.tables.origins(one.sql)
        )

    def declared(self, attribute: Expression, *, is_asked: bool) -> list[Ladder]:
        """Those that fit best. One from another table fits only if the statement asks for a level."""
        fits = [(fit, h) for fit, h in self._fits(attribute) if is_asked or fit < _OTHER_TABLE]
        return [self._ladder(h, attribute) for fit, h in fits if fit == fits[0][0]]

    def candidates(self, attribute: Expression) -> Iterator[Ladder]:
        """Every ladder that could be meant, the likeliest first."""
        yield from (self._ladder(hierarchy, attribute) for _, hierarchy in self._fits(attribute))
        if automatic := self.automatic(attribute):
            yield automatic

    def only(self, attribute: Expression, *, is_asked: bool) -> Ladder | None:
        ladders = self.declared(attribute, is_asked=is_asked)
        ladders = [ladder for ladder in ladders if ladder.names[1:]] or ladders[:1]
        if len(ladders) > 1:
            names = " and ".join(str(ladder.name) for ladder in ladders)
            hint = f"Choose one with USE HIERARCHY {ladders[0].name} FOR {attribute.name}."
            raise Error(f"{attribute.name} is in the hierarchies {names}.", attribute.span, hint)
        return ladders[0] if ladders else self.automatic(attribute)

    def automatic(self, attribute: Expression) -> Ladder | None:
        element = self._element(attribute)
        if (None, attribute.sql) not in self._ladders:
            if element.is_temporal:
                self._ladders[None, attribute.sql] = TimeLadder(element, self._source)
            elif attribute.is_numeric:
                self._ladders[None, attribute.sql] = NumberLadder(attribute, self._source)
        return self._ladders.get((None, attribute.sql))

    def _element(self, attribute: Expression) -> Expression:
        if attribute.element_type:
            self._lists.add(attribute.sql)
        return element_of(attribute)

    def _fits(self, attribute: Expression) -> list[tuple[int, Hierarchy]]:
        fits = [(_USED, h) for h, used in self._used if self.is_same(used, attribute)]
        if fits or not self.defined:
            return fits
        origins = self._source.tables.origins(attribute.sql)
        for hierarchy in self.defined:
            own = [fit for origin in origins if (fit := self._fit(hierarchy, origin))]
            is_used = any(hierarchy == used for used, _ in self._used)
            fits += (
                [(_USED if is_used and min(own) == _OWN_TABLE else min(own), hierarchy)]
                if own
                else []
            )
        return sorted(fits, key=lambda fit: fit[0])

    def _fit(self, hierarchy: Hierarchy, origin: Origin) -> int | None:
        scope, column = origin
        levels = [level for level in hierarchy.levels if level["column"] == column]
        is_own = not scope.names.isdisjoint(hierarchy.table_names) or not hierarchy.tables
        named = [
            hierarchy.attribute or "",
            *((path_of(e) or [""])[-1] for e in hierarchy.edges[:1]),
        ]
        if levels:
            is_own = any(holds(scope, level) for level in levels)
        elif column not in map(str.lower, named):
            return _OTHER_TABLE if hierarchy.rules and is_own and not hierarchy.attribute else None
        if is_own:
            return _OWN_TABLE
        is_known = scope.table is not None and self._source.context.engine.is_table(scope.table)
        return (
            _OTHER_TABLE
            if is_known and (levels or not hierarchy.edges or not hierarchy.attribute)
            else _UNKNOWN_TABLE
        )

    def _ladder(self, hierarchy: Hierarchy, attribute: Expression) -> Ladder:
        if (hierarchy.name, attribute.sql) not in self._ladders:
            self._ladders[hierarchy.name, attribute.sql] = self._bind(hierarchy, attribute)
        return self._ladders[hierarchy.name, attribute.sql]

    def _bind(self, hierarchy: Hierarchy, attribute: Expression) -> Ladder:
        source, element = self._source, self._element(attribute)
        origins = source.tables.origins(attribute.sql)
        origin = min(origins, key=lambda o: self._fit(hierarchy, o) or _OTHER_TABLE, default=None)
        if not hierarchy.levels:
            return ConceptLadder(hierarchy, element, source, origin)
        places = [
            (not holds(origin.scope, level), level["name"].lower() != origin.column, index)
            for index, level in enumerate(hierarchy.levels)
            if origin and origin.column in (level["column"], level["name"].lower())
        ]
        return ColumnLadder(hierarchy, element, source, origin, min(places, default=(0,))[-1])

    def at(self, attribute: Span, level: Span, *, across: bool) -> Expression:
        """What `attribute AT level` means."""
        name = unquote(level.text) if level.text[0] == '"' else "".join(level.text.split())
        base = self._source.expression(tree.Selection(attribute))
        if base.step:
            base = base.step.ladder.attribute
        role = self._source.star and self._source.star.role_of(base)
        # A dimension stands for its key, and also for the hierarchies among its attributes.
        others = role.attributes[1:] if role and base.bare_sql == role.link.sql else []
        if name.upper() == ALL_LEVELS.replace(" ", "") and level.text[0] != '"':
            if not across:
                raise Error("Only itemsets and rules mix levels.", level, "Name one level.")
            base = next((a for a in (base, *others) if self.declared(a, is_asked=True)), base)
            return replace(base, step=Step(self.required(base), None))
        known: list[str] = []
        for ladder in self.candidates(base):
            is_own = name.lower() == base.name.lower() and not ladder.name
            if (index := ladder.find(name)) is not None and not (is_own and role):
                return self.expression(Step(ladder, index))
            others += ladder.finer()
            known += ladder.names
        for other in [*others, *(role.attributes if role else []), base]:
            if other.own_name.lower() == name.lower():
                return other
        if not known and not role:
            self.required(base)
        known += [attribute.name for attribute in role.attributes] if role else []
        raise unknown(f"level of {base.name}", name, dict.fromkeys(known), level)

    def required(self, attribute: Expression) -> Ladder:
        if ladder := self.only(attribute, is_asked=True):
            return ladder
        names = [hierarchy.name for hierarchy in self.defined] or ["name"]
        hint = f"Define one, or write USE HIERARCHY {names[0]} FOR {attribute.name} first."
        raise Error(f"{attribute.name} has no hierarchy.", attribute.span, hint)

    def expression(self, step: Step) -> Expression:
        ladder, index = step
        assert index is not None
        attribute = ladder.attribute
        name = attribute.name if ladder.has_numbered_levels or not index else ladder.title(index)
        if self.is_list(attribute):
            sql = f"flatten({for_elements(ladder.items(index, across=False), attribute)})"
        else:
            sql = ladder.level(index).sql
        bound = attribute if sql == attribute.sql else self._source.bind(sql, attribute.span)
        return replace(bound, name=name, text=step.text(), step=step)

    def by_name(self, name: str, span: Span) -> Expression | None:
        """The one level, or hierarchy, that a name which is no column can mean."""
        found = {step.text(): step for step in self._steps_named(name.lower())}
        if len(found) > 1:
            hint = f"Write {' or '.join(list(found)[:3])}.".replace('"', "")
            raise Error(f"{name} is a level of several attributes.", span, hint)
        return replace(self.expression(found.popitem()[1]), name=name) if found else None

    def _steps_named(self, name: str) -> list[Step]:
        if self._source.context.is_defining:
            return []
        related = [h for h in self.defined if name in words_of(h.statement) or name[:5] == "level"]
        columns = [used for _, used in self._used]
        if related or name in UNITS:
            scopes = self._source.tables.scopes
            columns += [c for scope in scopes for n, c in scope.columns.items() if "." not in n]
        steps: dict[tuple[int, str | None, str], Step] = {}
        for column in columns:
            for fit, hierarchy in self._fits(column):
                if hierarchy in related:
                    ladder = self._ladder(hierarchy, column)
                    index = ladder.find(name)
                    if index is None and name == hierarchy.name.lower():
                        index = min(int(ladder.has_numbered_levels), len(ladder.names) - 1)
                    if index is not None:
                        role = self._source.star and self._source.star.role_of(column)
                        steps.setdefault(
                            (fit, hierarchy.name, role.name if role else ""), Step(ladder, index)
                        )
        if steps:
            return [
                step
                for (fit, *_), step in steps.items()
                if fit == min(steps, key=lambda s: s[0])[0]
            ]
        times = (self.automatic(column) for column in columns if column.is_temporal)
        return [Step(t, index) for t in times if t and (index := t.find(name)) is not None]

    def restore(self, saved: dict[str, Any], attribute: Expression) -> Expression:
        ladder: Ladder | None
        if "bounds" in saved and attribute.is_numeric:
            ladder = self._ladders.setdefault(
                (None, attribute.sql), NumberLadder(attribute, self._source, saved["bounds"])
            )
        elif saved["hierarchy"]:
            name = tree.Name(saved["hierarchy"], attribute.span)
            ladder = self._ladder(self._source.context.definitions.get(Hierarchy, name), attribute)
        else:
            ladder = self.automatic(attribute)
        index = ladder.find(saved["level"]) if ladder and saved["level"] else 0
        if ladder is None or index is None:
            message = f"The result was mined with {attribute.name} at the level {saved['level']}"
            raise Error(f"{message}, which it does not have here.", attribute.span)
        return replace(self.expression(Step(ladder, index)), name=saved["name"])

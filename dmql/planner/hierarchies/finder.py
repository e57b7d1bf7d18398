"""Decides which hierarchy an attribute has."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from dmql.catalog.definitions import Hierarchy
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.columns import ColumnLadder
from dmql.planner.hierarchies.concepts import ConceptLadder
from dmql.planner.hierarchies.fit import Fit, fit_of, start_of
from dmql.planner.hierarchies.ladder import Ladder
from dmql.planner.hierarchies.numbers import NumberLadder
from dmql.planner.hierarchies.times import TimeLadder

if TYPE_CHECKING:
    from dmql.planner.source import Source


class Hierarchies:
    """The ladders of one source's attributes, each bound once."""

    def __init__(self, source: "Source") -> None:
        self._source = source
        self.used: list[tuple[Hierarchy, Expression]] = []
        self._ladders: dict[tuple[str | None, str], Ladder] = {}

    @property
    def defined(self) -> list[Hierarchy]:
        context = self._source.context
        return [] if context.is_defining else context.definitions.all(Hierarchy)

    def use(self, bindings: Iterable[tree.HierarchyBinding]) -> None:
        for binding in bindings:
            hierarchy = self._source.context.definitions.get(Hierarchy, binding.hierarchy)
            attribute = self._source.expression(tree.Selection(binding.attribute))
            self.used = [(h, used) for h, used in self.used if not self.is_same(used, attribute)]
            self.used.append((hierarchy, attribute))

    def is_used_for(self, attribute: Expression) -> bool:
        return any(self.is_same(used, attribute) for _, used in self.used)

    def is_same(self, one: Expression, other: Expression) -> bool:
        """Whether two expressions are one column, with or without its table's name."""
        if one.bare_sql == other.bare_sql:
            return True
        origins = self._source.tables.origins
        return any(origin in origins(other.sql) for origin in origins(one.sql))

    def fits(self, attribute: Expression) -> list[tuple[Fit, Hierarchy]]:
        """The best first."""
        fits = [(Fit.USED, h) for h, used in self.used if self.is_same(used, attribute)]
        if fits or not self.defined:
            return fits
        origins, engine = self._source.tables.origins(attribute.sql), self._source.context.engine
        for hierarchy in self.defined:
            fit = min((fit_of(hierarchy, origin, engine) for origin in origins), default=Fit.NONE)
            # Choosing it for one of its levels chooses it for the others.
            if fit == Fit.OWN_TABLE and any(hierarchy == used for used, _ in self.used):
                fit = Fit.USED
            if fit != Fit.NONE:
                fits.append((fit, hierarchy))
        return sorted(fits, key=lambda pair: pair[0])

    def declared(self, attribute: Expression, *, is_asked: bool) -> list[Ladder]:
        """Those that fit best. `is_asked` says that the statement names a level or a concept."""
        fits = [
            (fit, self.ladder(hierarchy, attribute))
            for fit, hierarchy in self.fits(attribute)
            if is_asked or fit < Fit.ANY_COLUMN
        ]
        # A column's name alone is too little to go by.
        fits = [
            (f, own) for f, own in fits if is_asked or f < Fit.UNKNOWN_TABLE or own.knows_a_value()
        ]
        return [ladder for fit, ladder in fits if fit == fits[0][0]]

    def candidates(self, attribute: Expression) -> Iterator[Ladder]:
        """Every ladder that could be meant, the likeliest first."""
        yield from (self.ladder(hierarchy, attribute) for _, hierarchy in self.fits(attribute))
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

    def required(self, attribute: Expression) -> Ladder:
        if ladder := self.only(attribute, is_asked=True):
            return ladder
        hint = "Define one, choose one with USE HIERARCHY, or cast it to a date or a number."
        raise Error(f"{attribute.name} has no hierarchy.", attribute.span, hint)

    def automatic(
        self, attribute: Expression, bounds: list[list[str]] | None = None
    ) -> Ladder | None:
        """`bounds` are those that a number's ladder has saved."""
        key = (None, attribute.sql)
        if key not in self._ladders and attribute.element.is_temporal:
            self._ladders[key] = TimeLadder(attribute, self._source)
        elif key not in self._ladders and attribute.is_numeric:
            self._ladders[key] = NumberLadder(attribute, self._source, bounds)
        return self._ladders.get(key)

    def ladder(self, hierarchy: Hierarchy, attribute: Expression) -> Ladder:
        source, key = self._source, (hierarchy.name, attribute.sql)
        if key not in self._ladders:
            origins, engine = source.tables.origins(attribute.sql), source.context.engine
            origin = min(origins, key=lambda own: fit_of(hierarchy, own, engine), default=None)
            self._ladders[key] = (
                ColumnLadder(hierarchy, attribute, source, origin, start_of(hierarchy, origin))
                if hierarchy.levels
                else ConceptLadder(hierarchy, attribute, source, origin)
            )
        return self._ladders[key]

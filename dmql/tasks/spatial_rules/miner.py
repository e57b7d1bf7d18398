"""Hands the rule miner baskets that also hold spatial items."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.language import tree
from dmql.planner.attributes import Attribute, choose_attributes, view_of_attributes
from dmql.planner.baskets import BasketData, Reader, holding, readers_of
from dmql.planner.event_rows import saved_attributes
from dmql.planner.expression import Expression
from dmql.planner.options import Settings
from dmql.planner.task import Request
from dmql.sql import literal
from dmql.tasks.associations.miner import RuleMiner
from dmql.tasks.associations.standards import SIDES
from dmql.tasks.shared.patterns.search import Constraints
from dmql.tasks.shared.patterns.support import as_count
from dmql.tasks.shared.spatial.scene import Scene
from dmql.tasks.spatial_rules.items import ItemReader

_LEAST_CHOSEN_SUPPORT = Fraction(1, 100)


class _Baskets(BasketData):
    """The last attributes are the predicates."""

    unit = "rows"

    def __init__(
        self, scene: Scene, attributes: list[Attribute], inputs: dict[str, str], items: ItemReader
    ) -> None:
        self._items, self.own_count = items, len(attributes) - items.attribute_count
        super().__init__(scene.source, attributes, inputs)

    def _readers(self, attributes: list[Attribute]) -> list[Reader]:
        return [*readers_of(attributes[: self.own_count]), self._items]

    def saved(self) -> dict[str, Any]:
        saved = super().saved()
        return saved | {"attributes": saved["attributes"][: self.own_count]}


class SpatialRuleMiner(RuleMiner):
    data: _Baskets

    def read(self, listed: list[Expression], measures: list[str]) -> BasketData:
        source, scene = self.request.source, Scene(self.request, has_kinds=True)
        self._items = ItemReader(scene, self._least_count)
        own = [expression for expression in listed if not scene.location.has(expression)]
        predicates = [
            Expression(literal(name), name, "VARCHAR[]", source.span, name)
            for name in self._items.predicates
        ]
        # Beside the predicates, even a lone number is a quantity to be cut into ranges.
        chosen = choose_attributes(own + predicates, source, self.settings)
        attributes = [a for a in chosen if a.expression not in predicates]
        attributes += [Attribute(predicate, is_labelled=True) for predicate in predicates]
        data = _Baskets(scene, attributes, self._aggregates.inputs, self._items)
        shown = own or list(scene.location.columns)
        data.view = view_of_attributes(shown, attributes, measures, list(self.labels))
        self.settings = self._with_levels_spelled_out(scene)
        return data

    def least_chosen_count(self, baskets: int) -> int:
        """Kinds are few, so the usual thousand rules would be led by coincidences."""
        return max(super().least_chosen_count(baskets), as_count(_LEAST_CHOSEN_SUPPORT, baskets))

    def _least_count(self, rows: int) -> int:
        """One that holds for every item in every partition."""
        settings = self.settings
        if settings.targeted("support") or settings.targeted("count"):
            return 1
        support = Fraction(0 if self.request.source.partitions else settings["support"] or 0)
        return max(as_count(support, rows), settings["count"] or 1)

    def _with_levels_spelled_out(self, scene: Scene) -> Settings:
        """After FOR, a level of `kind` stands for its kinds."""
        levels: dict[str, set[int]] = {}
        for layer in scene.layers:
            for level, kinds in zip(layer.levels, scene.kinds.members, strict=False):
                levels.setdefault(level.name.lower(), set()).update(kinds[kinds >= 0].tolist())

        def spelled(targets: tree.Values) -> tree.Values:
            elements = list(targets.elements)
            for own in targets.elements:
                if (
                    isinstance(own, tree.Scalar)
                    and own.kind == "word"
                    and own.text.lower() in levels
                ):
                    elements.remove(own)
                    kinds = (scene.kinds.names[kind] for kind in sorted(levels[own.text.lower()]))
                    elements += [tree.Scalar("text", name, own.span) for name in kinds]
            return replace(targets, elements=tuple(elements))

        return self.settings.retargeted(("support", "count"), spelled)

    def constrain(self) -> Constraints:
        constraints, vocabulary = super().constrain(), self.data.vocabulary
        is_spatial = np.arange(len(vocabulary)) >= vocabulary.starts[self.data.own_count]
        if not (constraints.allowed & ~is_spatial).any():
            return constraints
        return replace(constraints, required=(*constraints.required, is_spatial))

    def thresholds(self) -> dict[str, Any]:
        radius = self._items.radius
        return super().thresholds() | ({} if radius is None else {"radius": radius})


def rows_holding(request: Request, details: dict[str, Any], row: pa.Table) -> str:
    """The condition that a row has all of a rule's items."""
    source, scene = request.source, Scene(request, has_kinds=True)
    wanted = {item for side in SIDES if side in row.column_names for item in row[side][0].as_py()}
    reader = ItemReader(scene)
    columns = source.context.read(source.select(reader.columns)).columns
    sections = list(reader.sections(columns))
    rows = scene.rows
    for predicate, section in zip(reader.predicates, sections, strict=True):
        for code, name in enumerate(scene.kinds.names):
            if (item := f"{predicate}={name}") in wanted:
                assert section.rows is not None
                rows = np.intersect1d(rows, section.rows[section.codes == code])
                wanted.remove(item)
    tests = [scene.condition(np.searchsorted(scene.rows, rows))]
    if wanted:
        attributes = saved_attributes(source, details)
        tests.append(
            holding(source, attributes, literal(sorted(wanted))) if attributes else "false"
        )
    return " AND ".join(tests)

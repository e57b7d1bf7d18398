"""What is said of each region: its generalized attributes, and its measures."""

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner.arrays import Array, table_of, to_arrow
from dmql.planner.attributes import without_keys
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.measures import bind_aggregate, detach, is_aggregate, is_count
from dmql.planner.summaries.calls import Calls
from dmql.planner.summaries.cuboids import Cuboids
from dmql.tasks.shared.induction.climbing import Climb
from dmql.tasks.shared.spatial.results import attributes_of
from dmql.tasks.shared.spatial.scene import Scene


class Description:
    """Where a region's rows differ, a number is their mean, and all else their commonest value.

    Rows count by their areas, if all have one.
    """

    def __init__(self, scene: Scene, *, is_alike: bool) -> None:
        """If each region `is_alike` throughout, nothing needs averaging."""
        self._scene, source, clauses = scene, scene.source, scene.request.clauses
        related = [own for own in clauses.attributes if not is_count(own, source)]
        measured = [s for s in related if is_aggregate(s.expression, source, columns_first=True)]
        related = [own for own in related if own not in measured]
        measured += [own for own in clauses.analyze if not is_count(own, source)]
        for span in (s.expression for s in measured if not is_aggregate(s.expression, source)):
            hint = f"Write an aggregate such as sum({span.text}), or move it to RELATED TO."
            raise Error(f"{span.text} is not a measure.", span, hint)
        self._aggregates = detach([bind_aggregate(own, source) for own in measured])
        self.measured = [own.text for own in measured]
        self.measure_names = [own.name for own in self._aggregates.measures]

        listed = attributes_of(scene, related) if related or not measured else []
        numbers = [] if is_alike else without_keys(list(filter(_is_quantity, listed)), source)
        climb = self._climbed([own for own in listed if own not in numbers])
        climbers = {climber.expression: climber for climber in climb.climbers}
        self.shown: list[Expression] = []
        self.names: list[str] = []
        self.terms: list[str] = []
        self._means: list[Level | None] = []
        for own in listed:
            if own in numbers:
                self._add(own, own.alias or own.base.name, f"CAST({own.base.sql} AS DOUBLE)")
                self._means.append(own.step.ladder.level(own.level) if own.step else Level((own,)))
            elif climber := climbers.get(own):
                [label] = source.types([climber.level.sql], own.span)
                self._add(climber.shown(), climber.name, encodable(climber.level.sql, label.type))
                self._means.append(None)
        self.attribute_count = len(self.terms)
        self.terms += self._aggregates.inputs.values()

    def _add(self, shown: Expression, name: str, term: str) -> None:
        self.shown.append(shown)
        self.names.append(name)
        self.terms.append(term)

    def _climbed(self, attributes: list[Expression]) -> Climb:
        source = self._scene.source
        climb = Climb(attributes, source, self._scene.request.settings)
        if attributes:
            cuboids = Cuboids(source, Calls(source))
            cuboids.scan(climb.first_look())
            climb.fit(cuboids)
        source.context.notices.extend(climb.notices())
        return climb

    def of(
        self, regions: Array, values: list[pa.ChunkedArray]
    ) -> tuple[list[pa.ChunkedArray], list[pa.ChunkedArray]]:
        """The attributes and the measures by region, from each object's region and `terms`."""
        context, areas = self._scene.source.context, self._scene.objects.areas
        names = [*(f"value_{n}" for n in range(self.attribute_count)), *self._aggregates.inputs]
        weights = areas if areas.all() else np.ones(len(areas))
        columns = {"region": to_arrow(regions), "weight": to_arrow(weights)}
        table = context.engine.expose(table_of(columns | dict(zip(names, values, strict=True))))
        rows, by_region = f"FROM {table} WHERE region >= 0", "GROUP BY region ORDER BY region ASC"
        attributes = []
        for value, level in zip(names, self._means, strict=False):
            if level:
                known = f"FILTER (isfinite({value}))"
                mean = f"sum({value} * weight) {known} / sum(weight) {known}"
                means = f"SELECT region, {mean} AS _dmql_mean {rows} GROUP BY region"
                label = level.label_of(level.key_of("_dmql_mean"))
                query = f"SELECT {label} FROM ({means}) ORDER BY region ASC"
            else:
                shares = f"SELECT region, {value}, sum(weight) AS weight {rows} GROUP BY ALL"
                order = f"{value} IS NULL ASC, weight::FLOAT DESC, {value} ASC"
                query = f"SELECT first({value} ORDER BY {order}) FROM ({shares}) {by_region}"
            attributes.append(context.engine.query(query).column(0))
        measures = ", ".join(["region", *(own.sql for own in self._aggregates.measures)])
        return attributes, context.engine.query(f"SELECT {measures} {rows} {by_region}").columns[1:]


def _is_quantity(attribute: Expression) -> bool:
    """A number, perhaps at a level that its mean can be put in."""
    if attribute.step is None:
        return attribute.is_numeric
    inputs = attribute.step.ladder.level(attribute.level).inputs
    return attribute.base.is_numeric and inputs == (attribute.base,)

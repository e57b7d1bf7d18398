"""How the spatial statements show rows, and hand their tables over."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes
from dmql.planner.classes import is_star, statement_of
from dmql.planner.expression import Expression
from dmql.planner.options import Settings
from dmql.planner.source import Source
from dmql.planner.spatial.location import is_geographic
from dmql.planner.summaries.summary import Summary, saved_column
from dmql.planner.task import Outcome, Request, Task, view_of
from dmql.tasks.shared.spatial.scene import Scene


def as_shown(column: Expression) -> Expression:
    """A GEOMETRY becomes text, which keeps its meaning on the way through any result."""
    if not column.type.startswith("GEOMETRY") or column.element_type:
        return column
    system = "'SRID=4326;' || " * is_geographic(column.type)
    return replace(column, sql=f"({system}st_astext({column.sql}))", type="VARCHAR")


def attributes_of(
    scene: Scene, selections: Sequence[tree.Selection] | None = None
) -> list[Expression]:
    """What RELATED TO names. A star, or no clause at all, leaves the location out."""
    selections = scene.request.clauses.attributes if selections is None else selections
    written = {own.expression for own in selections if not is_star(own)}
    listed = listed_attributes(selections, scene.source)
    return [own for own in listed if own.span in written or not scene.location.has(own)]


def details_of(
    scene: Scene, shown: list[Expression], names: list[str], labels: list[str]
) -> dict[str, Any]:
    """`shown` have those names in the result. By them DRILL THROUGH finds a row's object."""
    measures = [own.text for own in scene.request.clauses.analyze]
    return {
        "columns": [saved_column(n, as_shown(own)) for n, own in zip(names, shown, strict=True)],
        "view": view_of("RELATED TO", shown or scene.location.columns, measures, labels),
    }


def again(task: Task, source: Source, details: dict[str, Any]) -> Request:
    """The request that gave a saved result, without the thresholds on its own measures."""
    statement, declared = statement_of(details), [option.name for option in task.options]
    given = (s for s in statement.clauses.options if not s.name or s.name.text.lower() in declared)
    return Request(statement, source, Settings(task.options, given, task.main_threshold))


class Found(Summary):
    """A whole result, whose partitions need no more work."""

    @staticmethod
    def of(
        scene: Scene,
        objects: Array,
        columns: dict[str, Any],
        details: dict[str, Any],
        why_empty: str,
        thresholds: dict[str, Any] | None = None,
    ) -> "Found":
        """Each row is in the partition of one of the `objects`."""
        leading = [own.take(arrays.to_arrow(objects)) for own in scene.partitions]
        names = [own.name for own in scene.source.partitions] + list(columns)
        table = pa.Table.from_arrays([*leading, *columns.values()], names)
        if not len(scene.objects):
            why_empty = "There are no rows with a position."
        elif not len(scene.features):
            why_empty = "There are no features with a position."
        return Found(table, scene.source, len(scene.objects), details, thresholds or {}, why_empty)

    def mine(self, part: pa.Table) -> Outcome:
        return Outcome(part, self.thresholds, why_empty=self.why_empty)

"""Some columns of a source, as an Arrow table for each partition."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

import pyarrow as pa

from dmql.planner.arrays import python_values
from dmql.planner.partitions import Partitioning
from dmql.planner.scan import Scan
from dmql.planner.source import Source

Model = TypeVar("Model")


class PartedRows:
    """Each part has the keys, and then the selected columns. Rows that lack a key are left out."""

    def __init__(
        self, source: Source, selected: list[str], details: dict[str, Any], unit: str = "rows"
    ) -> None:
        """`details` are what the result is saved with."""
        table = Scan(source, selected, [], "plain", 1).read(
            may_stream=False, coded="distinct values"
        )
        assert isinstance(table, pa.Table)
        split = len(source.partitions)
        self.unit, self.size, self._source, self._details = unit, len(table), source, details
        self.rows = table.select(range(split, table.num_columns))
        self._partitioning = Partitioning(table.columns[:split])
        self.partitions = self._partitioning.values

    def parts(self) -> Iterator[pa.Table]:
        return self._partitioning.split_table(self.rows)

    def save_partitions(self) -> None:
        """For a task with a model of each, which `parts_with` then finds."""
        self._details["parts"] = self._labels()

    def parts_with(
        self, models: list[Model], details: dict[str, Any]
    ) -> Iterator[tuple[pa.Table, Model | None]]:
        """Each part with the stored model of its partition, if there is one."""
        known = dict(zip(details["parts"], models, strict=True))
        for part, label in zip(self.parts(), self._labels(), strict=True):
            if label not in known and len(part):
                names = ", ".join(partition.name for partition in self._source.partitions)
                notice = f"There is no model for the {names} of some rows."
                notices = self._source.context.notices
                notices += [notice] * (notice not in notices)
            yield part, known.get(label)

    def _labels(self) -> list[str]:
        values = zip(*map(python_values, self.partitions), strict=True)
        return [json.dumps(own, default=str) for own in values] or [""]

    def saved(self) -> dict[str, Any]:
        return self._details

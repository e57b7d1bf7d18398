"""Some columns of a source, as an Arrow table for each partition."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.encoding import encode_rows, group_rows, sort_codes
from dmql.planner.scan import Scan
from dmql.planner.source import Source


class PartedRows:
    """Each part has the keys, and then the selected columns. Rows that lack a key are left out."""

    def __init__(
        self, source: Source, selected: list[str], details: dict[str, Any], unit: str = "rows"
    ) -> None:
        """`details` are what the result is saved with."""
        table = Scan(source, selected, [], "plain", 1).read(may_stream=False)
        assert isinstance(table, pa.Table)
        split = len(source.partitions)
        self.unit, self.size, self._details = unit, len(table), details
        self.rows = table.select(range(split, table.num_columns))
        self.partitions: list[pa.Array] = []
        if split:
            self._numbers, values = encode_rows(table.columns[:split])
            self.partitions = sort_codes(self._numbers, values)

    def parts(self) -> Iterator[pa.Table]:
        """There is just one, perhaps empty, when there are no partitions."""
        if not (self.partitions and self.size):
            yield self.rows
            return
        whole = self.rows.combine_chunks()  # Each take would otherwise join the chunks anew.
        for rows in group_rows(self._numbers, len(self.partitions[0])):
            yield whole.take(arrays.to_arrow(rows))

    def saved(self) -> dict[str, Any]:
        return self._details

"""A few of the rows that a model was mined from, for a chart to show."""

from typing import Any, NamedTuple

import pyarrow as pa

from dmql.planner.features.rows import Rows
from dmql.planner.task import Request
from dmql.tasks.shared.models.applying import Application
from dmql.tasks.shared.models.learned import Learned

SAMPLE_ROWS = 2500


class Sample(NamedTuple):
    rows: Rows
    total: int

    def table(self, columns: list[tuple[str, pa.Array]]) -> pa.Table:
        """Columns of the sample, which say how many rows they stand for."""
        names, values = [name for name, _ in columns], [own for _, own in columns]
        return pa.Table.from_arrays(values, names, metadata={"dmql.rows": str(self.total)})


def sampled(query: str, size: int) -> str:
    """Sorted, the same rows are drawn whichever thread read them."""
    ordered = f"FROM (\n{query}\n) AS _dmql_rows ORDER BY hash(_dmql_rows) ASC"
    return f"FROM ({ordered}) USING SAMPLE reservoir({size} ROWS) REPEATABLE (0)"


def sample_of(request: Request, learned: Learned[Any]) -> Sample:
    application = Application(request, learned, renames=False)
    query = application.reader.select(map(application.reader.value_sql, application.bound))
    inputs = request.context.read(sampled(query, SAMPLE_ROWS))
    total = len(inputs)
    if total == SAMPLE_ROWS:
        total = request.context.read(f"SELECT count(*) FROM (\n{query}\n)")[0][0].as_py()
    return Sample(application.parts(inputs)[0], total)

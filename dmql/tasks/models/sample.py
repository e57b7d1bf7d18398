"""A few of the rows that a model was mined from, for a chart to show."""

from typing import Any

from dmql.planner.features.rows import Rows
from dmql.planner.task import Request
from dmql.tasks.models.applying import Application
from dmql.tasks.models.learned import Learned

SAMPLE_ROWS = 2500


def sampled_rows(request: Request, learned: Learned[Any]) -> Rows:
    application = Application(request, learned, renames=False)
    query = application.reader.select(map(application.reader.value_sql, application.bound))
    # Sorted, the same rows are drawn whichever thread read them.
    ordered = f"FROM (\n{query}\n) AS _dmql_rows ORDER BY hash(_dmql_rows) ASC"
    sample = f"FROM ({ordered}) USING SAMPLE reservoir({SAMPLE_ROWS} ROWS) REPEATABLE (0)"
    return application.parts(request.context.read(sample))[0]

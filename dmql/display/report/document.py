"""A script as one page, written as the script runs, so that each chart sees its own data."""

import re
from html import escape

from dmql.display.charts.choice import chart_of
from dmql.display.charts.picture import Fit, NoPictureError
from dmql.display.escape import printable
from dmql.display.report import page
from dmql.display.report.prose import lines_between, prose, title_in
from dmql.display.report.tables import note, rows_of
from dmql.errors import Span
from dmql.passwords import publishable
from dmql.result import Result

_MOST_ROWS = 1000
_REST_OF_LINE = re.compile(r"[ \t;]*(--[^\n]*)?")


class Report:
    def __init__(self) -> None:
        self._last: Span | None = None

    def section(self, result: Result) -> str:
        """The next statement, with the comments before it and all that it gave."""
        statement, last = result.statement, self._last
        assert statement
        if last and last.script is statement.script and last.end <= statement.start:
            lines = _comments(last, statement.start)
        else:
            lines = _comments(last) + lines_between(statement.script[: statement.start])
        self._last = statement
        text = escape(printable(publishable(statement.text.replace("\r\n", "\n"))))
        return "".join(
            [
                "" if last else page.head(title_in(lines) or "dmql report"),
                prose(lines),
                f'<section>\n<pre class="statement">{text}</pre>\n',
                _figure(result) + rows_of(result, _MOST_ROWS, is_sortable=True)
                if result.has_rows
                else "",
                *(note(f"Note: {notice}") for notice in result.notices),
                "</section>\n",
            ]
        )

    def ending(self) -> str:
        return prose(_comments(self._last)) + page.FOOT if self._last else ""


def _comments(after: Span | None, end: int | None = None) -> list[str]:
    """One on the statement's own last line is a remark on the code, and not prose."""
    if after is None:
        return []
    rest = _REST_OF_LINE.match(after.script, after.end)
    assert rest
    return [*lines_between(after.script[rest.end() : end]), ""]


def _figure(result: Result) -> str:
    """Unasked, a result gets only a picture that comes naturally."""
    is_asked = result.display == "chart"
    if not len(result.table) or not (is_asked or result.display in (None, "tree")):
        return ""
    try:
        chart = chart_of(result, least=Fit.POSSIBLE if is_asked else Fit.GENERAL)
    except NoPictureError:
        if is_asked:
            raise
        return ""
    return f"<figure>{chart.svg()}</figure>\n"

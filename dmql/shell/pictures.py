"""The command line's reports and chart files. This is imported only when one is asked for."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from dmql import Result
from dmql.display.charts.chart import Chart
from dmql.display.charts.choice import chart_of
from dmql.display.report.document import Report
from dmql.shell.output import Printer, tell


@dataclass
class ReportPrinter(Printer):
    _report: Report = field(default_factory=Report)

    def show(self, result: Result) -> None:
        """Statements that give no rows are shown too, and notices go on the page."""
        self.stream.write(self._report.section(result))
        self.results += result.has_rows

    def finish(self) -> None:
        self.stream.write(self._report.ending())


@dataclass
class ChartPrinter(Printer):
    """Draws the last result that says DISPLAY AS chart, or failing that the last of all."""

    _last: Result | None = None
    _asked: Chart | None = None

    def _write(self, result: Result) -> None:
        self.results += 1
        self._last = result
        if result.display == "chart":
            self._asked = chart_of(result)

    def finish(self) -> None:
        if self._last is None:
            return
        chart = self._asked or chart_of(self._last)
        self.stream.buffer.write(chart.encoded(self.form))
        if self.results > 1:
            tell(f"Note: Of {self.results} results, only this was drawn: {chart.title}.")


def save_beside(result: Result) -> str:
    """Saves a result's chart in a new file: in this folder, if that can be written to."""
    svg = chart_of(result).encoded("svg")
    try:
        return str(_new_file(Path(), svg))
    except OSError:
        return str(_new_file(Path(mkdtemp(prefix="dmql-")), svg))


def _new_file(folder: Path, contents: bytes) -> Path:
    for number in count(1):
        path = folder / f"chart-{number}.svg"
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(contents)
            break
    return path.resolve()

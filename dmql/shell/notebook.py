"""`%%dmql` and `%dmql`, for IPython and Jupyter."""

import argparse
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import pyarrow as pa
from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from IPython.display import display

from dmql import Connection, Error, Result, connect
from dmql.display.escape import printable
from dmql.display.report.tables import rows_of
from dmql.display.terminal import Screen, screen_lines
from dmql.language.quoting import mask
from dmql.shell.frames import Frames

_SHOWN_ROWS = 20
_SCREEN = Screen(width=110, height=_SHOWN_ROWS + 7)
_PARAMETER = re.compile(r"\$(?<![\w$]\$)([^\W\d]\w*)")
# MathJax would read the text between two dollar signs as a formula.
_TABLE = """<div class="dmql tex2jax_ignore mathjax_ignore"><style>
.dmql table {{ margin-left: 0; }}
.dmql td, .dmql th {{ text-align: left !important; }}
.dmql .number {{ text-align: right !important; }}
.dmql .null, .dmql .note {{ opacity: 0.6; }}
</style>{}</div>"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")


_PARSER = _Parser(prog="%%dmql", add_help=False)
_PARSER.add_argument("name", nargs="?")
_PARSER.add_argument("--pandas", action="store_true")
_PARSER.add_argument("--polars", action="store_true")
_PARSER.add_argument("--on", metavar="variable")
_display: Callable[..., object] = display


def register(shell: Any) -> None:
    magics = _Magics(shell)
    shell.register_magic_function(magics.run_cell, "cell", "dmql")
    shell.register_magic_function(magics.run_line, "line", "dmql")


class _Magics:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._connection: Connection | None = None
        self._target: object = None
        """What `--on` last named."""

    @no_var_expand
    def run_cell(self, line: str, cell: str) -> None:
        """%%dmql [name] [--pandas | --polars] [--on variable]

        Runs DMQL and SQL, which can read the notebook's frames by name, and `$variables`.
        `name` gets the last result, as an Arrow table or a frame. `--on` names a connection,
        path or URI to use from now on.
        """
        options = _PARSER.parse_args(line.split())
        if options.name is not None and not options.name.isidentifier():
            raise UsageError(f"{options.name} is no name for a variable.")
        if (options.pandas or options.polars) and not options.name:
            raise UsageError("Name a variable for the frame, as in %%dmql rules --pandas.")
        last = Result.nothing()
        with _reporting_errors():
            if options.on:
                self._use(options.on)
            for result in self._results(cell):
                if result.has_rows:
                    last = result
                    self._show(result)
        if options.name and not last.has_rows:
            raise UsageError(f"No statement gave a result to put in {options.name}.")
        if options.name:
            self._variables[options.name] = _converted(last.table, options.pandas, options.polars)

    @no_var_expand
    def run_line(self, line: str) -> pa.Table | Connection | None:
        """Gives a statement's result as an Arrow table. Alone, it gives the connection."""
        if not line.strip():
            return self._connected()
        with _reporting_errors():
            tables = [result.table for result in self._results(line) if result.has_rows]
        return tables[-1] if tables else None

    @property
    def _variables(self) -> dict[str, Any]:
        return self._shell.user_ns

    def _connected(self) -> Connection:
        if self._connection is None:
            self._adopt(connect(), None)
        assert self._connection
        return self._connection

    def _use(self, variable: str) -> None:
        if variable not in self._variables:
            hint = "Put the connection, path or URI in a variable, and name that after --on."
            raise Error(f"There is no variable named {variable}.", hint=hint)
        target = self._variables[variable]
        if self._connection is None or target != self._target:
            self._adopt(target if isinstance(target, Connection) else connect(target), target)

    def _adopt(self, connection: Connection, target: object) -> None:
        self._connection, self._target, self._frames = connection, target, Frames(connection)

    def _results(self, text: str) -> Iterator[Result]:
        connection, variables = self._connected(), self._variables
        _tell(self._frames.update(text, variables))
        names = _PARAMETER.findall(mask(text))
        if missing := [name for name in names if name not in variables]:
            raise Error(f"There is no variable named {missing[0]}, for ${missing[0]}.")
        for result in connection.results(text, {name: variables[name] for name in names}):
            yield result
            _tell(result.notices)

    def _show(self, result: Result) -> None:
        if result.display == "chart" and len(result.table):
            _display(self._connected().chart())
            return
        is_text = result.display == "text"
        lines = (
            result.table[0].to_pylist()
            if is_text
            else screen_lines(result.table, result.display, _SCREEN)
        )
        forms = {"text/plain": printable("\n".join(lines))}
        if result.display not in ("tree", "rules", "text"):  # Those are laid out as text.
            forms["text/html"] = _TABLE.format(rows_of(result, _SHOWN_ROWS, is_sortable=False))
        _display(forms, raw=True)


def _converted(table: pa.Table, to_pandas: bool, to_polars: bool) -> object:
    if to_polars:
        import polars

        return polars.from_arrow(table)
    return table.to_pandas() if to_pandas else table


def _tell(notices: list[str]) -> None:
    for notice in notices:
        print(printable(f"Note: {notice}"))


@contextmanager
def _reporting_errors() -> Iterator[None]:
    """IPython shows a UsageError with no traceback, and still stops the notebook at it."""
    try:
        yield
    except Error as error:
        raise UsageError(printable(str(error))) from None

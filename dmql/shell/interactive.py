"""The interactive shell: reads an entry, runs it, and shows what it gives."""

import re
import sys
import time
from contextlib import suppress

from dmql import Connection, Error, Result
from dmql.catalog.names import Names
from dmql.display import FORMATS
from dmql.display.looks import statement_of
from dmql.display.terminal import DIM
from dmql.errors import unknown
from dmql.shell import progress
from dmql.shell.background import Background
from dmql.shell.editor import Editor, PlainEditor
from dmql.shell.entries import command_in
from dmql.shell.greeting import greeting, table_lines
from dmql.shell.history import PrivateHistory, history_path
from dmql.shell.output import Printer, report, tell
from dmql.shell.pager import pager_command
from dmql.shell.screen import is_capable, screen_of
from dmql.shell.suggestions import suggestions

COMMANDS = {
    ".tables": "list the tables, with their columns",
    ".more": "page through all of the last result",
    ".format": f"show results as {', '.join(FORMATS)}",
    ".timer": "on or off: say how long each statement takes",
    ".pager": "on or off: page what is longer than the screen",
    ".help": "show these commands; HELP has the language",
    ".exit": "leave, as Ctrl-D does",
}
_OTHER_NAMES = {"quit": "exit", "q": "exit", "?": "help", "mode": "format", "timing": "timer"}
_KEYS = """\
A semicolon or an empty line runs a statement. Tab completes, Up and Ctrl-R
recall, Alt-Enter breaks a line, and Ctrl-C stops a statement or clears it."""
_NAMES_SOURCE = re.compile(r"\b(FROM|CUBE)\b", re.IGNORECASE)


def interact(con: Connection, printer: Printer) -> None:
    """Read and run statements until the user leaves."""
    _Shell(con, printer).run()


class _Shell:
    def __init__(self, con: Connection, printer: Printer) -> None:
        self._con, self._printer = con, printer
        self._is_timing = True
        self._last: Result | None = None
        self._last_query = ""
        # With its output in a pipe, the shell keeps that to results.
        self._console = Printer(sys.stdout if sys.stdout.isatty() else sys.stderr, "table")
        self._set_paging(is_capable(sys.stdout))
        printer.advice = ".more shows all"

        names = Names()
        with suppress(Error):  # A script may have left its transaction aborted.
            names = con.names()
        offered = suggestions(con, names)
        history = PrivateHistory(history_path(), offered)
        has_keys = is_capable(self._console.stream)
        screen = screen_of(self._console.stream)
        print(
            *greeting(names, offered, screen, has_keys=has_keys),
            sep="\n",
            file=self._console.stream,
        )
        self._background = Background(con, names)
        self._editor = (
            Editor(history, self._background, COMMANDS) if has_keys else PlainEditor(history)
        )

    def run(self) -> None:
        is_open = True
        while is_open:
            try:
                is_open = self._turn()
            except BrokenPipeError:
                raise
            except (Exception, KeyboardInterrupt) as failure:
                report(failure)

    def _turn(self) -> bool:
        """Takes one entry. Returns whether to go on."""
        try:
            text = self._editor.read(self._last_query)
        except KeyboardInterrupt:
            return True
        except (EOFError, OSError):  # The latter if the terminal is gone.
            text = ".exit"
        self._background.pause()
        name, argument = command_in(text) or ("", "")
        name = _OTHER_NAMES.get(name, name)
        if not name:
            self._run(text)
        elif name != "exit":
            self._obey(name, argument)
        return name != "exit"

    def _run(self, text: str) -> None:
        self._printer.results = 0  # the prompt already sets this result apart from the last
        start = time.perf_counter()
        for result in progress.results(self._con, text):
            seconds = time.perf_counter() - start
            self._last = result if result.has_rows else self._last
            self._printer.show(result)
            if self._is_timing and result.display != "text":
                taken = f"{seconds:.3f} s" if seconds < 60 else progress.duration(seconds)
                tell(f"Time: {taken}", DIM)
            if _NAMES_SOURCE.search(statement := statement_of(result.table)):
                self._last_query = statement
            start = time.perf_counter()

    def _obey(self, name: str, argument: str) -> None:
        match name:
            case "help" if argument:
                self._run(f"HELP {argument}")
            case "help":
                listed = (f"  {command:9}{effect}" for command, effect in COMMANDS.items())
                ending = "HELP lists the language's topics, and HELP associations shows one."
                self._console.show_lines([*_KEYS.splitlines(), "", *listed, "", ending])
            case "tables":
                screen = screen_of(self._console.stream)
                self._console.show_lines(table_lines(self._con.names(), screen))
            case "more":
                if self._last is None:
                    raise Error("There is no result to show yet.")
                self._printer.show_whole(self._last)
            case "format":
                self._printer.form = _chosen(name, argument, FORMATS)
            case "timer":
                self._is_timing = _chosen(name, argument, ("on", "off")) == "on"
            case "pager":
                self._set_paging(_chosen(name, argument, ("on", "off")) == "on")
            case _:
                raise unknown("command", f".{name}", COMMANDS, None)

    def _set_paging(self, is_on: bool) -> None:
        self._printer.pager = self._console.pager = pager_command() if is_on else None


def _chosen(command: str, word: str, allowed: tuple[str, ...]) -> str:
    if word.lower() not in allowed:
        raise Error(f".{command} takes {', '.join(allowed[:-1])} or {allowed[-1]}.")
    return word.lower()

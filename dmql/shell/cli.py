"""The `dmql` command."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

from dmql import Connection, Error
from dmql.shell import progress
from dmql.shell.destinations import DRAWN_FORMATS, FORMATS, destination, format_of
from dmql.shell.output import Printer, report, tell
from dmql.shell.targets import Script, Targets, opened, script_text, sort_targets

_BROKEN_PIPE = 141  # what a shell reports for a program that SIGPIPE ended

_EXAMPLES = """examples:
  dmql --demo
  dmql orders.csv -c "MINE ASSOCIATIONS RELATED TO item FROM orders GROUP BY basket"
  dmql shop.duckdb rules.dmql -o rules.csv
  dmql shop.duckdb review.dmql -o review.html"""


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"Note: {record.getMessage()}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = _parser().parse_intermixed_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    log, notes = logging.getLogger("dmql"), _NoteHandler()
    log.addHandler(notes)
    try:
        _run(options)
    except BrokenPipeError:
        # Python flushes standard output as it exits, which would fail once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (Exception, KeyboardInterrupt) as failure:
        return report(failure)
    finally:
        log.removeHandler(notes)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dmql",
        description="Run DMQL and SQL. With no script, -c or piped input, open the shell.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a DuckDB database, a warehouse's URI, a data file (a table named after it) "
        "or a .dmql or .sql script",
    )
    add("-c", dest="commands", action="append", default=[], metavar="TEXT", help="run statements")
    add("--format", choices=FORMATS, help="default: by the extension of -o, or else table")
    add("-o", dest="output", metavar="FILE", help="write the results to a file")
    add("--raw", action="store_true", help="in CSV, leave text that looks like a formula as it is")
    add("--read-only", action="store_true", help="open databases without changing them")
    add("--demo", action="store_true", help="load a small retail warehouse; alone, give a tour")
    add("--version", action="store_true", help="show the version and exit")
    return parser


def _run(options: argparse.Namespace) -> None:
    if options.version:
        from importlib.metadata import version

        print(f"dmql {version('dmql')}")
        return

    targets = sort_targets(options.targets, read_only=options.read_only)
    form = options.format or format_of(options.output)
    scripts = _scripts(targets, options.commands)
    if options.output is not None:
        _check_output(options.output, options.targets, scripts)
    if form in DRAWN_FORMATS and not scripts:
        hint = "Add a script, -c or piped input."
        raise Error(f"The format {form} has no statements to run.", hint=hint)

    is_interactive = not scripts and sys.stdin is not None and sys.stdin.isatty()
    # The editor loads while DuckDB opens the targets.
    loading = Thread(target=import_module, args=["prompt_toolkit"])
    if is_interactive:
        loading.start()

    with (
        destination(options.output, form, is_raw=options.raw) as printer,
        opened(targets, read_only=options.read_only) as con,
    ):
        if options.demo:
            from dmql import demo

            demo.load(con)
            if not scripts and not options.targets:
                _give_tour(con, demo.tour(), printer)
        for script in scripts:
            _run_script(con, script, printer)
        printer.finish()
        if is_interactive:
            loading.join()
            from dmql.shell.interactive import interact

            interact(con, printer)
        with suppress(Error):  # It fails unless a transaction is open.
            con.execute("ROLLBACK")
            tell("Note: A transaction was never committed, so its changes were undone.")


def _scripts(targets: Targets, commands: list[str]) -> list[Script]:
    """What to run: the script files and then each -c, or failing those whatever is piped in."""
    typed = (command.encode(errors="surrogateescape") for command in commands)
    scripts = targets.scripts + [Script(script_text(text, "What follows -c")) for text in typed]
    if scripts or sys.stdin is None or sys.stdin.isatty():
        return scripts
    piped = script_text(sys.stdin.buffer.read(), "The piped input")
    return [Script(piped)] if piped.strip() else []


def _check_output(output: str, inputs: list[str], scripts: list[Script]) -> None:
    if not scripts:
        raise Error("-o has no statements to run.", hint="Add a script, -c or piped input.")
    if any(Path(output).resolve() == Path(path).resolve() for path in inputs):
        raise Error(f"-o would overwrite the input {output}.", hint="Choose another name.")


def _run_script(con: Connection, script: Script, printer: Printer) -> None:
    try:
        for result in progress.results(con, script.text):
            printer.show(result)
    except Error as error:
        if script.path:
            error.message = f"{script.path}: {error.message}"
        raise


def _give_tour(con: Connection, statements: list[str], printer: Printer) -> None:
    # Only the table format is for reading; the others keep standard output to results.
    narration = printer.stream if printer.form == "table" else sys.stderr
    for index, statement in enumerate(statements):
        print(f"\n{statement}" if index else f"{statement}\n", file=narration, flush=True)
        _run_script(con, Script(statement), printer)
    print(file=narration)

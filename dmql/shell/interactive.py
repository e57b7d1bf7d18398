"""The interactive shell."""

import sys
from contextlib import suppress
from importlib import import_module

from dmql import Connection
from dmql.language.script import is_complete
from dmql.passwords import without_passwords
from dmql.shell.output import Printer, report

_PROMPT = "dmql> "
_MORE = "  ... "
_WELCOME = "End a statement with a semicolon or an empty line. Type help for help, exit to leave."
_HELP = """\
Type DMQL or SQL. A semicolon or an empty line runs it.

  SHOW TABLES;        list the tables
  DESCRIBE baskets;   list a table's columns

  MINE ITEMSETS RELATED TO item FROM baskets GROUP BY basket WITH support THRESHOLD = 2%;
  MINE ASSOCIATIONS RELATED TO item FROM baskets GROUP BY basket DISPLAY AS rules;

The examples run on the tables of dmql --demo.
Ctrl-C stops a statement or clears the input. Ctrl-D, exit or quit leaves."""


def interact(con: Connection, printer: Printer) -> None:
    """Read and run statements until the user leaves."""
    with suppress(ImportError):
        import_module("readline")  # gives input() line editing and history
    print(_WELCOME)
    while True:
        try:
            text = _read_entry()
        except EOFError:
            print()
            return
        except KeyboardInterrupt:
            print()
            continue
        except UnicodeDecodeError as failure:
            report(failure)
            continue
        match _command(text):
            case "exit":
                return
            case "help":
                print(_HELP)
            case _:
                _forget_passwords()
                _run(con, text, printer)


def _read_entry() -> str:
    text = input(_PROMPT)
    if _command(text):
        return text
    while text.strip() and not is_complete(text):
        line = input(_MORE)
        # An empty line stands for a semicolon, so it ends nothing inside a string or a comment.
        # A second one runs the text anyway, and the error then shows what is left open.
        if not line.strip() and (is_complete(f"{text}\n;") or text.endswith("\n")):
            break
        text += f"\n{line}"
    return text


def _forget_passwords() -> None:
    if readline := sys.modules.get("readline"):
        for number in range(readline.get_current_history_length()):
            line = readline.get_history_item(number + 1)
            if line != without_passwords(line):
                readline.replace_history_item(number, without_passwords(line))


def _command(text: str) -> str | None:
    word = text.strip().removeprefix(".").rstrip("; ").lower()
    return {"exit": "exit", "quit": "exit", r"\q": "exit", "help": "help", "?": "help"}.get(word)


def _run(con: Connection, text: str, printer: Printer) -> None:
    printer.results = 0  # the prompt already sets this result apart from the last
    try:
        for result in con.results(text):
            printer.show(result)
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as failure:
        report(failure)

"""Reads the files in tests/cases: statements, each with the rows or the error it must give.

    # Blocks above the first case set up every case in the file.
    CREATE TABLE t AS FROM (VALUES (['a', 'b']), (['a'])) AS t(items)

    == a case has a name and a connection of its own

    MINE ITEMSETS RELATED TO items FROM t WITH count THRESHOLD 1
    ----
    items  | support | ...
    [a]    | 1
    [b]    | 1/2
    [a, b] | 0.5

    MINE ITEMSETS RELATED TO itmes FROM t
    ----
    error: There is no column named itmes.
    hint: Did you mean items?
    at: itmes

Blank lines separate blocks, and a line that starts with `#` is a comment. A block is a script,
and after `----` what is expected of its last statement. With no `----` it only has to run.

Rows. The header lists all the result's columns in order, or some of them and then `...`. Rows
must come in the order given, unless the divider is `---- unordered`. A cell is NULL, true, false,
text, a list in square brackets or a number. Floats may be written as fractions or `inf`, and must
agree to nine digits. Text in a list is put in single quotes if it holds a comma.

Messages. `error:` gives the whole message of the error that must be raised, `hint:` its hint and
`at:` the text that it points at. Each `notice:` line gives one notice, and then there must be no
others; `notice: none` demands silence. In these, `...` stands for any text.
"""

import re
from dataclasses import dataclass, field
from itertools import groupby

_MESSAGE = re.compile(r"(error|hint|at|notice): (.+)")
_DIVIDERS = {"----": True, "---- unordered": False}


@dataclass
class Step:
    place: str
    script: str
    ordered: bool = True
    columns: list[str] | None = None
    all_columns: bool = True
    rows: list[list[str]] = field(default_factory=list)
    notices: list[str] | None = None
    error: dict[str, str] = field(default_factory=dict)  # by "error", "hint" and "at"


@dataclass
class Case:
    name: str
    steps: list[Step]


def read_cases(path):
    setup, cases = [], []
    for number, lines in _blocks(path.read_text(encoding="utf-8")):
        place = f"{path.name}:{number}"
        if lines[0].startswith("== "):
            _require(len(lines) == 1, place, "a blank line must follow the case's name")
            cases.append(Case(f"{path.stem}: {lines[0].removeprefix('== ')}", list(setup)))
        else:
            (cases[-1].steps if cases else setup).append(_step(place, lines))
    _require(cases, path.name, "there is no case")
    for case in cases:
        own = case.steps[len(setup) :]
        checks = any(step.columns or step.error or step.notices is not None for step in own)
        _require(checks, case.name, "the case expects nothing")
    return cases


def _blocks(text):
    """Each run of lines between blank ones, without comments, and its first line's number."""
    lines = [(n, line.rstrip()) for n, line in enumerate(text.splitlines(), 1) if line[:1] != "#"]
    for filled, run in groupby(lines, key=lambda line: bool(line[1])):
        if filled:
            numbers, block = zip(*run, strict=True)
            yield numbers[0], block


def _step(place, lines):
    divider = next((i for i, line in enumerate(lines) if line.startswith("----")), None)
    step = Step(place, "\n".join(lines[:divider]))
    if divider is None:
        return step
    _require(lines[divider] in _DIVIDERS, place, f"unknown divider {lines[divider]}")
    _require(lines[divider + 1 :], place, "nothing follows the divider")
    step.ordered = _DIVIDERS[lines[divider]]
    for line in lines[divider + 1 :]:
        if message := _MESSAGE.fullmatch(line):
            _add_message(step, *message.groups())
        else:
            _add_row(step, [cell.strip() for cell in line.split("|")])
    if step.error:
        _require("error" in step.error, place, "hint: and at: need error:")
        _require(not step.columns and step.notices is None, place, "an error has no result")
    return step


def _add_message(step, kind, text):
    _require(text.replace("...", "").strip(), step.place, f"{kind}: accepts any text")
    if kind != "notice":
        step.error[kind] = text
    else:
        step.notices = [] if text == "none" else [*(step.notices or []), text]


def _add_row(step, cells):
    if step.columns is None:
        step.all_columns = cells[-1] != "..."
        step.columns = cells if step.all_columns else cells[:-1]
    else:
        _require(len(cells) == len(step.columns), step.place, f"{cells} does not fit the header")
        step.rows.append(cells)


def _require(condition, place, problem):
    if not condition:
        raise ValueError(f"{place}: {problem}")

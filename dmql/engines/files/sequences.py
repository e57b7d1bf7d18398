"""Reads sequences as (sequence, position, item). Items at one position happen together."""

import re
from collections.abc import Iterator

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import COMMENT_SIGNS, Row
from dmql.engines.files.lists import Lists, note_lookalikes
from dmql.engines.files.typed import labels

Event = tuple[str | int, str | int, str]

_SPMF_TIME = re.compile(r"<(\d{1,18})>")
_WHOLE = re.compile(r"\d{1,18}", re.ASCII)


def sequences_sql(file: File, lists: Lists) -> str:
    layout = file.choices.layout or _layout(file, lists.head)
    events = {"lists": _listed, "spmf": _spmf, "spade": _spade}[layout](file, lists)
    rows = file.spool(events, 3)
    values = labels(file, rows, {"sequence": "c0", "item": "c2"})
    note_lookalikes(file, rows, "c2")
    return (
        f"SELECT {values['sequence']} AS sequence, c1::BIGINT AS position, "
        f"{values['item']} AS item FROM ({rows})"
    )


def _layout(file: File, head: list[Row]) -> str:
    rows = [row for row in head if not row.cells[0].startswith(COMMENT_SIGNS)]
    if rows and all(row.filled[-1] == "-2" for row in rows[:2]):
        return "spmf"
    if len(head) > 1 and all(map(_is_spade, head)):
        remark = "each line was read as a sequence, a time, a number of items and those items"
        file.note(remark, "layout = lists")
        return "spade"
    return "lists"


def _listed(_: File, lists: Lists) -> Iterator[Event]:
    """A key that comes again goes on with its sequence."""
    lengths: dict[str, int] = {}
    for key, items in lists.keyed():
        done = 0
        if isinstance(key, str):
            done = lengths.get(key, 0)
            lengths[key] = done + (len(items) or 1)
        for position, item in enumerate(items or [""], done + 1):
            yield key, position, item


def _spmf(file: File, lists: Lists) -> Iterator[Event]:
    """-1 ends a set of items, -2 ends the sequence, and <n> gives the time of a set."""
    rows = (row for row in lists.rows() if not row.cells[0].startswith(COMMENT_SIGNS))
    for number, row in enumerate(rows, 1):
        *tokens, last = row.filled
        if last != "-2" or "-2" in tokens:
            hint = f"If -1 and -2 are items, {advice('layout = lists')}"
            raise file.error_at(row.line, "is not one sequence that ends in -2", hint)
        position = 1
        for token in tokens or [""]:
            if token == "-1":
                position += 1
            elif time := _SPMF_TIME.fullmatch(token):
                position = int(time[1])
            else:
                yield number, position, lists.item_names.get(token, token)


def _spade(file: File, lists: Lists) -> Iterator[Event]:
    """Zaki's format, which arulesSequences reads too."""
    for row in lists.rows():
        if not _is_spade(row):
            problem = f"is not a sequence, a time, a size and that many items: {excerpt(row.text)}"
            raise file.error_at(row.line, problem)
        key, time, _, *items = row.filled
        for item in items:
            yield key, time, item


def _is_spade(row: Row) -> bool:
    cells = row.filled
    return len(cells) > 3 and bool(_WHOLE.fullmatch(cells[1])) and cells[2] == str(len(cells) - 3)

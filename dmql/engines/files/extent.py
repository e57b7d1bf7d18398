"""Refuses a workbook whose cells lie too far apart to be read.

The reader sets memory aside for the whole rectangle around a sheet's values, and ends the process
if there is not enough. One stray cell in the far corner asks for 500 GB.
"""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain

from dmql.engines.files.file import File
from dmql.errors import Error

MOST_CELLS = 100_000_000

_BLOCK = 1 << 20
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w{1,9}:)?c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')


def check_extent(file: File) -> None:
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    _check_sheet(file, file.interruptibly(iter(partial(sheet.read, _BLOCK), b"")))


def _check_sheet(file: File, blocks: Iterator[bytes]) -> None:
    """The declared extent counts formatted cells too, which cost nothing."""
    start = next(blocks, b"")
    declared = _DIMENSION.search(start)
    if not declared or _number(declared[1]) * int(declared[2]) <= MOST_CELLS:
        return
    columns, last_row, before = {b"A"}, 1, b""
    for block in chain([start], blocks):
        for letters, row in _FILLED_CELL.findall(before + block):
            columns.add(letters)
            last_row = max(last_row, int(row))
        before = block[-200:]  # A tag may lie across two blocks.
    last_column = max(columns, key=_number)
    if _number(last_column) * last_row > MOST_CELLS:
        raise Error(
            f"A sheet of {file.name} reaches to column {last_column.decode()} and row "
            f"{last_row:,}, which is more than {MOST_CELLS:,} cells.",
            hint="Delete stray cells far from the table, or save the sheet as CSV.",
        )


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))

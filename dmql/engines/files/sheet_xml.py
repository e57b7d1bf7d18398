"""What the workbook reader does not tell of an xlsx sheet: its extent and its merged cells."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple
from xml.etree import ElementTree

from dmql.engines.files.file import File
from dmql.errors import Error

MOST_CELLS = 100_000_000

_BLOCK = 1 << 20
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w{1,9}:)?c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):\1(\d{1,9})"')


class Merge(NamedTuple):
    """Counted from 0."""

    column: int
    first_row: int
    last_row: int


def merged_down(file: File, sheet: str) -> list[Merge]:
    """The cells that span rows of one column. Those that span columns are titles."""
    if not zipfile.is_zipfile(file.path):
        return []
    with zipfile.ZipFile(file.path) as archive:
        if (part := _part_of(archive, sheet)) is None:
            return []
        found = {
            own for block in _blocks(file, archive, part) for own in _MERGED_DOWN.findall(block)
        }
    return [
        Merge(_number(column) - 1, int(first) - 1, int(last) - 1) for column, first, last in found
    ]


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    if not {_BOOK, _LINKS} <= set(archive.namelist()):
        return None
    book, links = (ElementTree.fromstring(archive.read(name)) for name in (_BOOK, _LINKS))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for own in book.iterfind(".//{*}sheet"):
        for attribute, link in own.items():
            if own.get("name") == sheet and attribute.endswith("}id"):
                part = posixpath.join("/xl", targets.get(link, ""))[1:]
                return part if part in archive.namelist() else None
    return None


def _blocks(file: File, archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """They overlap, since a tag may lie across two."""
    with archive.open(part) as stream:
        before = b""
        for block in file.interruptibly(iter(partial(stream.read, _BLOCK), b"")):
            yield before + block
            before = block[-200:]


def check_extent(file: File) -> None:
    """Refuses a workbook whose cells lie too far apart.

    The reader sets memory aside for the whole rectangle around a sheet's values, and ends the
    process if there is not enough. One stray cell in the far corner asks for 500 GB.
    """
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_sheet(file, _blocks(file, archive, name))


def _check_sheet(file: File, blocks: Iterator[bytes]) -> None:
    """The declared extent counts formatted cells too, which cost nothing."""
    start = next(blocks, b"")
    declared = _DIMENSION.search(start)
    if not declared or _number(declared[1]) * int(declared[2]) <= MOST_CELLS:
        return
    columns, last_row = {b"A"}, 1
    for block in chain([start], blocks):
        for letters, row in _FILLED_CELL.findall(block):
            columns.add(letters)
            last_row = max(last_row, int(row))
    last_column = max(columns, key=_number)
    if _number(last_column) * last_row > MOST_CELLS:
        raise Error(
            f"A sheet of {file.name} reaches to column {last_column.decode()} and row "
            f"{last_row:,}, which is more than {MOST_CELLS:,} cells.",
            hint="Delete stray cells far from the table, or save the sheet as CSV.",
        )


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))

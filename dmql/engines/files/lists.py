"""Reads files that have a list of items on each row: baskets and sequences."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from dmql.engines.files.file import File, excerpt
from dmql.engines.files.grid import HEAD_ROWS, Grid, Row
from dmql.errors import Error

KEY_NAME = re.compile(
    r"|(.*[\W_])?(id|tid|sid|no|nr|number|key)|(?-i:.*[a-z]I[Dd])"
    r"|(transaction|basket|order|invoice|receipt|session|sequence|customer|user)(id|no)?",
    re.IGNORECASE,
)
"""Also no name at all, which is what pandas and R give their row numbers."""
_LIST_NAME = re.compile(r"(item|product|page|event)(s|set|[_ ]?list|\(s\))", re.IGNORECASE)
_ITEM_NAME = re.compile(r"(item|product|page|event|sku)([_ ]?(name|id))?", re.IGNORECASE)
_NUMBERED = re.compile(r"(\D*)(\d{1,6})")
_SPMF_NAME = re.compile(r"@ITEM=(-?\d+)=(.*)")
_ENOUGH_ROWS = 4


class Lists:
    def __init__(self, file: File, grid: Grid) -> None:
        self._file = file
        self.item_names: dict[str, str] = {}
        """By number, as the first lines of an SPMF file can give them."""
        self._rows = self._after_names(file.interruptibly(grid.rows()), grid.separator or " ")
        self.head = list(islice(self._rows, HEAD_ROWS))
        if not self.head:
            raise Error(f"{file.name} is empty.")

    def rows(self) -> Iterator[Row]:
        """It can be taken once."""
        return chain(self.head, self._rows)

    def keyed(self) -> Iterator[tuple[str | int, list[str]]]:
        """Each row's key, or else its number, and its items."""
        top, below, choices = self.head[0], self.head[1:], self._file.choices
        header = choices.header
        if header is None and (header := int(_is_header(top, below))):
            self._file.note(f"the first row is a header: {excerpt(top.text)}", "header = false")
        has_key = choices.key
        if has_key is None:
            has_key = bool(header and len(top.cells) > 1 and KEY_NAME.fullmatch(top.cells[0]))
            if not has_key and _looks_keyed(self.head[header:]):
                self._file.note(
                    "the first cells never repeat, but were read as items", "key = true"
                )
        is_packed = header and len(top.filled) <= 2 and _LIST_NAME.fullmatch(top.filled[-1])
        # Groceries as Kaggle has it starts each row with its number of items.
        has_size = header and all(row.cells[0] == str(len(row.filled) - 1) for row in below)
        first = int(has_key or bool(has_size and _LIST_NAME.fullmatch(top.cells[0])))
        for number, row in enumerate(islice(self.rows(), header, None), 1):
            items = row.cells[first:]
            if is_packed:
                items = [item for cell in items for item in _unpacked(cell)]
            yield row.cells[0] if has_key else number, self.named(items)

    def named(self, cells: list[str]) -> list[str]:
        names = self.item_names
        return (
            [names.get(cell, cell) for cell in cells if cell] if names else [*filter(None, cells)]
        )

    def _after_names(self, rows: Iterable[Row], separator: str) -> Iterator[Row]:
        remaining = iter(rows)
        for row in remaining:
            if name := _SPMF_NAME.fullmatch(separator.join(row.filled)):
                self.item_names[name[1]] = name[2]
            elif not row.cells[0].startswith("@CONVERTED_FROM"):
                yield row
                break
        yield from remaining


def _is_header(top: Row, below: list[Row]) -> bool:
    """Its cells are named for keys and items or are numbered, and none of them is an item."""
    if not below or set(top.filled) & {cell for row in below for cell in row.cells}:
        return False
    first, *others = top.cells
    names = [cell for cell in others if cell]
    if not others or not (KEY_NAME.fullmatch(first) or _LIST_NAME.fullmatch(first)):
        names = top.filled
    if len(names) == 1 and (_LIST_NAME.fullmatch(names[0]) or _ITEM_NAME.fullmatch(names[0])):
        return True
    numbered = [found for name in names if (found := _NUMBERED.fullmatch(name))]
    if len(numbered) < max(2, len(names)) or len(top.cells) < max(len(row.cells) for row in below):
        return False
    stems, numbers = {found[1] for found in numbered}, [int(found[2]) for found in numbered]
    # Items are numbered too, but not just in the first row.
    is_unlike = not any(
        (found := _NUMBERED.fullmatch(cell)) and found[1] in stems
        for row in below
        for cell in row.filled[1:]
    )
    is_counting = numbers in ([*range(start, start + len(numbers))] for start in (0, 1))
    return len(stems) == 1 and is_counting and is_unlike


def _looks_keyed(rows: list[Row]) -> bool:
    firsts = {row.cells[0] for row in rows if _NUMBERED.fullmatch(row.cells[0])}
    items = {cell for row in rows for cell in row.cells[1:]}
    return len(firsts) == len(rows) >= _ENOUGH_ROWS and bool(items) and not firsts & items


def _unpacked(cell: str) -> list[str]:
    """The items of a cell such as `milk, tea`, `{milk,tea}` or `['milk', 'tea']`."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return [item.strip() for item in cell.split(",")]
    found = re.findall(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))""", cell[1:-1])
    return ["".join(forms).strip() for forms in found]

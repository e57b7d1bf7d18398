"""Reads files that have a list of items on each row: baskets and sequences."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from dmql.engines.files.file import File, advice, excerpt
from dmql.engines.files.grid import HEAD_ROWS, Grid, Row
from dmql.engines.files.shapes import column_shapes, is_series, shape
from dmql.engines.files.survey import normalized
from dmql.errors import Error

KEY_NAME = re.compile(
    r"|(.*[\W_])?(id|tid|sid|no|nr|number|key)|(?-i:.*[a-z]I[Dd])"
    r"|(transaction|basket|order|invoice|receipt|session|sequence|customer|user)(id|no)?",
    re.IGNORECASE,
)
"""Also no name at all, which is what pandas and R give their row numbers."""
_LIST_NAME = re.compile(r"(item|product|page|event)(s|set|[_ ]?list|\(s\))", re.IGNORECASE)
_ITEM_NAME = re.compile(r"(item|product|page|event|sku)([_ ]?(name|id))?", re.IGNORECASE)
_NUMBERED = re.compile(r"\D*\d+")
_SPMF_NAME = re.compile(r"@ITEM=(-?\d+)=(.*)")
_COMMENT = re.compile(r"[#%] ")
_ENOUGH_ROWS = 4


class Lists:
    def __init__(self, file: File, grid: Grid) -> None:
        self._file = file
        self.item_names: dict[str, str] = {}
        """By number, as the first lines of an SPMF file can give them."""
        self._rows = self._after_names(file.interruptibly(grid.rows()), grid.separator or " ")
        self.head = list(islice(self._rows, HEAD_ROWS))
        if not self.head:
            raise file.empty()

    def rows(self) -> Iterator[Row]:
        """It can be taken once."""
        return chain(self.head, self._rows)

    def keyed(self) -> Iterator[tuple[str | int, list[str]]]:
        """Each row's key, or else its number, and its items."""
        if self._file.choices.layout is None and _is_table(self.head[0], self.head[1:]):
            raise Error(
                f"{self._file.name} is a table, not lists of items: {excerpt(self.head[0].text)}.",
                hint="Use a plain IMPORT, then MINE ... RELATED TO its column of items GROUP BY "
                f"its key. If every cell is an item, {advice('layout = lists')}",
            )
        header = self._header_rows()
        names = self.head[0].cells if header else []
        below = self.head[header:]
        has_key = self._has_key(names, below)
        # Some exports start each row with its number of items.
        has_size = bool(names and _LIST_NAME.fullmatch(names[0])) and _start_with_sizes(below)
        mark = self._packing_mark(names, below)
        for number, row in enumerate(islice(self.rows(), header, None), 1):
            items = row.cells[has_key or has_size :]
            if mark:
                items = [item for cell in items for item in _unpacked(cell, mark)]
            yield row.cells[0] if has_key else number, self._named(items)

    def _packing_mark(self, names: list[str], rows: list[Row]) -> str | None:
        """What divides the items, where one cell holds a whole list."""
        lasts = [row.filled[-1] for row in rows]
        reach = {mark: sum(mark in cell for cell in lasts) for mark in ",;|"}
        mark = max(reach, key=reach.__getitem__)
        if 0 < len(names) <= 2 and _LIST_NAME.fullmatch(names[-1]):
            return mark
        is_usual = 0 < len(rows) <= 2 * reach[mark]
        if self._file.choices.separator or not is_usual or any(row.filled[1:] for row in rows):
            return None
        self._file.note(f"each row is one cell, which was divided at {mark!r}", "separator = tab")
        return mark

    def _header_rows(self) -> int:
        top, *below = self.head
        if self._file.choices.header is not None:
            return self._file.choices.header
        if _is_header(top, below):
            self._file.note(f"the first row is a header: {excerpt(top.text)}", "header = false")
            return 1
        if self._file.choices.skip is None and (first := _after_title(self.head)):
            if len(top.filled) == 1 and " " in top.text:
                problem = f"may be a title or a list of items: {excerpt(top.text)}"
                remedy = advice(f"skip = {first.line - 1}")
                hint = f"If it is a title, {remedy} If not, write skip = 0."
                raise self._file.error_at(top.line, problem, hint)
            remark = f"{excerpt(top.text)} may be a title, but was read as items"
            self._file.note(remark, f"skip = {first.line - 1}")
        return 0

    def _has_key(self, names: list[str], rows: list[Row]) -> bool:
        if self._file.choices.key is not None:
            return self._file.choices.key
        if len(names) > 1 and _names_keys(names[0], rows):
            return True
        firsts, items = [row.cells[0] for row in rows], {c for row in rows for c in row.filled[1:]}
        if names or items.intersection(firsts) or not items or _start_with_sizes(rows):
            return False
        if is_series(firsts) and not any(map(_NUMBERED.fullmatch, items)):
            self._file.note(f"first cells such as {excerpt(firsts[0])} are keys", "key = false")
            return True
        if _looks_keyed(rows):
            raise Error(
                f"The first cells of {self._file.name}, such as {excerpt(firsts[0])}, may be keys "
                "or items: none of them stands later in a row.",
                hint=f"If they are keys, {advice('key = true')} If not, write key = false.",
            )
        return False

    def _named(self, cells: list[str]) -> list[str]:
        names = self.item_names
        return (
            [names.get(cell, cell) for cell in cells if cell] if names else [*filter(None, cells)]
        )

    def _after_names(self, rows: Iterable[Row], separator: str) -> Iterator[Row]:
        remaining = iter(rows)
        for row in remaining:
            if name := _SPMF_NAME.fullmatch(separator.join(row.filled)):
                self.item_names[name[1]] = name[2]
            elif self._file.choices.skip is None and _COMMENT.match(separator.join(row.filled)):
                self._file.note("the comments at its top were left out", "skip = 0")
            elif not row.cells[0].startswith("@CONVERTED_FROM"):
                yield row
                break
        yield from remaining


def note_lookalikes(file: File, rows: str, item: str) -> None:
    """Milk and milk. stay two items, which their user may not expect."""
    plain = rf"regexp_replace(lower(nfc_normalize({item})), '\pZ|\.$', '', 'g')"
    pairs = file.engine.rows(f"""
        SELECT min({item}), max({item}) FROM (SELECT DISTINCT {item} FROM ({rows}))
        WHERE length({item}) > 2 GROUP BY {plain}
        HAVING count(DISTINCT {normalized(item)}) > 1 ORDER BY 1 ASC LIMIT 1
    """)
    for one, other in pairs:
        file.note(f"items such as {excerpt(one)} and {excerpt(other)} look alike, but stay apart")


def _is_table(top: Row, below: list[Row]) -> bool:
    """Whether, besides a key and an item, a column of dates or quantities stands under a name."""
    width = len(top.cells)
    if width < 3 or len(below) < 2 or any(len(row.cells) != width for row in below):
        return False
    if any(shape(name) != "text" or _NUMBERED.fullmatch(name) for name in top.cells[1:]):
        return False
    full = [index for index in range(width) if all(row.cells[index] for row in below)]
    shapes = column_shapes(below)
    return len(full) > 2 and any(shapes.get(n) == "time" or (n and n in shapes) for n in full)


def _names_keys(name: str, rows: list[Row]) -> bool:
    """It does if it says so, or if numbers stand under it and the items are words."""
    if KEY_NAME.fullmatch(name):
        return True
    if shape(name) != "text" or _NUMBERED.fullmatch(name) or _LIST_NAME.fullmatch(name):
        return False
    has_words = any(shape(cell) == "text" for row in rows for cell in row.cells[1:])
    return has_words and all(row.cells[0].isdecimal() for row in rows)


def _is_header(top: Row, below: list[Row]) -> bool:
    """Its cells are named for keys and items or are numbered, and none of them is an item."""
    first, *others = top.cells
    start = int(any(others) and (_names_keys(first, below) or bool(_LIST_NAME.fullmatch(first))))
    names = [cell for cell in top.cells[start:] if cell]
    items = {cell for row in below for cell in row.cells[start:]}
    if not below or items.intersection(names):
        return False
    if len(names) == 1 and (_LIST_NAME.fullmatch(names[0]) or _ITEM_NAME.fullmatch(names[0])):
        return True
    if len(top.cells) < max(len(row.cells) for row in below):
        return False
    if start and first and all(_NUMBERED.fullmatch(row.cells[0]) for row in below):
        return True
    if len(names) == 1:
        return False
    stem = names[0][:-1]
    countings = ([f"{stem}{n + base}" for n in range(len(names))] for base in (0, 1))
    # Items are numbered too, but not just in the first row.
    return names in countings and not any(item.removeprefix(stem).isdecimal() for item in items)


def _after_title(rows: list[Row]) -> Row | None:
    """The row after an early empty one, if nothing above that comes again."""
    gap = next((n for n, row in enumerate(rows[: _ENOUGH_ROWS + 1]) if n and row.follows_gap), 0)
    above = {cell for row in rows[:gap] for cell in row.filled}
    is_apart = above and not any(above.intersection(row.cells) for row in rows[gap:])
    return rows[gap] if is_apart else None


def _start_with_sizes(rows: list[Row]) -> bool:
    return all(row.cells[0] == str(len(row.filled) - 1) for row in rows)


def _looks_keyed(rows: list[Row]) -> bool:
    """Whether the first cells are codes that never repeat, or gather pairs into runs."""
    firsts = [row.cells[0] for row in rows]
    keys = len(set(firsts))
    if len(rows) < _ENOUGH_ROWS or keys == len(rows):
        return keys >= _ENOUGH_ROWS and is_series(firsts)
    return all(len(row.filled) == 2 for row in rows) and 1 < keys == len([*groupby(firsts)])


def _unpacked(cell: str, mark: str) -> list[str]:
    """The items of a cell such as `milk, tea`, `{milk,tea}` or `['milk', 'tea']`."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return [item.strip() for item in cell.split(mark)]
    found = re.findall(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))""", cell[1:-1])
    return ["".join(forms).strip() for forms in found]

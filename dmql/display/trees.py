"""Results that have `conditions` and a `prediction`, as a tree or as rules."""

import re
import sys
from collections.abc import Iterator
from typing import TypeAlias

import pyarrow as pa

Line: TypeAlias = tuple[str, int | None]
"""Text, and the number of the row that it ends, if any."""
_Branches: TypeAlias = dict[str | int, "_Branches"]
"""By condition, and by the number of each row whose conditions end here."""

_WORD = re.compile(r""" *(?:'[^']*'|"[^"]*"|[^ ])+(?: (?:=>|[<>=]+) (?:'[^']*'|[^ ])+)?""")


def conditions_of(table: pa.Table) -> list[list[str]] | None:
    if -1 in map(table.schema.get_field_index, ("conditions", "prediction")):
        return None
    column = table["conditions"]
    if column.type != pa.list_(pa.string()) or column.null_count:
        return None
    paths = column.to_pylist()
    return None if any(None in path for path in paths) else paths


def rule_lines(rules: list[list[str]], heads: list[str], width: int) -> list[Line]:
    empty = "otherwise" if any(rules) else "any row"
    return [
        line
        for number, (rule, head) in enumerate(zip(rules, heads, strict=True))
        for line in _wrapped(f"{' AND '.join(rule) or empty} => {head}", number, "", "  ", width)
    ]


def tree_lines(paths: list[list[str]], width: int) -> list[Line]:
    """Paths that start alike share their lines."""
    return list(_drawn(_merged(paths), None, width))


def is_tree(paths: list[list[str]]) -> bool:
    """Whether they are all the leaves of one, in the order in which it would be drawn."""

    def splits(branches: _Branches) -> bool:
        if any(isinstance(label, int) for label in branches):
            return len(branches) == 1
        return len(branches) > 1 and all(map(splits, branches.values()))

    root = _merged(paths)
    numbers = [number for _, number in _drawn(root, None, sys.maxsize) if number is not None]
    return splits(root) and numbers == sorted(numbers)


def _merged(paths: list[list[str]]) -> _Branches:
    root: _Branches = {}
    for number, path in enumerate(paths):
        branches = root
        for condition in path:
            branches = branches.setdefault(condition, {})
        branches[number] = {}
    return root


def _drawn(branches: _Branches, indent: str | None, width: int) -> Iterator[Line]:
    for place, (label, below) in enumerate(branches.items(), 1):
        joint, stem = ("└─ ", "   ") if place == len(branches) else ("├─ ", "│  ")
        first, rest = ("", "") if indent is None else (indent + joint, indent + stem)
        if isinstance(label, int):
            yield first + ("otherwise" if len(branches) > 1 else "any row"), label
        elif len(below) == 1 and isinstance(number := next(iter(below)), int):
            yield from _wrapped(label, number, first, rest + "  ", width)
        else:
            yield from _wrapped(label, None, first, rest + "│ ", width)
            yield from _drawn(below, rest, width)


def _wrapped(text: str, number: int | None, first: str, rest: str, width: int) -> list[Line]:
    """Breaks only outside quotes, so that no value loses a space."""
    lines = [""]
    for word in _WORD.findall(text):
        if lines[-1] and len(lines[-1]) + len(word) > max(width - len(first), width // 2):
            lines.append(word.lstrip(" "))
        else:
            lines[-1] += word
    return [
        ((rest if place > 1 else first) + line, number if place == len(lines) else None)
        for place, line in enumerate(lines, 1)
    ]

"""The merges of a hierarchical clustering, as a tree."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dmql.display.escape import one_line
from dmql.wording import counted

_COLUMNS = ["step", "distance", "k", "count", "first", "second", "first_step", "second_step"]
_MERGES_SHOWN = 40


def is_dendrogram(table: pa.Table) -> bool:
    return table.column_names == _COLUMNS and len(table) > 0


def dendrogram_lines(table: pa.Table) -> Iterator[str]:
    """The last merges. An earlier one is a leaf, which lists its first members."""
    last = table.sort_by([("step", "descending")])[:_MERGES_SHOWN].to_pylist()
    merges = {merge["step"]: merge for merge in last}

    def drawn(merge: dict[str, Any], first: str, rest: str) -> Iterator[str]:
        yield f"{first}at {merge['distance']:.4g}\n"
        for side, joint, stem in (("first", "├─ ", "│  "), ("second", "└─ ", "   ")):
            if below := merges.pop(merge[f"{side}_step"], None):
                yield from drawn(below, rest + joint, rest + stem)
            else:
                yield f"{rest}{joint}{one_line(merge[side])}\n"

    while merges:  # LIMIT may have left several trees.
        yield from drawn(merges.pop(max(merges)), "", "")
    shown = f"; the last {len(last)} are drawn" * (len(last) < len(table))
    yield f"({counted(len(table), 'merge')}{shown})\n"

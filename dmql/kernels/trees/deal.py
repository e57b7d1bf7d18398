"""Copies a node's rows to the next level, by branch."""

import numpy as np

from dmql.kernels.jit import Array, Record, inner
from dmql.kernels.machine import prefetch
from dmql.kernels.trees.bins import Binned
from dmql.kernels.trees.state import AHEAD, NOWHERE, Level, Scratch

BUSIEST = -2
"""Stands for the branch with the most rows, until they are counted."""


@inner
def deal_out(binned: Binned, level: Level, index: int, rows: Array, scratch: Scratch) -> None:
    node, begin = level.tree.nodes[index], level.begins[index]
    values, is_text = binned.values[node.column], binned.columns[node.column].is_text
    ends, dealt = level.branch_ends[begin : begin + node.branches], level.next_rows[begin:]
    if is_text or (node.has_missing and node.missing == BUSIEST):
        _deal_by_counting(node, values, is_text, rows, dealt, ends, scratch)
    else:
        ends[0], ends[1] = _deal_to_both_ends(node, values, rows, dealt), len(rows)
    busiest, most, start = 0, 0, 0
    for branch in range(len(ends)):
        if ends[branch] - start > most:
            busiest, most = branch, ends[branch] - start
        start = ends[branch]
        ends[branch] += begin
    node.missing = busiest if node.missing == BUSIEST else node.missing
    node.unseen = busiest if node.unseen == BUSIEST else node.unseen


@inner
def _deal_to_both_ends(node: Record, values: Array, rows: Array, dealt: Array) -> int:
    """In one pass without jumps. Returns the size of the first branch."""
    cut, missing, front, back = node.cut, node.missing == 1, 0, len(rows) - 1
    for at in range(len(rows)):
        if at + AHEAD < len(rows):
            prefetch(values, rows[at + AHEAD].index)
        value = values[rows[at].index]
        branch = int((value > cut) | (np.isnan(value) & missing))
        dealt[np.uint64(front + (back - front & -branch))] = rows[at]
        front, back = front + 1 - branch, back - branch
    return front


@inner
def _deal_by_counting(
    node: Record,
    values: Array,
    is_text: bool,
    rows: Array,
    dealt: Array,
    ends: Array,
    scratch: Scratch,
) -> None:
    branches, missing = scratch.order, 0
    for branch in range(len(ends)):
        ends[branch] = 0
    for at in range(len(rows)):
        value = values[rows[at].index]
        if np.isnan(value):
            branches[at], missing = NOWHERE, missing + 1
        else:
            branches[at] = scratch.branch_of[int(value) + 1] if is_text else value > node.cut
            ends[np.uint64(branches[at])] += 1
    with_missing = node.missing if node.missing >= 0 else 0
    for branch in range(len(ends) * (node.missing == BUSIEST)):
        with_missing = branch if ends[branch] > ends[with_missing] else with_missing
    ends[with_missing] += missing
    start = 0
    for branch in range(len(ends)):
        ends[branch], start = start, start + ends[branch]
    for at in range(len(rows)):
        own = np.uint64(with_missing if branches[at] == NOWHERE else branches[at])
        dealt[np.uint64(ends[own])] = rows[at]
        ends[own] += 1

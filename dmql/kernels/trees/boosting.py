"""The two passes over all training rows that each boosted tree needs."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.trees.bins import Binned
from dmql.kernels.trees.splits import random_word
from dmql.kernels.trees.state import LEAF, ROW, Tree, depth_of
from dmql.kernels.trees.walk import branch_of
from dmql.kernels.workers import parallel_map, slices

_BLOCK = 64
_STEPS_PER_CALL = 1 << 19


def draw_rows(errors: Array, masses: Array, first: int, share: float, seed: int) -> Array:
    """About that share of the rows, or all if it is 1, each with the step that is best for it.

    Those that are predicted worst are drawn most often, and a row's mass grows to make up for
    those like it that are not.
    """
    rows = memory.empty(len(errors) + 1, ROW)
    by_error = share / 2 / (np.abs(errors).mean() or 1)
    by_mass = share / 2 / masses.mean() if share < 1 else np.inf
    return rows[: _draw(errors, masses, by_error, by_mass, first, seed, rows)]


@kernel
def _draw(
    errors: Array,
    masses: Array,
    by_error: float,
    by_mass: float,
    first: int,
    seed: int,
    rows: Array,
) -> int:
    size = 0
    for at in range(len(errors)):
        chance = abs(errors[at]) * by_error + masses[at] * by_mass
        row = rows[np.uint64(size)]
        row.index, row.value = at, chance
        size += np.int64(random_word(seed + first + at) >> np.uint64(11)) * 2.0**-53 < chance
    for row in rows[:size]:
        at, chance = row.index, row.value if row.value < 1 else 1.0
        row.mass, row.value = masses[at] / chance, errors[at] / masses[at]
        row.index, row.slot = first + at, 0
    return size


class _Lookup(NamedTuple):
    """A tree whose nodes list the branch of each bin. A leaf is its own only child."""

    columns: Array
    first_children: Array
    starts: Array
    branches: Array


def add_steps(binned: Binned, tree: Tree, steps: Array, scores: Array) -> None:
    """Adds to each training row's score the step of its leaf, in a tree that is binary."""
    nodes, is_leaf = tree.nodes, tree.nodes["column"] == LEAF
    columns = np.where(is_leaf, 0, nodes["column"])
    sizes = np.where(is_leaf, 0, binned.columns["bins"][columns])
    starts = np.where(is_leaf, sizes.sum(), np.cumsum(sizes) - sizes)
    children = np.where(is_leaf, np.arange(len(nodes)), nodes["first_child"])
    branches = np.zeros(sizes.sum() + binned.columns["bins"][0], np.uint8)
    columns, children, starts = np.array([columns, children, starts], np.uint64)
    lookup = _Lookup(columns, children, starts, branches)
    _list_branches(binned, nodes, tree.routes, lookup)
    depth = depth_of(tree)

    def add(rows: slice) -> None:
        _add(lookup, binned.codes[rows], depth, steps, scores[rows], np.empty(_BLOCK, np.uint64))

    parallel_map(add, slices(len(scores), _STEPS_PER_CALL // max(depth, 1)))


@kernel
def _list_branches(binned: Binned, nodes: Array, routes: Array, lookup: _Lookup) -> None:
    for at in range(len(nodes)):
        column, branches = binned.columns[lookup.columns[at]], lookup.branches[lookup.starts[at] :]
        for code in range(0 if nodes[at].column == LEAF else column.bins):
            branches[code] = branch_of(routes, nodes[at], binned.least[column.start + code])


@kernel
def _add(lookup: _Lookup, codes: Array, depth: int, steps: Array, scores: Array, at: Array) -> None:
    for first in range(0, len(scores), _BLOCK):
        block = codes[first : first + _BLOCK]
        for row in range(len(block)):
            at[row] = 0
        for _ in range(depth):
            for row in range(len(block)):
                node = at[row]
                branch = lookup.branches[lookup.starts[node] + block[row, lookup.columns[node]]]
                at[row] = lookup.first_children[node] + branch
        for row in range(len(block)):
            scores[np.uint64(first + row)] += steps[at[row]]

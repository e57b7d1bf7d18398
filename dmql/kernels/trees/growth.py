"""Grows a tree a level at a time.

A large node has a histogram of all columns. It is summed from pieces of the rows, or is its
parent's less its sibling's. The pieces depend on the data alone, so threads change no sum.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.trees.bins import Binned
from dmql.kernels.trees.counts import count_rows
from dmql.kernels.trees.splits import split_nodes
from dmql.kernels.trees.state import NODE, NOWHERE, ROUTE, ROW, Growth, Level, Tree, new_scratch
from dmql.kernels.workers import check_stop, parallel_map, slices

_ROWS_PER_CELL = 4
"""A histogram is kept where it sums this many rows, so that all take less room than the data."""
_FEWEST_LARGE_ROWS = 2048
_CELLS_PER_PIECE = 1 << 21
_EFFORT_PER_CALL = 1 << 19
_MOST_NODE_CELLS = 1 << 26


class TooLargeError(Exception):
    """The nodes, each with its count of every class, would take gigabytes."""


def check_size(nodes: int, slots: int) -> None:
    if nodes * slots > _MOST_NODE_CELLS:
        raise TooLargeError


def rows_of(values: Array | float, slots: Array | int, masses: Array | float, size: int) -> Array:
    rows = memory.empty(size, ROW)
    rows["value"], rows["slot"], rows["mass"] = values, slots, masses
    rows["index"] = np.arange(size, dtype=np.uint32)
    return rows


def grow(
    binned: Binned,
    rows: Array,
    slots: int,
    growth: Growth,
    seed: int = 0,
    least_loss: Callable[[list[Tree]], float] = lambda _: 0.0,
) -> Tree:
    """It overwrites `rows`.

    `least_loss` is given the levels so far, and says what loss a node needs to be split.
    """
    return _Grower(binned, rows, slots, growth, seed).grow(least_loss)


def end_to_end(parts: Sequence[Array]) -> Array:
    """As bytes, since NumPy would copy records a field at a time."""
    return memory.joined([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def joined(levels: list[Tree]) -> Tree:
    return Tree(*map(end_to_end, zip(*levels, strict=True)))


class _Grower:
    def __init__(self, binned: Binned, rows: Array, slots: int, growth: Growth, seed: int) -> None:
        self.binned, self.slots, self.growth = binned, slots, growth
        self.width = max(len(binned.columns), 1)
        self.starts = binned.columns["start"] * slots
        self.cells = len(binned.least) * slots
        self.large = max(_FEWEST_LARGE_ROWS, _ROWS_PER_CELL * self.cells // self.width)
        if growth.columns_tried:  # Such a node needs few of its columns counted.
            self.large = len(rows) + 1
        self.effort_a_row = (growth.columns_tried or self.width) * slots
        is_small = len(rows) * self.effort_a_row < _EFFORT_PER_CALL
        self.scratch = new_scratch(binned.columns, slots, len(rows)) if is_small else None
        """A small tree takes each level in one call."""
        self.route_count = 0
        self.routes = memory.empty(len(rows), ROUTE)
        self.level = Level(
            rows=rows,
            next_rows=memory.empty(len(rows), ROW),
            branch_ends=memory.empty(len(rows), np.int64),
            begins=np.zeros(1, np.int64),
            ends=np.full(1, len(rows), np.int64),
            tree=self._blank(1),
            histogram_of=np.full(1, NOWHERE, np.int64),
            histograms=np.empty((0, self.cells), np.complex128),
            first_node=0,
            least_loss=0.0,
            seed=seed,
        )

    def _blank(self, size: int) -> Tree:
        masses, outputs = np.empty((2, size, self.slots))
        return Tree(np.zeros(size, NODE), self.routes, masses, outputs, np.empty(size))

    def grow(self, least_loss: Callable[[list[Tree]], float]) -> Tree:
        levels: list[Tree] = []
        parents = self.level
        while len(self.level.begins):
            if len(levels) < self.growth.max_depth:
                if len(self.level.rows) >= self.large:
                    self._count(parents)
                self._split(least_loss(levels))
            else:
                self._split(np.inf)
            parents = self.level
            levels.append(self._descend())
        return joined(levels)

    def _count(self, parents: Level) -> None:
        level = self.level
        sizes = level.ends - level.begins
        is_counted = sizes >= self.large
        if not is_counted.any():
            return
        nodes = parents.tree.nodes
        pairs = np.flatnonzero((nodes["branches"] == 2) & (parents.histogram_of != NOWHERE))
        first = nodes["first_child"][pairs] - level.first_node
        is_swapped = sizes[first] < sizes[first + 1]
        larger, smaller = first + is_swapped, first + ~is_swapped
        pairs, larger, smaller = (of[is_counted[larger]] for of in (pairs, larger, smaller))
        is_counted[larger], is_counted[smaller] = False, True

        counted = np.flatnonzero(is_counted)
        level.histogram_of[[*counted, *larger]] = np.arange(len(counted) + len(larger))
        piece_size = max(_CELLS_PER_PIECE // self.width, self.large)
        pieces = [
            (at, level.rows[level.begins[node] : level.ends[node]][piece])
            for at, node in enumerate(counted)
            for piece in slices(int(sizes[node]), piece_size)
        ]
        sums = memory.empty((len(pieces), self.cells), np.complex128)

        def count(group: range) -> None:
            for at in group:
                count_rows(pieces[at][1], self.binned.codes, self.starts, self.slots, sums[at])

        efforts = np.array([len(rows) * self.width for _, rows in pieces])
        parallel_map(count, _groups(efforts))
        histograms = memory.zeros((len(counted) + len(larger), self.cells), np.complex128)
        for (at, _), part in zip(pieces, sums, strict=True):
            histograms[at] += part
        for whole, part, rest in zip(
            parents.histogram_of[pairs],
            level.histogram_of[smaller],
            histograms[len(counted) :],
            strict=True,
        ):
            np.subtract(parents.histograms[whole], histograms[part], out=rest)
        self.level = level._replace(histograms=histograms)

    def _split(self, least_loss: float) -> None:
        level = self.level._replace(least_loss=least_loss)
        if self.scratch:
            check_stop()
            split_nodes(self.growth, self.binned, level, 0, len(level.begins), self.scratch)
            return
        sizes, is_summed = level.ends - level.begins, level.histogram_of != NOWHERE
        efforts = np.where(is_summed, 8 * (sizes + self.cells), sizes * self.effort_a_row)

        def split(nodes: range) -> None:
            largest = sizes[nodes.start : nodes.stop].max()
            scratch = new_scratch(self.binned.columns, self.slots, largest)
            split_nodes(self.growth, self.binned, level, nodes.start, nodes.stop, scratch)

        parallel_map(split, _groups(efforts))

    def _descend(self) -> Tree:
        """Moves on to the children of the nodes just split, and returns those nodes."""
        level = self.level
        nodes, first_node = level.tree.nodes, level.first_node + len(level.begins)
        child_count, route_count = _number_children(nodes, first_node, self.route_count)
        check_size(first_node + child_count, self.slots)
        begins, ends, histogram_of = np.empty((3, child_count), np.int64)
        histogram_of.fill(NOWHERE)
        routes = np.empty(route_count, ROUTE)
        _gather_children(nodes, level.begins, level.branch_ends, self.routes, begins, ends, routes)
        self.route_count += route_count
        self.level = level._replace(
            rows=level.next_rows,
            next_rows=level.rows,
            begins=begins,
            ends=ends,
            tree=self._blank(len(ends)),
            histogram_of=histogram_of,
            first_node=first_node,
        )
        return level.tree._replace(routes=routes)


@kernel
def _number_children(nodes: Array, first_child: int, first_route: int) -> tuple[int, int]:
    """Returns how many children and routes the nodes have."""
    children = routes = 0
    for at in range(len(nodes)):
        nodes[at].first_child, nodes[at].first_route = first_child + children, first_route + routes
        children, routes = children + nodes[at].branches, routes + nodes[at].routes
    return children, routes


@kernel
def _gather_children(
    nodes: Array,
    starts: Array,
    branch_ends: Array,
    written_routes: Array,
    begins: Array,
    ends: Array,
    routes: Array,
) -> None:
    """Splitting has left each node's branches' ends, and its routes, where its rows start."""
    child = route = 0
    for at in range(len(nodes)):
        for branch in range(nodes[at].branches):
            begins[child] = ends[child - 1] if branch else starts[at]
            ends[child] = branch_ends[starts[at] + branch]
            child += 1
        for own in range(nodes[at].routes):
            routes[route] = written_routes[starts[at] + own]
            route += 1


def _groups(efforts: Array) -> list[range]:
    """Neighbouring tasks that together are worth handing to a thread."""
    calls = efforts.cumsum() // _EFFORT_PER_CALL
    bounds = [0, *(np.flatnonzero(calls[1:] != calls[:-1]) + 1).tolist(), len(efforts)]
    return [range(*ends) for ends in pairwise(bounds)]


def runs(begins: Array, lengths: Array) -> tuple[Array, Array]:
    """The places in all the runs, and where each run starts among those."""
    starts = lengths.cumsum() - lengths
    places = (begins - starts).repeat(lengths)
    return places + np.arange(len(places)), starts

"""The cells of several cuboids, numbered end to end."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels.segments import Columns, Cuboid, places_in
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import inverse
from dmql.planner.vocabulary import Speller


class Members:
    """Each attribute's items, by code."""

    def __init__(self, items: list[pa.Array]) -> None:
        self.items = items
        self.widths = [max(len(own), 1) for own in items]
        self.firsts = np.cumsum([0, *map(len, items)])

    @cached_property
    def ascending(self) -> tuple[Array, Speller]:
        """Each item's place in the order that results list them, and how to spell those."""
        every = pa.concat_arrays([arrays.strings([]), *self.items])
        order = pc.sort_indices(every)
        return inverse(arrays.to_numpy(order)), Speller(every.take(order))

    def shape(self, columns: Columns) -> list[int]:
        return [self.widths[column] for column in columns]


class Cells:
    def __init__(self, members: Members, cuboids: dict[Columns, Cuboid]) -> None:
        self.members, self.cuboids = members, cuboids
        self.totals = np.concatenate([cuboid.totals for cuboid in cuboids.values()])
        self._columns = list(cuboids)
        self._starts = np.cumsum([0, *(len(cuboid.totals) for cuboid in cuboids.values())])
        self.ranges = dict(zip(cuboids, map(slice, self._starts, self._starts[1:]), strict=False))

    def __len__(self) -> int:
        return len(self.totals)

    def homes(self, cells: Array) -> Array:
        """The number of each one's cuboid."""
        return np.searchsorted(self._starts, cells, side="right") - 1

    def lengths(self, cells: Array) -> Array:
        return np.array([len(columns) for columns in self._columns])[self.homes(cells)]

    def conditions(self, cell: int) -> tuple[Columns, Array]:
        home = int(self.homes(np.array(cell)))
        columns = self._columns[home]
        return columns, self.cuboids[columns].codes[:, cell - self._starts[home]]

    def find(self, columns: Columns, codes: Array) -> Array:
        """The numbers of cells that a cuboid is known to have."""
        places = places_in(self.cuboids[columns], codes, self.members.shape(columns))
        return self.ranges[columns].start + places

    def ancestors(self, columns: Columns, coarser: Columns) -> Array:
        """For each cell of a cuboid, the one that holds it in another."""
        return self.find(coarser, self.cuboids[columns].codes[list(map(columns.index, coarser))])

    def spell(self, cells: Array) -> pa.ChunkedArray:
        places, speller = self.members.ascending
        offsets = np.append(0, np.cumsum(self.lengths(cells)))
        items, homes = np.empty(offsets[-1], np.uint32), self.homes(cells)
        order = np.argsort(homes, kind="stable")
        for rows in (
            np.split(order, np.flatnonzero(np.diff(homes[order])) + 1) if len(cells) else ()
        ):
            columns = self._columns[homes[rows[0]]]
            codes = self.cuboids[columns].codes[:, cells[rows] - self.ranges[columns].start]
            own = np.sort(places[codes.T + self.members.firsts[list(columns)]], axis=1)
            items[offsets[rows, None] + np.arange(len(columns))] = own
        return speller.chunked(offsets, items)

"""The cuboids of a cube."""

from collections.abc import Iterator
from itertools import count

from dmql.errors import Error, Span

MOST_CUBOIDS = 4096


class Lattice:
    """A cuboid is its levels in ascending order, so each is reached by one path."""

    def __init__(self, parents: list[frozenset[int]], always: int, place: Span) -> None:
        """`parents` are the levels that each level needs. The first `always` are never left out."""
        self._parents, self._always, self._place = parents, always, place
        self._visits = count()

    def finer(self, cuboid: tuple[int, ...]) -> list[int]:
        """The levels that can extend it."""
        if next(self._visits) > MOST_CUBOIDS:
            hint = "Name fewer levels after BY, or keep just the large cells with HAVING."
            raise Error(f"The cube has more than {MOST_CUBOIDS:,} cuboids.", self._place, hint)
        if not self.has(cuboid):
            return [len(cuboid)]
        later = range(max(cuboid, default=-1) + 1, len(self._parents))
        return [level for level in later if self._parents[level].issubset(cuboid)]

    def has(self, cuboid: tuple[int, ...]) -> bool:
        return len(cuboid) >= self._always

    def all(self, cuboid: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
        if self.has(cuboid):
            yield cuboid
        for level in self.finer(cuboid):
            yield from self.all((*cuboid, level))

"""Lists of small whole numbers, end to end."""

from typing import NamedTuple

import numpy as np

from dmql.kernels import memory
from dmql.kernels.jit import Array, kernel
from dmql.kernels.layout import Pairs


class Bags(NamedTuple):
    starts: Array  # By bag, and then the number of members.
    members: Array

    @staticmethod
    def of(owners: Array, members: Array, size: int, limit: int = 2**32) -> "Bags":
        """Members keep their order, and those from `limit` on are left out."""
        starts, listed = memory.zeros(size + 2, np.uint32), memory.empty(len(members), np.uint32)
        _group(owners, members, limit, starts, listed)
        return Bags(starts[:-1], listed[: starts[-1]])

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def pairs(self) -> Pairs:
        owners = memory.empty(len(self.members), np.uint32)
        _list_owners(self.starts, owners)
        return Pairs(owners, self.members, self.size)


@kernel
def _group(owners: Array, members: Array, limit: int, starts: Array, listed: Array) -> None:
    for at in range(len(members)):
        starts[owners[at] + 2] += members[at] < limit
    for bag in range(2, len(starts)):
        starts[bag] += starts[bag - 1]
    for at in range(len(members)):
        if members[at] < limit:
            listed[starts[owners[at] + 1]] = members[at]
            starts[owners[at] + 1] += 1


@kernel
def _list_owners(starts: Array, owners: Array) -> None:
    for bag in range(len(starts) - 1):
        for at in range(starts[bag], starts[bag + 1]):
            owners[at] = bag

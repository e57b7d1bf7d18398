"""Disjoint sets, as a forest in which each member knows its parent."""

from dmql.kernels.jit import Array, inner


@inner
def root_of(parents: Array, member: int) -> int:
    """Halves the path as it goes."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member

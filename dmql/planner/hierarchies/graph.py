"""Concepts and their parents: a tree, or a DAG."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from dmql.errors import Error, Span
from dmql.planner.hierarchies.ladder import ALL

MOST_LEVELS = 100


class Graph:
    """A concept's depth is that of its longest path, with 1 for those just under `all`."""

    def __init__(self, links: Iterable[Sequence[str | None]], name: str, place: Span) -> None:
        self.parents: dict[str, list[str]] = defaultdict(list)
        for child, parent in links:
            if child is not None:
                own = self.parents[child]
                if parent is not None and not is_top(parent) and parent not in own:
                    own.append(parent)
        self.inner = {parent for parents in self.parents.values() for parent in parents}
        self.depths: dict[str, int] = {}
        sorter = TopologicalSorter(
            {concept: self.parents[concept] for concept in sorted(self.inner)}
        )
        try:
            ordered = [*sorter.static_order(), *(self.parents.keys() - self.inner)]
        except CycleError as cycle:
            circle = " < ".join(reversed(cycle.args[1]))
            raise Error(f"The hierarchy {name} has a cycle: {circle}.", place) from None
        for concept in ordered:
            self.depths[concept] = 1 + max(
                map(self.depths.__getitem__, self.parents[concept]), default=0
            )
        if max(self.depths.values(), default=0) > MOST_LEVELS:
            raise Error(f"The hierarchy {name} has more than {MOST_LEVELS} levels.", place)
        self.parents = dict(self.parents)
        self._ancestors: dict[str, frozenset[str]] = {}

    @property
    def is_tree(self) -> bool:
        return all(len(parents) < 2 for parents in self.parents.values())

    def ancestors(self, concept: str) -> frozenset[str]:
        if concept not in self._ancestors:
            parents = self.parents.get(concept, [])
            self._ancestors[concept] = frozenset(parents).union(*map(self.ancestors, parents))
        return self._ancestors[concept]

    def descendants(self, concept: str) -> set[str]:
        above = {concept} | {inner for inner in self.inner if concept in self.ancestors(inner)}
        return {child for child, parents in self.parents.items() if not above.isdisjoint(parents)}

    def siblings(self, concept: str) -> set[str]:
        own = set(self.parents.get(concept, ()))
        if concept in self.parents and not own:
            return {other for other, parents in self.parents.items() if not parents}
        return {other for other, parents in self.parents.items() if not own.isdisjoint(parents)}

    def generalized(self, depth: int) -> dict[str, list[str]]:
        """What each concept becomes when it climbs each of its paths to a depth."""
        found: dict[str, list[str]] = {}
        for concept, own in self.depths.items():  # Parents come first.
            if own <= depth:
                found[concept] = [concept]
            elif len(parents := self.parents[concept]) == 1:
                found[concept] = found[parents[0]]
            else:
                reached = {member for parent in parents for member in found[parent]}
                found[concept] = sorted(reached.difference(*map(self.ancestors, reached)))
        return found


def is_top(concept: str) -> bool:
    return concept in (ALL, "ALL", "All", "ANY", "any") or concept.lower().startswith("all(")

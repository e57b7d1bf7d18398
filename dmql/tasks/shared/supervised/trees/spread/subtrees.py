"""Small nodes. Each one's rows go to an executor, which grows all that is below it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.bins import Binned, bin_columns, coded
from dmql.kernels.trees.state import Growth, Tree
from dmql.planner.encoding import group_rows
from dmql.tasks.shared.models.spread import Piece, SpreadRows
from dmql.tasks.shared.supervised.trees.examples import EXACT_ROWS, category_counts
from dmql.tasks.shared.supervised.trees.pruning import Pruner
from dmql.tasks.shared.supervised.trees.spread.sums import Target, places_in


class _Sent(NamedTuple):
    places: Array
    """Of each row's node, among the small ones."""
    values: Array
    target: Array


def whole_tree(rows: SpreadRows, target: Target, growth: Growth, pruner: Pruner) -> Tree:
    """For rows that are so few that the root is small."""
    grow = partial(_grow_whole, target, category_counts(rows.features), growth, pruner)
    [tree] = rows.exchange(_send_all, grow)
    return tree


def _send_all(piece: Piece) -> Iterator[tuple[int, _Sent]]:
    yield 0, _Sent(np.zeros(0), piece.rows.values, piece.target)


def _grow_whole(
    target: Target, categories: list[int | None], growth: Growth, pruner: Pruner, sent: list[_Sent]
) -> Tree:
    rows = _joined(sent)
    binned = bin_columns(rows.values, categories, is_exact=len(rows.target) <= EXACT_ROWS)
    return pruner.without_chance(target.examples(binned, rows.target).grow(growth, pruner=pruner))


def _joined(sent: list[_Sent]) -> _Sent:
    return _Sent(*map(np.hstack, zip(*sent, strict=True)))


class Subtrees(NamedTuple):
    target: Target
    bins: Binned
    growth: Growth
    pruner: Pruner
    nodes: Array
    depths: Array

    def grown(self, rows: SpreadRows, tree: Tree, most_rows: int) -> Iterator[tuple[int, Tree]]:
        """No executor gets more than twice so many rows at a time."""
        sizes = tree.masses[self.nodes].sum(axis=1).astype(np.int64)
        share = min(most_rows, -(-sizes.sum() // rows.chunk_count))
        receivers = np.unique((sizes.cumsum() - sizes) // share, return_inverse=True)[1]
        for answer in rows.exchange(
            partial(_send, tree, self.nodes, receivers), partial(_grow, self)
        ):
            yield from answer


def _send(tree: Tree, nodes: Array, receivers: Array, piece: Piece) -> Iterator[tuple[int, _Sent]]:
    places, count = places_in(tree, nodes, piece), int(receivers[-1]) + 1
    groups = group_rows(np.append(receivers, count).astype(np.uint32)[places], count + 1)
    for receiver, own in enumerate(groups[:-1]):
        if len(own):
            yield receiver, _Sent(places[own], piece.rows.take(own).values, piece.target[own])


def _grow(work: Subtrees, sent: list[_Sent]) -> list[tuple[int, Tree]]:
    rows, grown = _joined(sent), []
    sent.clear()
    first, last = int(rows.places.min()), int(rows.places.max())
    for place, own in enumerate(group_rows(rows.places - first, last - first + 1), first):
        binned = coded(rows.values.take(own, axis=1), work.bins)
        growth = work.growth._replace(max_depth=work.growth.max_depth - int(work.depths[place]))
        pruner = replace(work.pruner)
        tree = work.target.examples(binned, rows.target[own]).grow(growth, pruner=pruner)
        grown.append((int(work.nodes[place]), pruner.without_chance(tree)))
    return grown

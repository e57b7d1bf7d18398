"""Reads the arrays of a tree: its paths, and its SQL."""

from collections.abc import Iterator, Sequence

import numpy as np

from dmql.kernels.jit import Array
from dmql.kernels.trees.state import LEAF, NOWHERE, Tree
from dmql.kernels.workers import check_stop
from dmql.tasks.shared.supervised.trees.conditions import Condition, Writer, branch_conditions


def paths(tree: Tree) -> Iterator[tuple[int, list[Condition]]]:
    """Each leaf from left to right, with the conditions above it.

    Neighbouring conditions on one column become one, which is still the path of a tree.
    """
    pending: list[tuple[int, list[Condition]]] = [(0, [])]
    while pending:
        check_stop()
        at, path = pending.pop()
        node = tree.nodes[at]
        if node["column"] == LEAF:
            yield at, path
            continue
        is_repeat = bool(path) and path[-1].column == node["column"]
        children = [
            (at, [*path[:-1], path[-1] & own] if is_repeat else [*path, own])
            for at, own in enumerate(branch_conditions(node, tree.routes), node["first_child"])
        ]
        pending += reversed(children)


def columns_of(nodes: Array) -> list[int]:
    return np.unique(nodes["column"][nodes["column"] != LEAF]).tolist()


def columns_with_nulls(tree: Tree) -> set[int]:
    return set(tree.nodes["column"][tree.nodes["has_missing"] != 0].tolist())


def nested_cases(nodes: Array, routes: Array, results: Sequence[str], writer: Writer) -> list[str]:
    """For each root, the expression whose value is the result of the node that a row ends in."""
    expressions = dict(enumerate(results))
    for at in np.flatnonzero(nodes["column"] != LEAF)[::-1].tolist():
        check_stop()
        node = nodes[at]
        first, unseen = (
            int(node["first_child"]),
            int(node["unseen" if node["routes"] else "missing"]),
        )
        below = [expressions.pop(first + branch) for branch in range(node["branches"])]
        otherwise = results[at] if unseen == NOWHERE else below[unseen]
        cases = [
            f"WHEN {writer.write(condition)} THEN {result}"
            for condition, result in zip(branch_conditions(node, routes), below, strict=True)
            if result != otherwise
        ]
        expressions[at] = f"CASE {' '.join(cases)} ELSE {otherwise} END" if cases else otherwise
    return list(expressions.values())

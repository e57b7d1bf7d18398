"""A tree's paths as a list of rules, each cut to the conditions that it needs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels.holders import packed
from dmql.kernels.jit import Array
from dmql.kernels.tree_state import Tree
from dmql.kernels.tree_walk import end_nodes
from dmql.kernels.workers import check_stop
from dmql.tasks.supervised.model import Training
from dmql.tasks.supervised.rules.rule_list import RuleList, coverage
from dmql.tasks.supervised.trees.conditions import Condition
from dmql.tasks.supervised.trees.shape import columns_with_nulls, paths


def rules_of(tree: Tree, training: Training) -> RuleList:
    """The rules give each training row the tree's class, in whatever order they are tried."""
    drafts = [own for own in _without_redundant(_shortened(tree, training)) if own.conditions]
    rules = [draft.conditions for draft in drafts]
    listed = RuleList.of(rules, [draft.prediction for draft in drafts], training)
    # With no rule, the tree's leaves all predict alike. Weights may make that the rarer class.
    listed.classes[-1] = tree.outputs[0].argmax()
    sizes = listed.counts[:-1].sum(axis=1)
    confidences = listed.counts[np.arange(len(rules)), listed.classes[:-1]] / sizes
    order = [*np.lexsort((-sizes, -confidences)), len(rules)]
    weighed = listed.probabilities[order] * (tree.outputs[0] / tree.masses[0])
    return RuleList(
        [listed.rules[place] for place in order],
        listed.classes[order],
        listed.counts[order],
        weighed / weighed.sum(axis=1, keepdims=True),
    )


class _Draft(NamedTuple):
    conditions: list[Condition]
    prediction: int
    rows: Array  # A bit for each that passes.


def _shortened(tree: Tree, training: Training) -> list[_Draft]:
    """From the leaf up, a condition goes if no row of another predicted class then passes."""
    classes, covered = tree.outputs.argmax(axis=1), coverage(training.rows)
    predicted, nullable = classes[end_nodes(tree, training.rows.values)], columns_with_nulls(tree)
    drafts = []
    for leaf, path in paths(tree):
        rule = [half for own in path for half in _halves(own.as_written(own.column in nullable))]
        others = packed(predicted != classes[leaf])
        for condition in rule[::-1]:
            shorter = [own for own in rule if own is not condition]
            rule = rule if (covered(shorter) & others).any() else shorter
        rule = _one_a_column(rule)
        drafts.append(_Draft(rule, classes[leaf], covered(rule)))
    return drafts


def _halves(condition: Condition) -> list[Condition]:
    if condition.low is None or condition.high is None:
        return [condition]
    return [condition._replace(high=None), condition._replace(low=None)]


def _one_a_column(rule: list[Condition]) -> list[Condition]:
    merged: dict[int, Condition] = {}
    for own in rule:
        merged[own.column] = merged[own.column] & own if own.column in merged else own
    return list(merged.values())


def _without_redundant(drafts: list[_Draft]) -> Iterator[_Draft]:
    """Those that cover a row which no larger one does."""
    left = ~np.zeros_like(drafts[0].rows)
    for draft in sorted(drafts, key=lambda draft: -int(np.bitwise_count(draft.rows).sum())):
        check_stop()
        if (draft.rows & left).any():
            left &= ~draft.rows
            yield draft

"""A tree's paths as a list of rules, each cut to the conditions that it needs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmql.kernels.contrasts.holders import packed
from dmql.kernels.jit import Array
from dmql.kernels.trees.state import Tree
from dmql.kernels.trees.walk import end_nodes
from dmql.kernels.workers import check_stop
from dmql.tasks.shared.supervised.model import Training
from dmql.tasks.shared.supervised.rules.rule_list import RuleList, coverage
from dmql.tasks.shared.supervised.trees.conditions import Condition
from dmql.tasks.shared.supervised.trees.shape import columns_with_nulls, paths


def rules_of(tree: Tree, training: Training) -> RuleList:
    """The rules give each training row the tree's class, in whatever order they are tried."""
    classes = tree.outputs.argmax(axis=1)
    rules = [(rule, classes[leaf]) for leaf, rule in written_paths(tree)]
    listed = simplified(rules, classes[end_nodes(tree, training.rows.values)], training)
    # With no rule, the tree's leaves all predict alike. Weights may make that the rarer class.
    listed.classes[-1] = classes[0]
    weighed = listed.probabilities * (tree.outputs[0] / tree.masses[0])
    return replace(listed, probabilities=weighed / weighed.sum(axis=1, keepdims=True))


def written_paths(tree: Tree) -> Iterator[tuple[int, list[Condition]]]:
    nullable = columns_with_nulls(tree)
    for leaf, path in paths(tree):
        yield leaf, [own.as_written(own.column in nullable) for own in path]


def simplified(
    exclusive: list[tuple[list[Condition], int]], predicted: Array, training: Training
) -> RuleList:
    """From rules with their classes, of which each row passes one: `predicted` is its class."""
    shortened = _shortened(exclusive, predicted, training)
    drafts = [own for own in _without_redundant(shortened) if own.conditions]
    rules = [draft.conditions for draft in drafts]
    listed = RuleList.of(rules, [draft.prediction for draft in drafts], training)
    sizes = listed.counts[:-1].sum(axis=1)
    confidences = listed.counts[np.arange(len(rules)), listed.classes[:-1]] / sizes
    order = [*np.lexsort((-sizes, -confidences)), len(rules)]
    return RuleList(
        [listed.rules[place] for place in order],
        listed.classes[order],
        listed.counts[order],
        listed.probabilities[order],
    )


class _Draft(NamedTuple):
    conditions: list[Condition]
    prediction: int
    rows: Array  # A bit for each that passes.


def _shortened(
    exclusive: list[tuple[list[Condition], int]], predicted: Array, training: Training
) -> list[_Draft]:
    """From the last up, a condition goes if no row of another predicted class then passes."""
    covered, drafts = coverage(training.rows), []
    for conditions, prediction in exclusive:
        check_stop()
        rule = [half for own in conditions for half in _halves(own)]
        others = packed(predicted != prediction)
        for condition in rule[::-1]:
            shorter = [own for own in rule if own is not condition]
            rule = rule if (covered(shorter) & others).any() else shorter
        rule = _one_a_column(rule)
        drafts.append(_Draft(rule, prediction, covered(rule)))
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

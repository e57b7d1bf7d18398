"""A tree's paths as a list of rules, each cut to the conditions that it needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import and_
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels.jit import Array
from dmql.kernels.tree_state import Tree
from dmql.kernels.tree_walk import end_nodes
from dmql.kernels.workers import check_stop
from dmql.planner import arrays
from dmql.planner.features.rows import Rows
from dmql.tasks.supervised.model import Model, Training, Variables
from dmql.tasks.supervised.trees.conditions import Condition, Writer, condition_lists
from dmql.tasks.supervised.trees.shape import columns_with_nulls, paths


@dataclass(frozen=True)
class TreeRules(Model):
    """The first rule that a row passes decides. The last has no conditions, and takes the rest."""

    rules: list[list[Condition]]
    classes: Array
    counts: Array
    """By rule and class, the training rows that pass it."""
    probabilities: Array

    def _deciding(self, rows: Rows) -> Array:
        deciding = np.empty(len(rows), np.int64)
        undecided = np.arange(len(rows))
        for place, rule in enumerate(self.rules):
            passing = undecided
            for condition in rule:
                passing = passing[condition.passes(rows.values[condition.column].take(passing))]
            deciding[undecided] = -1
            deciding[passing] = place
            undecided = undecided[deciding.take(undecided) < 0]
        return deciding

    def predict(self, rows: Rows) -> Array:
        return self.classify(rows)[1]

    def classify(self, rows: Rows) -> tuple[Array, Array]:
        deciding = self._deciding(rows)
        return self.classes[deciding], self.probabilities[deciding]

    def covers(self, rows: Rows, place: int) -> Array:
        if not self.rules[place]:
            return self._deciding(rows) == place
        return reduce(and_, (own.passes(rows.values[own.column]) for own in self.rules[place]))

    def used(self) -> set[int]:
        return {condition.column for rule in self.rules for condition in rule}

    def table(self, variables: Variables) -> pa.Table:
        writer, counts = Writer(variables.features, is_sql=False), self.counts.sum(axis=1)
        confidences = self.counts[np.arange(len(counts)), self.classes] / np.maximum(counts, 1)
        return arrays.table_of(
            {
                "conditions": condition_lists([list(map(writer.write, r)) for r in self.rules]),
                "prediction": variables.classes.take(arrays.to_arrow(self.classes)),
                "count": arrays.to_arrow(counts),
                "confidence": arrays.to_arrow(confidences, nulls=counts == 0),
            }
        )

    def sql(self, variables: Variables) -> str:
        writer = Writer(variables.features, is_sql=True)
        *results, default = (variables.literals[own] for own in self.classes)
        cases = [
            f"WHEN {' AND '.join(map(writer.write, rule))} THEN {result}"
            for rule, result in zip(self.rules, results, strict=False)
        ]
        return "\n".join(["CASE", *cases, f"ELSE {default}", "END"]) if cases else default


def rules_of(tree: Tree, training: Training) -> TreeRules:
    """The rules give each training row the tree's class, in whatever order they are tried."""
    values, classes = training.rows.values, tree.outputs.argmax(axis=1)
    predicted, nullable = classes[end_nodes(tree, values)], columns_with_nulls(tree)
    everything = np.packbits(np.ones(len(predicted), np.bool_))

    @cache
    def passing(condition: Condition) -> Array:
        return np.packbits(condition.passes(values[condition.column]))

    def covered(rule: list[Condition]) -> Array:
        return reduce(and_, map(passing, rule), everything)

    drafts = []
    for leaf, path in paths(tree):
        rule = [half for own in path for half in _halves(own.as_written(own.column in nullable))]
        others = np.packbits(predicted != classes[leaf])
        for condition in rule[::-1]:
            shorter = [own for own in rule if own is not condition]
            rule = rule if (covered(shorter) & others).any() else shorter
        rule = _one_a_column(rule)
        drafts.append(_Draft(rule, classes[leaf], covered(rule)))

    found = []
    for rule, own, rows in _without_redundant(drafts):
        members = np.flatnonzero(np.unpackbits(rows))
        counts = np.bincount(training.target[members], minlength=training.class_count)
        found.append((rule, own, counts))
    found.sort(key=lambda one: (-one[2][one[1]] / one[2].sum(), -one[2].sum()))
    if found[-1][0]:
        found.append(([], classes[0], np.zeros(training.class_count, np.int64)))
    rules, own_classes, all_counts = zip(*found, strict=True)
    weighed = np.array(all_counts) * (tree.outputs[0] / tree.masses[0])
    weighed[-1] = tree.outputs[0]
    probabilities = weighed / weighed.sum(axis=1, keepdims=True)
    return TreeRules(list(rules), np.array(own_classes), np.array(all_counts), probabilities)


class _Draft(NamedTuple):
    conditions: list[Condition]
    prediction: int
    rows: Array  # A bit for each that passes.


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

"""Matches rules against a template such as P(X, W) ^ Q(X, Y) => buys(X, Z)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.kernels.itemsets.rules import ANTECEDENT, CONSEQUENT
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode
from dmql.planner.vocabulary import Vocabulary
from dmql.tasks.shared.patterns.search import Found


class _Slot(NamedTuple):
    """A predicate, which one item of a rule must fill."""

    side: int
    allowed: Array
    attribute_variable: str | None
    value_variable: str | None


class Template:
    def __init__(
        self, pattern: tree.Metapattern, vocabulary: Vocabulary, notices: list[str]
    ) -> None:
        self.lengths = (len(pattern.antecedent), len(pattern.consequent))
        self._slots = [
            _slot(side, predicate, vocabulary, notices)
            for side, predicates in enumerate((pattern.antecedent, pattern.consequent))
            for predicate in predicates
        ]
        # The levels of one attribute are one predicate.
        bases = np.unique(
            [a.expression.base.sql for a in vocabulary.attributes], return_inverse=True
        )[1]
        self._attributes = np.repeat(bases, np.diff(vocabulary.starts))
        self._values = np.zeros(len(vocabulary), np.uint32)
        variables = [slot.value_variable for slot in self._slots if slot.value_variable]
        if len(set(variables)) < len(variables):
            self._values = encode(pa.chunked_array(vocabulary.values)).codes
        # Items that no slot can tell apart share a kind, so that few rules need matching.
        traits = np.column_stack(
            [self._attributes, self._values, *(s.allowed for s in self._slots)]
        )
        self._kinds = np.unique(traits, axis=0, return_inverse=True)[1]

    def allowed(self, side: int) -> Array:
        return np.any([slot.allowed for slot in self._slots if slot.side == side], axis=0)

    def matches(self, rules: Array, found: Found) -> Array:
        """Flags the rules that fit, among those whose sides have the right lengths."""
        patterns = found.patterns
        cells = [
            patterns.offsets[rules[:, column], None] + np.arange(length)
            for column, length in zip((ANTECEDENT, CONSEQUENT), self.lengths, strict=True)
        ]
        items = found.codes[patterns.items[np.hstack(cells)]]
        _, examples, places = np.unique(
            self._kinds[items], axis=0, return_index=True, return_inverse=True
        )
        fits = [self._fits(list(enumerate(items[row])), self._slots, {}) for row in examples]
        return np.array(fits, np.bool_)[places]

    def _fits(
        self,
        items: list[tuple[int, int]],
        slots: Sequence[_Slot],
        bound: dict[tuple[str, str], int],
    ) -> bool:
        if not slots:
            return True
        slot = slots[0]
        for position, item in items:
            if slot.side != (position >= self.lengths[0]) or not slot.allowed[item]:
                continue
            own = {}
            if slot.attribute_variable:
                own["attribute", slot.attribute_variable] = self._attributes[item]
            if slot.value_variable:
                own["value", slot.value_variable] = self._values[item]
            agrees = all(bound.get(variable, value) == value for variable, value in own.items())
            if agrees and self._fits(
                [i for i in items if i[0] != position], slots[1:], bound | own
            ):
                return True
        return False


def _slot(
    side: int, predicate: tree.Predicate, vocabulary: Vocabulary, notices: list[str]
) -> _Slot:
    name, argument = predicate.name, predicate.argument
    is_attribute = len(name.text) > 1 and bool(vocabulary.find_attributes(name.text))
    is_variable = name.span.text.isupper() and name.span.text.isidentifier() and not is_attribute
    allowed = np.ones(len(vocabulary), np.bool_)
    if not is_variable:
        allowed = vocabulary.of_attributes(vocabulary.named_attributes(name))
    if argument.kind != "word":
        allowed &= vocabulary.named([argument.text], notices)
    return _Slot(
        side,
        allowed,
        name.text if is_variable else None,
        argument.text if argument.kind == "word" else None,
    )

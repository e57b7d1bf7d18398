"""What ANALYZE names: a class or a number."""

from dataclasses import replace

import numpy as np

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.bins import DEFAULT_BINS, equal_frequency
from dmql.planner.expression import Expression
from dmql.planner.features.feature import WHOLE, Feature, kind_of
from dmql.planner.features.reader import Bound
from dmql.planner.hierarchies.ladder import Step
from dmql.planner.hierarchies.naming import expression_of
from dmql.planner.measures import bind_aggregate, is_aggregate
from dmql.planner.options import Settings, parse_number
from dmql.planner.task import Request

MOST_CLASSES = 1000

_MOST_FRACTIONS = 20


def bind_target(request: Request, *, is_class: bool) -> Bound:
    source, analyzed, statement = request.source, request.clauses.analyze, request.statement
    what = "class" if is_class else "number"
    if not analyzed:
        assert isinstance(statement, tree.Mine)
        head = statement.span.part(0, len(statement.head))
        hint = f"Name it after ANALYZE, as in {statement.head} ANALYZE column FROM ..."
        raise Error(f"This statement does not say which {what} to learn.", head, hint)
    if analyzed[1:]:
        raise Error(f"A model learns one {what}.", analyzed[1].expression, "Mine one for each.")
    if is_aggregate(analyzed[0].expression, source, columns_first=not source.keys):
        target = bind_aggregate(analyzed[0], source)
    else:
        target = source.expression(analyzed[0])
    if not is_class and kind_of(target) != "number":
        message = f"{target.name} is {target.type}, and MINE PREDICTION learns a number."
        raise Error(message, target.span, "For classes, write MINE CLASSIFICATION.")
    return _as_class(target, request) if is_class else Bound(Feature.of(target), target)


def _as_class(target: Expression, request: Request) -> Bound:
    """A measurement's classes are the concepts of its hierarchy, or else ranges."""
    source, bins = request.source, None
    is_free = not target.step and not target.is_pinned and not source.keys
    is_measurement = target.is_numeric and not WHOLE.fullmatch(target.type)
    if is_free and (is_measurement or source.hierarchies.is_used_for(target)):
        ladders = source.hierarchies.declared(target, is_asked=False)
        if ladders and (level := ladders[0].above(0)):
            target = replace(expression_of(Step(ladders[0], level)), span=target.span)
        elif is_measurement and "bins" not in request.settings:
            bins = equal_frequency(source, target, DEFAULT_BINS, _MOST_FRACTIONS + 1)
    if bins:
        source.context.notices.append(
            f"Cut {target.name} into ranges with about equal numbers of rows, as its classes. "
            "To learn the number itself, write MINE PREDICTION."
        )
    return Bound(Feature.of(target, "category", bins=bins), target)


def check_classes(target: Feature, request: Request) -> None:
    if len(target.categories) > MOST_CLASSES:
        raise Error(
            f"{target.name} has {len(target.categories):,} values, "
            f"and a model tells at most {MOST_CLASSES:,} classes apart.",
            request.clauses.analyze[0].expression,
            "For a number, write MINE PREDICTION.",
        )


def class_weights(settings: Settings, target: Feature, counts: Array) -> Array | None:
    """By class, from their counts. The rows' weights average 1."""
    if "weights" not in settings:
        return None
    given: tree.Values = settings["weights"]
    weights = np.ones(len(counts))
    for element in given.elements:
        if isinstance(element, tree.Scalar) and element.text.lower() == "balanced":
            weights /= np.maximum(counts, 1)
            continue
        weight = parse_number(element.value.text) if isinstance(element, tree.Labelled) else None
        if not isinstance(element, tree.Labelled) or weight is None or weight <= 0:
            hint = "Write weights = balanced, or weights = ('yes' = 5, 'no' = 1)."
            raise Error("A weight is a class, =, and a number above 0.", element.span, hint)
        weights[class_code(target, element.attribute)] *= float(weight)
    return weights * counts.sum() / (weights @ counts)


def class_code(target: Feature, name: tree.Scalar) -> int:
    label = name.text.lower() if target.type == "BOOLEAN" else name.text
    if label not in target.categories:
        raise unknown("class", name.text, target.categories, name.span)
    return target.categories.index(label)

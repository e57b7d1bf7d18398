"""What ANALYZE names: a class or a number."""

import numpy as np

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.features.feature import Feature, kind_of
from dmql.planner.features.reader import Bound
from dmql.planner.measures import bind_aggregate, is_aggregate
from dmql.planner.options import Settings, parse_number
from dmql.planner.task import Request

MOST_CLASSES = 1000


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
    return Bound(Feature.of(target, "category" if is_class else "number"), target)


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
        name = element.attribute
        label = name.text.lower() if target.type == "BOOLEAN" else name.text
        if label not in target.categories:
            raise unknown("class", name.text, target.categories, name.span)
        weights[target.categories.index(label)] *= float(weight)
    return weights * counts.sum() / (weights @ counts)

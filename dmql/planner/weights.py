"""A number of each row that ANALYZE names, such as a link's weight or a rating."""

import numpy as np

from dmql.errors import Error
from dmql.planner.arrays import Array
from dmql.planner.expression import Expression
from dmql.planner.measures import is_aggregate
from dmql.planner.task import Request


def analyzed_number(request: Request, role: str) -> Expression | None:
    if not (selections := request.clauses.analyze):
        return None
    place = selections[-1].expression
    if selections[1:] or is_aggregate(place, request.source, columns_first=True):
        raise Error(f"ANALYZE takes one column here, which has each row's {role}.", place)
    number = request.source.expression(selections[0])
    if not number.is_numeric and number.type != "BOOLEAN":
        raise Error(f"A {role} is a number, and {number.name} is {number.type}.", place)
    return number


def check_weights(weights: Array, column: Expression) -> None:
    if len(faulty := weights[(weights < 0) | np.isinf(weights)]):
        message = f"A weight is a finite number from 0 up, and {column.name} has {faulty.min():g}."
        raise Error(message, column.span)

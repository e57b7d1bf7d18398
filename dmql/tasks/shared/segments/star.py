"""Which of the columns that a star brings in would make telling segments."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute, without_keys
from dmql.planner.classes import is_star
from dmql.planner.task import Request
from dmql.wording import some

_FEW_MEMBERS = 1000
_SAMPLE = 1 << 12

Coded = tuple[pa.Array, Array]
"""An attribute's items, and each row's code."""


def worth_mining(
    request: Request,
    attributes: list[Attribute],
    coded: list[Coded],
    along: tuple[str, Array] | None,
) -> list[int]:
    """Their places. `along` is what segments are compared along: its name, and each row's value."""
    named = {own.expression for own in request.clauses.attributes if not is_star(own)}
    kept = list(range(len(coded)))

    def leave_out(is_useless: Callable[[int], bool], reason: str) -> None:
        gone = [i for i in kept if attributes[i].expression.span not in named and is_useless(i)]
        if 0 < len(gone) < len(kept):
            names = some([attributes[index].name for index in gone])
            request.context.notices.append(f"Left out {names}, {reason}.")
            kept[:] = [index for index in kept if index not in gone]

    def is_named_key(index: int) -> bool:
        own = attributes[index].expression
        texts = (coded[other] for other in kept if not attributes[other].expression.is_numeric)
        is_alias = own.is_numeric and any(_are_alike(coded[index], text) for text in texts)
        return is_alias and not without_keys([own], request.source)

    def is_identifier(index: int) -> bool:
        items, codes = coded[index]
        return len(items) > max(len(codes) // 10, _FEW_MEMBERS)

    leave_out(is_identifier, "with under ten rows a value")
    if along:
        name, places = along
        leave_out(lambda index: _divides(coded[index], places), f"whose values only divide {name}")
    leave_out(is_named_key, "whose values another column names")
    return kept


def _are_alike(first: Coded, second: Coded) -> bool:
    """Whether they group the rows in the same way."""
    if len(first[0]) != len(second[0]):
        return False
    partners = np.zeros(len(first[0]), second[1].dtype)
    partners[first[1]] = second[1]
    return np.array_equal(partners[first[1]], second[1])


def _divides(attribute: Coded, places: Array) -> bool:
    """Whether each member has a stretch of the places to itself, or lies at a single one."""
    items, codes = attribute
    for step in (len(codes) // _SAMPLE + 1, 1):  # An overlap mostly shows in a sample.
        first, last = np.full(len(items), np.inf), np.full(len(items), -np.inf)
        own = places[::step].astype(np.float64)
        np.minimum.at(first, codes[::step], own)
        np.maximum.at(last, codes[::step], own)
        points, is_long = arrays.distinct(first[first == last]), first < last
        first, last = (np.sort(np.append(points, ends[is_long])) for ends in (first, last))
        if (first[1:] <= last[:-1]).any():
            return False
    return len(first) > 1

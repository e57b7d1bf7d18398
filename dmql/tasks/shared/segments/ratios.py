"""A measure as one or two columns of numbers to add up: a sum, or a ratio of two sums."""

import ast
import re
from typing import NamedTuple

from dmql.errors import Error
from dmql.language import tree
from dmql.planner.references import row_value
from dmql.planner.source import Source
from dmql.planner.summaries.calls import Calls
from dmql.sql import literal

Terms = dict[str, float]

_ONE = ""
_UNIT = {_ONE: 1.0}
_CAST = re.compile(
    r"\bcast(?=\s*\()|(::|\sas\s)\s*(double|float|real|decimal|numeric)\b(\([\d, ]*\))?"
)


class _NoRatioError(Exception):
    pass


class Ratio(NamedTuple):
    """Each row's share of the terms, as SQL."""

    above: str
    below: str | None

    @property
    def columns(self) -> list[str]:
        return [self.above] if self.below is None else [self.above, self.below]


class _Quotient(NamedTuple):
    """Each side maps a total's SQL for one row to its factor. `_ONE` stands for no total."""

    above: Terms
    below: Terms


def ratio_of(selection: tree.Selection, source: Source) -> Ratio:
    calls = Calls(source)
    formula = _CAST.sub("", calls.measure(selection, "OVER ()").sql.lower())
    try:  # SQL's arithmetic reads as Python's does.
        above, below = _quotient(ast.parse(f"({formula})", mode="eval").body, calls)
        return Ratio(_added(above), None if below == _UNIT else _added(below))
    except (SyntaxError, _NoRatioError):
        message = f"{selection.expression.text} cannot be added up from parts."
        hint = "Use sums, counts, an average, or a ratio of sums and counts."
        raise Error(message, selection.expression, hint) from None


def _quotient(node: ast.expr, calls: Calls) -> _Quotient:
    match node:
        case ast.Constant(int(number) | float(number)):
            return _Quotient({_ONE: float(number)}, _UNIT)
        case ast.Name(name) if re.fullmatch(r"call_\d+", name):
            call = calls.all[int(name.removeprefix("call_"))]
            if call.parts and call.function in ("sum", "count", "count_if", "avg", "mean"):
                sides = [{row_value(part): 1.0} for part in call.parts]
                return _Quotient(*[*sides, _UNIT][:2])
        case ast.Call(ast.Name("nullif" | "coalesce" | "ifnull" as name), [own, ast.Constant(0)]):
            if (guarded := _quotient(own, calls)).below == _UNIT or name == "nullif":
                return guarded
        case ast.UnaryOp(ast.USub(), own):
            above, below = _quotient(own, calls)
            return _Quotient(_times(above, {_ONE: -1.0}), below)
        case ast.BinOp(left, operator, right):
            return _combined(_quotient(left, calls), operator, _quotient(right, calls))
    raise _NoRatioError


def _combined(left: _Quotient, operator: ast.operator, right: _Quotient) -> _Quotient:
    if isinstance(operator, ast.Div):
        if right.above.keys() != {_ONE}:
            right = _Quotient(right.below, right.above)
        elif right.above[_ONE]:
            right = _Quotient(_times(right.below, {_ONE: 1 / right.above[_ONE]}), _UNIT)
        else:
            raise _NoRatioError
    if isinstance(operator, ast.Mult | ast.Div):
        return _Quotient(_times(left.above, right.above), _times(left.below, right.below))
    if not isinstance(operator, ast.Add | ast.Sub):
        raise _NoRatioError
    first, second, below = left.above, right.above, left.below
    if left.below != right.below:
        first, second = _times(first, right.below), _times(second, below)
        below = _times(below, right.below)
    sign = -1 if isinstance(operator, ast.Sub) else 1
    return _Quotient({t: first.get(t, 0) + sign * second.get(t, 0) for t in first | second}, below)


def _times(left: Terms, right: Terms) -> Terms:
    for number, terms in ((left, right), (right, left)):
        if number.keys() == {_ONE}:
            return {term: factor * number[_ONE] for term, factor in terms.items()}
    raise _NoRatioError


def _added(terms: Terms) -> str:
    if _ONE in terms:
        raise _NoRatioError
    return " + ".join(t + (f" * {literal(f)}" if f != 1 else "") for t, f in terms.items())

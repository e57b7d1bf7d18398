"""A measure as one or two columns of numbers to add up: a sum, or a ratio of two sums."""

import re
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.language import tree
from dmql.language.quoting import outline
from dmql.planner.source import Source
from dmql.planner.summaries.calls import Calls
from dmql.sql import literal

_NULLIF = re.compile(r"(?is)\s*nullif\s*\((?P<sql>.*),\s*0(\.0*)?\s*\)\s*")
_PART = re.compile(
    r"(?is)(?P<function>\w+)\s*(?P<argument>\(\s*\))(?:\s*FILTER\s*(?P<test>\(\s*\)))?"
)


class Ratio(NamedTuple):
    """Each row's share of the terms, as SQL."""

    above: str
    below: str | None

    @property
    def columns(self) -> list[str]:
        return [self.above] if self.below is None else [self.above, self.below]


def ratio_of(selection: tree.Selection, source: Source) -> Ratio:
    calls = Calls(source)
    formula = _unbracketed(calls.measure(selection, "OVER ()").sql)
    lone = re.fullmatch(r"call_(\d+)", formula)
    if lone and len(parts := calls.all[int(lone[1])].parts) == 2:
        return Ratio(_row_value(parts[0]), _row_value(parts[1]))
    if whole := _linear(formula, calls):
        return Ratio(whole, None)
    if (slash := outline(formula).rfind("/")) > 0 and not re.search(r"[-+]", outline(formula)):
        divisor = _unbracketed(formula[slash + 1 :])
        guarded = _NULLIF.fullmatch(divisor)
        above, below = (
            _linear(formula[:slash], calls),
            _linear(guarded["sql"] if guarded else divisor, calls),
        )
        if above and below:
            return Ratio(above, below)
    hint = "Use sums, counts, an average, or a ratio of sums and counts."
    raise Error(
        f"{selection.expression.text} cannot be added up from parts.", selection.expression, hint
    )


def _unbracketed(sql: str) -> str:
    while re.fullmatch(r"\s*\(\s*\)\s*", outline(sql)):
        sql = sql.strip()[1:-1]
    return sql.strip()


def _linear(formula: str, calls: Calls) -> str | None:
    """Each row's part of a formula that only adds and scales totals, as trying it out shows."""
    used = sorted({int(number) for number in re.findall(r"\bcall_(\d+)", formula)})
    own = [calls.all[index] for index in used]
    if not own or any(
        c.parts != [c.sql] or c.function not in ("sum", "count", "count_if") for c in own
    ):
        return None
    points = np.vstack(
        [
            np.eye(len(used)),
            np.sqrt(np.arange(len(used)) + 2.0),
            -(np.arange(3.0, len(used) + 3) ** 2),
        ]
    )
    columns = ", ".join(f"call_{index}" for index in used)
    rows = ", ".join(
        f"({place}, {', '.join(map(literal, map(float, p)))})" for place, p in enumerate(points)
    )
    trials = f"(VALUES {rows}) AS t(place, {columns})"
    query = f"SELECT try(({formula})::DOUBLE) FROM {trials} ORDER BY place ASC"
    if re.search(r"(?i)\bOVER\b", formula):
        return None
    values = np.array([value for (value,) in calls.source.context.engine.rows(query)], np.float64)
    factors = values[: len(used)]
    if not np.isfinite(values).all() or not np.allclose(points @ factors, values):
        return None
    terms = (
        _row_value(c.sql) + (f" * {literal(float(f))}" if f != 1 else "")
        for c, f in zip(own, factors, strict=True)
    )
    return " + ".join(terms)


def _row_value(part: str) -> str:
    found = _PART.fullmatch(outline(part))
    assert found
    function, argument = found["function"].lower(), part[slice(*found.span("argument"))]
    if function == "count":
        argument = "1" if argument[1:-1].strip() in ("", "*") else f"({argument} IS NOT NULL)"
    if found["test"]:
        test = re.sub(r"(?i)^\(\s*WHERE\b", "(", part[slice(*found.span("test"))])
        argument = f"(CASE WHEN {test} THEN {argument} END)"
    return f"coalesce({argument}::DOUBLE, 0)"

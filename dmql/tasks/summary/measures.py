"""The columns of a summary: those that it always has, and those that a statement adds."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, Literal, NamedTuple

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.options import Option, number, share
from dmql.planner.task import Request
from dmql.tasks.summary.frequencies import Numbers
from dmql.tasks.summary.profile import Profile
from dmql.tasks.summary.statistics import Box, Reach, box_of

_MOST_QUANTILES = 1_000


class Measure(NamedTuple):
    name: str
    kind: Literal["text", "count", "tally", "place", "size"]
    """The last three are of numbers and times only. A place is one of their possible values."""
    of: Callable[[Any], Any]
    """From a `Profile`."""


def _reach(name: str, value: tree.Values) -> Reach:
    parsed, is_quantile = number(name, value), "%" in value.span.text
    if parsed < 0 or (is_quantile and parsed > Fraction(1, 4)):
        message = f"{name} is a number of box lengths, such as 1.5, or a share from 0% to 25%."
        raise Error(message, value.span)
    return Reach(float(parsed), is_quantile)


def _shares(name: str, value: tree.Values) -> list[Fraction]:
    if len(value.elements) > _MOST_QUANTILES:
        raise Error(f"There can be at most {_MOST_QUANTILES:,} quantiles.", value.span)
    return sorted({share(name, tree.Values((own,), own.span)) for own in value.elements})


OPTIONS = (
    Option(
        "whiskers",
        _reach,
        "How many box lengths the fences lie from the box, by default 1.5. "
        "Or a share: `10%` puts them at the 10th and 90th percentiles.",
    ),
    Option("quantiles", _shares, "Further quantiles: `(5%, 95%)` adds `p5` and `p95`.", ()),
)


def _quantile(at: float, profile: Profile) -> float:
    assert profile.numbers
    return profile.numbers.quantile(at)


def _boxed(reach: Reach, field: int, profile: Profile) -> float:
    assert profile.numbers
    return box_of(profile.numbers, reach)[field]


def _jackknifed(field: int, profile: Profile) -> float:
    return profile.moments.jackknife()[field]


def _zeros(numbers: Numbers) -> int:
    return int(numbers.counts[numbers.values == 0].sum())


_QUARTILES = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}
USUAL = (
    Measure("distinct", "count", lambda p: p.distinct),
    Measure("mean", "place", lambda p: p.moments.mean),
    Measure("deviation", "size", lambda p: p.moments.deviation),
    *(Measure(name, "place", partial(_quantile, at)) for name, at in _QUARTILES.items()),
)
DESCRIPTION = Measure("description", "text", Profile.description)


def _groups(reach: Reach) -> dict[str, list[Measure]]:
    """By the word after ANALYZE."""
    jackknife = ("mean_error", "jackknife_deviation", "deviation_error")
    return {
        "count": [Measure("count", "count", lambda p: p.values.size)],
        "mode": [
            Measure("mode", "text", lambda p: p.commonest[0][0] if p.distinct else None),
            Measure("mode_count", "count", lambda p: p.commonest[0][1] if p.distinct else None),
        ],
        "zeros": [Measure("zeros", "tally", lambda p: _zeros(p.numbers))],
        "variance": [
            Measure("variance", "size", lambda p: p.moments.deviation * p.moments.deviation)
        ],
        "rms": [Measure("rms", "size", lambda p: p.moments.rms)],
        "skewness": [Measure("skewness", "size", lambda p: p.moments.skewness)],
        "whiskers": [
            Measure(name, "tally" if name == "outliers" else "place", partial(_boxed, reach, n))
            for n, name in enumerate(Box._fields)
        ],
        "jackknife": [
            Measure(name, "size", partial(_jackknifed, n)) for n, name in enumerate(jackknife)
        ],
    }


def chosen_measures(request: Request) -> list[Measure]:
    settings = request.settings
    groups = _groups(settings["whiskers"] or Reach(1.5))
    words = {measure.name: word for word, own in groups.items() for measure in own}
    words |= {word: word for word in groups} | {"fences": "whiskers"}
    asked = {"whiskers"} if "whiskers" in settings else set()
    for span in (selection.expression for selection in request.clauses.analyze):
        word = span.text.lower()
        if word == "*":
            asked |= set(groups)
        elif word in words:
            asked.add(words[word])
        elif request.source.has_column(word.strip('"')):
            message = f"In a summary, ANALYZE adds measures: {', '.join(groups)}."
            raise Error(message, span, f"To choose columns, write RELATED TO {span.text}.")
        elif word not in ("missing", "quartiles", *(measure.name for measure in USUAL)):
            raise unknown("measure", span.text, groups, span)
    quantiles = (
        Measure(
            f"p{float(at * 100):.15g}".replace(".", "_"), "place", partial(_quantile, float(at))
        )
        for at in settings["quantiles"]
    )
    added = (measure for word, own in groups.items() if word in asked for measure in own)
    return [*USUAL, *quantiles, *added, DESCRIPTION]

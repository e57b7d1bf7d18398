"""The options and the limit that many methods have."""

from collections.abc import Callable
from dataclasses import replace

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import bins
from dmql.planner.options import Option, boolean, number, positive_whole


def whole(name: str, value: tree.Values) -> int:
    parsed = number(name, value)
    if parsed.denominator != 1 or not 0 <= parsed < 2**32:
        message = f"{name} is a whole number from 0 to {2**32 - 1:,}, not {value.span.text}."
        raise Error(message, value.span)
    return int(parsed)


def at_most(most: int) -> Callable[[str, tree.Values], int]:
    """Parses a whole number from 1 up to a limit."""

    def parse(name: str, value: tree.Values) -> int:
        if (parsed := positive_whole(name, value)) > most:
            raise Error(f"{name} is at most {most:,}, not {value.span.text}.", value.span)
        return parsed

    return parse


def positive(name: str, value: tree.Values) -> float:
    if (parsed := number(name, value)) <= 0:
        raise Error(f"{name} is a number above 0, not {value.span.text}.", value.span)
    return float(parsed)


def not_negative(name: str, value: tree.Values) -> float:
    if (parsed := number(name, value)) < 0:
        raise Error(f"{name} is a number from 0 up, not {value.span.text}.", value.span)
    return float(parsed)


BINS = replace(
    bins.BINS, default=None, summary="Cuts numbers into so many ranges, or at these edges."
)
SEED = Option("seed", whole, "Fixes every random choice.", 0)
SCALE = Option("scale", boolean, "Whether to standardize numbers, skewed ones in logs.", True)


def check_rows(count: int, most: int, method: str, instead: str) -> None:
    """For a method whose time or memory grows with the square of the rows."""
    if count > most:
        message = f"{method} compares every pair of rows, so it takes at most {most:,}"
        hint = f"USING {instead} scales to this many. Or mine a sample."
        raise Error(f"{message}, and there are {count:,}.", hint=hint)

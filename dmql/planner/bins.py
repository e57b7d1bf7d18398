"""Cuts numbers into ranges."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.expression import Expression
from dmql.planner.options import Option, parse_number, positive_whole
from dmql.planner.source import Source
from dmql.sql import literal

DEFAULT_BINS = 5
FEW_VALUES = 10
MOST_BINS = 1000


class Bins(NamedTuple):
    """Edges are kept as DuckDB prints them, so that labels and comparisons agree exactly."""

    edges: list[str]
    labels: list[str]

    def sql(self, number: Expression) -> str:
        # An edge of 0.1 is not the FLOAT 0.1 unless it is read as one.
        cast = f"::{number.type}" if number.type in ("FLOAT", "DOUBLE") else ""
        cases = [f"WHEN isnan({number.sql}) THEN 'nan'"] if cast else []
        cases += [
            f"WHEN {number.sql} < {literal(edge) + cast if cast else edge} THEN {literal(label)}"
            for edge, label in zip(self.edges, self.labels, strict=False)
        ]
        last = f"WHEN {number.sql} IS NOT NULL THEN {literal(self.labels[-1])}"
        return f"CASE {' '.join(cases)} {last} END"


def _read_bins(name: str, value: tree.Values) -> int | Bins | None:
    texts = [e.text if isinstance(e, tree.Scalar) else "" for e in value.elements]
    if [text.lower() for text in texts] in (["none"], ["null"]):
        return None
    is_list = value.span.text[0] in "([{"
    if len(texts) >= MOST_BINS or (not is_list and positive_whole(name, value) > MOST_BINS):
        raise Error(f"There can be at most {MOST_BINS:,} bins.", value.span)
    if not is_list:
        return positive_whole(name, value)
    numbers = [number for text in texts if (number := parse_number(text)) is not None]
    if not texts or len(numbers) < len(texts) or any(a >= b for a, b in pairwise(numbers)):
        hint = "Write them as in bins = (20, 40, 60)."
        raise Error("The edges of bins are numbers in ascending order.", value.span, hint)
    edges = [str(n) if n.denominator == 1 else repr(float(n)) for n in numbers]
    inner = [f"[{low}, {high})" for low, high in pairwise([*edges, "inf"])]
    return Bins(edges, [f"(-inf, {edges[0]})", *inner])


BINS = Option(
    "bins",
    _read_bins,
    "How many ranges numbers are cut into, their edges, or `none`.",
    default=DEFAULT_BINS,
    takes_for=True,
)


def equal_frequency(
    source: Source, number: Expression, count: int, fewest_values: int
) -> Bins | None:
    """Ranges that hold about as many rows each. None is empty, and equal values stay together."""
    values = source.select([f"{number.sql} AS value"])
    distinct = source.context.read(
        f"SELECT value::VARCHAR AS text, count(*) AS count FROM (\n{values}\n)\n"
        "WHERE NOT isnan(value) GROUP BY value ORDER BY value ASC"
    )
    if len(distinct) < fewest_values:
        return None
    starts = [0, *even_cuts(arrays.to_numpy(distinct["count"]), count), len(distinct) - 1]
    bounds = [
        re.sub(r"(\.\d*?)0+$", r"\1", distinct["text"][at].as_py()).rstrip(".") for at in starts
    ]
    labels = [f"[{low}, {high})" for low, high in pairwise(bounds)]
    labels[-1] = labels[-1][:-1] + "]"
    return Bins(bounds[1:-1], labels)


def even_cuts(counts: Array, bins: int) -> list[int]:
    """The first value of each later bin: where the rows below come nearest to an even share."""
    below = np.cumsum(counts)[:-1] * bins
    if not len(below):
        return []
    shares = np.arange(1, bins) * int(counts.sum())
    after = np.searchsorted(below, shares).clip(max=len(below) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(shares - below[before] <= below[after] - shares, before, after)
    return sorted({int(cut) + 1 for cut in nearest})

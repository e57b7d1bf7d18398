"""The hierarchy that every number has: ranges that are halved, at round numbers, four times."""

import re
from decimal import ROUND_CEILING, Decimal, localcontext
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dmql.engines.sql_errors import SqlError
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Ladder, Level
from dmql.sql import literal

if TYPE_CHECKING:
    from dmql.planner.source import Source

DEPTH = 4
_BOUND = r"-?(?:inf|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)"
RANGE = re.compile(rf"[\[(](?P<low>{_BOUND}), (?P<high>{_BOUND})(?P<end>[)\]])")

_BUCKETS = 4096
_LARGEST_BUCKET = 1 / 64
_MOST_ZOOMS = 8
_LEEWAY = 0.1  # How far from the median, as a share of the rows, a rounder edge may lie.


class Histogram(NamedTuple):
    """Buckets in ascending order: each one's least value, greatest value and number of rows."""

    lows: Array
    highs: Array
    counts: Array


def extremes(source: "Source", values: str, *, finite: bool) -> list[float]:
    """The least and the greatest of a query's one column, if it has any number."""
    query = f"SELECT min(value)::DOUBLE, max(value)::DOUBLE FROM ({values}) AS t(value)"
    # Without a filter, a table's statistics can answer.
    for where in ("", f" WHERE {'isfinite' if finite else 'NOT isnan'}(value)"):
        [ends] = source.context.engine.rows(source.context.scoped(query + where))
        if None in ends or np.isfinite(ends).all():
            break
    return [] if None in ends else list(ends)


def histogram(source: "Source", values: str) -> Histogram:
    """Of a query's finite numbers. Far cheaper than sorting, and as fine where the rows crowd."""
    rows = f"(SELECT value::DOUBLE AS value FROM ({values}) AS t(value))"
    engine, scoped = source.context.engine, source.context.scoped
    ends = extremes(source, values, finite=True)
    found = np.array([[*ends, 1]] if ends else [], np.float64).reshape(-1, 3)
    for zoom in range(_MOST_ZOOMS):
        crowds = found[:, 2] * (found[:, 0] < found[:, 1])
        if not len(found) or (zoom and crowds.max() <= _LARGEST_BUCKET * found[:, 2].sum()):
            break
        low, high, _ = map(float, found[at := int(crowds.argmax())])
        # Halving first keeps the difference of two huge numbers finite.
        width = literal(max(high / 2 - low / 2, 1e-300) / _BUCKETS)
        buckets = engine.query(
            scoped(
                f"SELECT min(value), max(value), count(*)::DOUBLE FROM {rows} "
                f"WHERE value BETWEEN {literal(low)} AND {literal(high)} "
                f"GROUP BY floor((value / 2 - {literal(low / 2)}) / {width})::SMALLINT "
                "ORDER BY 1 ASC"
            )
        )
        finer = np.column_stack([arrays.to_numpy(c, np.float64) for c in buckets.columns])
        found = np.concatenate([found[:at], finer, found[at + 1 :]])
    return Histogram(*found.T)


def roundest(above: Decimal, up_to: Decimal, near: Decimal) -> Decimal:
    """The number with the fewest digits in a range that is open below."""
    if above < 0 <= up_to:
        return Decimal(0)
    with localcontext(prec=800):
        exponent = max(abs(above), abs(up_to)).adjusted()
        while True:
            for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
                first = (above / step).to_integral_value(ROUND_CEILING)
                multiples = [(first + n) * step for n in range(6)]
                if inside := [number for number in multiples if above < number <= up_to]:
                    return min(inside, key=lambda number: abs(number - near))
            exponent -= 1


def shown(number: Decimal) -> str:
    if number.is_infinite():
        return str(float(number))
    return format(number.normalize(), "f" if -7 < number.adjusted() < 21 else "e")


def exact(number: float, sql_type: str) -> Decimal:
    """A number as its column prints it."""
    return Decimal(str(np.float32(number)) if sql_type == "FLOAT" else repr(float(number)))


def compared(bound: str, sql_type: str) -> str:
    """An edge of 0.1 is not the FLOAT 0.1 unless it is read as one."""
    is_float = sql_type in ("FLOAT", "DOUBLE") or "inf" in bound
    return (
        f"{literal(bound)}::{'FLOAT' if sql_type == 'FLOAT' else 'DOUBLE'}" if is_float else bound
    )


def _halves(buckets: Histogram, sql_type: str, depth: int) -> list[list[Decimal]]:
    """For each depth from the first, the edges that it adds."""
    if not depth or len(buckets.counts) < 2:
        return [[] for _ in range(depth)]
    misses = np.abs(np.cumsum(buckets.counts)[:-1] / buckets.counts.sum() - 0.5)
    near = np.flatnonzero(misses <= max(misses.min(), _LEEWAY))
    bounds = (buckets.highs[near[0]], buckets.lows[near[-1] + 1], buckets.lows[misses.argmin() + 1])
    above, up_to, median = (exact(bound, sql_type) for bound in bounds)
    edge = roundest(above, up_to, median)
    value = float(np.float32(edge) if sql_type == "FLOAT" else edge)
    sides = (buckets.lows < value, buckets.highs >= value)
    lower, upper = (
        _halves(Histogram(*(column[side] for column in buckets)), sql_type, depth - 1)
        for side in sides
    )
    return [[edge], *map(list.__add__, lower, upper)]


class NumberLadder(Ladder):
    has_numbered_levels = True

    def __init__(
        self, attribute: Expression, source: "Source", bounds: list[list[str]] | None = None
    ) -> None:
        super().__init__(attribute, source)
        self.names = [attribute.name, *(f"level{depth}" for depth in range(DEPTH, 0, -1))]
        if bounds is not None:
            self._bounds = bounds

    @cached_property
    def _bounds(self) -> list[list[str]]:
        """By depth, the least value, the edges and the greatest value."""
        values, sql_type = self._values(), self.attribute.type
        buckets = histogram(self.source, values)
        ends = [*buckets.lows[:1], *buckets.highs[-1:]]
        if sql_type in ("FLOAT", "DOUBLE"):
            ends = extremes(self.source, values, finite=False)
        low, high = (shown(exact(end, sql_type)) for end in ends or (-np.inf, np.inf))
        added = _halves(buckets, sql_type, DEPTH)
        edges = (
            sorted({edge for new in added[: depth + 1] for edge in new}) for depth in range(DEPTH)
        )
        return [[low, *map(shown, inner), high] for inner in edges]

    def _values(self) -> str:
        """The whole column, so that a slice keeps the ranges."""
        for scope, column in self.source.tables.origins(self.attribute.sql)[:1]:
            values = f"SELECT {scope.columns[column].sql} FROM {scope.sql}"
            try:
                self.source.context.columns(values)
            except SqlError:  # It is lateral, and so cannot stand alone.
                break
            return values
        return self.source.select([self.attribute.sql])

    def level(self, index: int, *, alone: bool = True) -> Level:
        if not index:
            return Level((self.attribute,))
        finer = tuple(self._key(lower, self.attribute.sql) for lower in range(1, index))
        return Level(
            (self.attribute,),
            lambda number: self._key(index, number),
            lambda key: self._label(index, key),
            finer,
        )

    def _starts(self, index: int) -> list[str]:
        sql_type = self.attribute.type
        return [compared(bound, sql_type) for bound in ["-inf", *self._bounds[-index][1:-1]]]

    def _key(self, index: int, number: str) -> str:
        """A range's lower edge, which as a number in the range stands in at coarser levels."""

        def search(starts: list[str]) -> str:
            if len(starts) == 1:
                return starts[0]
            lower, upper = starts[: len(starts) // 2], starts[len(starts) // 2 :]
            return f"CASE WHEN {number} < {upper[0]} THEN {search(lower)} ELSE {search(upper)} END"

        odd = f"{number} IS NULL OR isnan({number})"
        return f"CASE WHEN {odd} THEN {number} ELSE {search(self._starts(index))} END"

    def _labels(self, index: int) -> list[str]:
        labels = [f"[{low}, {high})" for low, high in pairwise(self._bounds[-index])]
        return [*labels[:-1], labels[-1][:-1] + "]"]

    def _label(self, index: int, key: str) -> str:
        cases = zip(self._starts(index), self._labels(index), strict=True)
        whens = " ".join(f"WHEN {start} THEN {literal(label)}" for start, label in cases)
        return f"CASE {key} {whens} WHEN 'nan' THEN 'nan' END"

    def items(self, index: int, *, across: bool) -> Level:
        own = super().items(index, across=across)
        if not across or not index or index == DEPTH:
            return own
        unsplit = ", ".join(map(literal, ["nan", *self._labels(index + 1)]))
        kept = f"lambda label: label NOT IN ({unsplit})"
        return Level(own.inputs, lambda number: f"list_filter({own.key_of(number)}, {kept})")

    def title(self, index: int) -> str:
        return self.attribute.name

    def heights(self, concept: str) -> list[int]:
        """Any range counts, as if of a level above the others."""
        return [DEPTH + 1] if RANGE.fullmatch(concept) else []

    def covered_by(self, concept: str, value: str) -> str:
        """A range's label says what it holds, so this serves bins as well."""
        bounds = RANGE.fullmatch(concept)
        if bounds is None:
            return f"{value} = {literal(concept)}"
        low, high = (compared(bounds[end], self.attribute.type) for end in ("low", "high"))
        is_closed = bounds["end"] == "]" or bounds["high"] == "inf"
        return f"{value} >= {low} AND {value} {'<=' if is_closed else '<'} {high}"

    def saved(self) -> dict[str, Any]:
        return {"hierarchy": None, "bounds": self._bounds}

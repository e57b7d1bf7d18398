"""MINE GRADIENTS: cells that look alike and measure very differently (Dong et al., 2001)."""

import math
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement, groupby

import numpy as np
import pyarrow as pa

from dmql.errors import Error, unknown
from dmql.kernels.segments import Columns, Cuboid, row_numbers
from dmql.kernels.workers import check_stop
from dmql.language import tree
from dmql.planner.arrays import Array, floats, strings, to_arrow
from dmql.planner.options import Option, choices, listed, number, positive_whole
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.segments import facts
from dmql.tasks.shared.segments.cells import Cells
from dmql.tasks.shared.segments.facts import Facts, Rows, values_of
from dmql.tasks.shared.segments.ratios import ratio_of
from dmql.wording import left_to_chance

_COLUMNS = ("items", "other_items", "relation", "value", "other_value", "ratio")
_RELATIONS = ("sibling", "ancestor", "descendant")
_MIRRORS = {"sibling": "sibling", "ancestor": "descendant", "descendant": "ancestor"}
_USUAL_SUPPORT = 0.01
_ROWS_TO_SHOW_NOISE = 20
_PAIRS_PER_STEP = 1 << 22

Pairs = tuple[Array, Array, str]
"""Cells, a relative of each, and what that is to it."""


class GradientMiner:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self._ratio = ratio_of(facts.the_measure(request), request.source)
        self.data = Facts(request, self._ratio.columns, ["items", "other_items", "relation"])
        probe: tree.Values | None = self._settings["probe"]
        self._probe = [self._item(element) for element in probe.elements] if probe else []
        self._combinations = self.data.combinations(shortest=0, needed=len(self._probe) + 1)
        # That a total is greater than its part is no news.
        usual = _RELATIONS if self._ratio.below else ("sibling",)
        self._relations: tuple[str, ...] = self._settings["relation"] or usual
        self._is_exploring = not any(own in self._settings for own in ("ratio", "count", "support"))

    def _item(self, written: tree.Scalar | tree.Labelled) -> dict[int, int]:
        """Its code in each attribute that has it."""
        if isinstance(written, tree.Labelled):
            name, text = written.attribute.text.lower(), written.value.text
        else:
            name, text = None, written.text
        items, found = [own.to_pylist() for own in self.data.members.items], {}
        for column, (own, values) in enumerate(zip(self.data.names, items, strict=True)):
            for item in (f"{own}={text}", text) if name in (None, own.lower()) else ():
                if item in values:
                    found[column] = values.index(item)
        if not found and self.data.size:
            known = (item for values in items for item in values)
            raise unknown("item", f"{name}={text}" if name else text, known, written.span)
        return found

    def mine(self, part: Rows) -> Outcome:
        settings, notices, lucky = self._settings, [], 0
        least = self.data.least_count(part)
        if "count" not in settings and "support" not in settings:
            least = max(1, math.ceil(_USUAL_SUPPORT * len(part)))
            if least > 1:
                notices.append(f"No support was given, so cells have {least:,} rows (1%) or more.")
        cells = self._large_cells(part, least)
        values = values_of(cells.totals, self._ratio.below is not None)
        pairs, tried = self._steep_pairs(cells, values)
        if self._is_exploring:
            is_lucky = self._are_lucky(cells, values, pairs, tried)
            pairs, lucky = pairs[:, ~is_lucky], int(is_lucky.sum())
        if lucky:
            notices.append(left_to_chance(lucky, "pair"))
        own, other, relations = pairs
        ratios = _ratios(values[other], values[own])
        lengths = cells.lengths(own) + cells.lengths(other)
        order = np.lexsort([other, own, lengths, -np.abs(ratios).astype(np.float32)])
        order = order[: self._request.kept_rows]
        own, other = own[order], other[order]
        columns = [cells.spell(own), cells.spell(other)]
        columns.append(strings(list(_RELATIONS)).take(to_arrow(relations[order])))
        columns += map(floats, (values[own], values[other], ratios[order]))
        thresholds = {"ratio": float(settings["ratio"]), "count": least}
        why_empty = f"No pair of cells reaches ratio = {thresholds['ratio']:g} and count = {least}."
        table = pa.Table.from_arrays(columns, _COLUMNS)
        return Outcome(table, thresholds, notices, None if lucky else why_empty)

    def _large_cells(self, part: Rows, least: int) -> Cells:
        """A cuboid with no large cell has none below it either."""
        with np.errstate(over="ignore"):
            factors = combinations_with_replacement(part.numbers * self._is_exploring, 2)
            products = [first * second for first, second in factors]
        weights, large = facts.stacked([np.ones(len(part)), *part.numbers, *products]), {}
        for length, level in groupby(self._combinations, len):
            wanted = [
                own
                for own in level
                if not own or all(coarser in large for coarser in combinations(own, length - 1))
            ]
            for own, (codes, totals) in self.data.tally(part.codes, weights, wanted).items():
                if (is_large := totals[:, 0] >= least).any() or not own:
                    large[own] = Cuboid(codes[:, is_large], totals[is_large])
        return Cells(self.data.members, large)

    def _steep_pairs(self, cells: Cells, values: Array) -> tuple[Array, int]:
        """[cell, relative or relation; pair], and how many pairs were tried."""
        bound, most = float(self._settings["ratio"]), self._settings["max_patterns"]
        is_probe, found, size, tried = self._probes(cells), [np.zeros((3, 0), np.int64)], 0, 0
        for own, other, relation in _relatives(cells, is_probe, self._relations):
            check_stop()
            ratios = _ratios(values[other], values[own])
            # Opposite signs are further apart than any factor. The smaller comes first if it may.
            is_steep = (ratios >= bound - 1e-12 * abs(bound)) | (ratios <= 1e-12 - 1)
            has_mirror = is_probe[other] & (_MIRRORS[relation] in self._relations)
            is_steep |= (ratios < 0) & ~has_mirror
            kept = np.flatnonzero(is_steep & is_probe[own])
            tried += int(is_probe[own].sum())
            kinds = np.full(len(kept), _RELATIONS.index(relation))
            found.append(np.array([own[kept], other[kept], kinds]))
            if (size := size + len(kept)) > most:
                message = f"There are more than {most:,} gradients (max_patterns)."
                hint = "Raise the ratio or the support, or set a probe."
                raise Error(message, self._request.statement.span, hint)
        return np.hstack(found), tried

    def _are_lucky(self, cells: Cells, values: Array, pairs: Array, tried: int) -> Array:
        """By a normal test of the difference. The noisier cell's rows stand for those of both."""
        rows, above, *others = cells.totals.T
        with np.errstate(all="ignore"):
            if self._ratio.below:
                below, squares, products, below_squares = others
                scatter = squares - 2 * values * products + values**2 * below_squares
                weights = rows / below**2
            else:
                scatter, weights = others[0] - above**2 / rows, rows
            both = pairs[:2]
            variances = (scatter / rows)[both].max(axis=0) * weights[both].sum(axis=0)
            is_small = (
                np.diff(values[both], axis=0)[0] ** 2 < 2 * math.log(10 * tried + 1) * variances
            )
        return np.asarray(is_small & (rows[both].min(axis=0) >= _ROWS_TO_SHOW_NOISE))

    def _probes(self, cells: Cells) -> Array:
        is_probe = np.ones(len(cells), np.bool_)
        for columns, cuboid in cells.cuboids.items():
            for item in self._probe:
                wanted = np.array([item.get(column, -1) for column in columns])
                is_probe[cells.ranges[columns]] &= (wanted == cuboid.codes.T).any(axis=1)
        return is_probe


def _ratios(others: Array, values: Array) -> Array:
    """Infinite over zero, and NaN for zero over zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return others / (values + 0.0)


def _relatives(cells: Cells, is_probe: Array, relations: tuple[str, ...]) -> Iterator[Pairs]:
    for columns, place in cells.ranges.items():
        own = np.arange(place.start, place.stop)
        for length in range(len(columns)):
            if "sibling" in relations:
                yield from _siblings(cells, columns, length, is_probe)
            for coarser in combinations(columns, length) if relations != ("sibling",) else ():
                above = cells.ancestors(columns, coarser)
                both = ((own, above, "ancestor"), (above, own, "descendant"))
                yield from (pairs for pairs in both if pairs[2] in relations)


def _siblings(cells: Cells, columns: Columns, differing: int, is_probe: Array) -> Iterator[Pairs]:
    shape = cells.members.shape(columns[:differing] + columns[differing + 1 :])
    families = row_numbers(np.delete(cells.cuboids[columns].codes, differing, axis=0), shape)
    order = np.argsort(families, kind="stable")
    members, families = order + cells.ranges[columns].start, families[order]
    firsts = np.searchsorted(families, families)
    sizes = (np.searchsorted(families, families, side="right") - firsts) * is_probe[members]
    steps = np.flatnonzero(np.diff(np.cumsum(sizes) // _PAIRS_PER_STEP)) + 1
    for rows in np.split(np.arange(len(members)), steps):
        skips = firsts[rows] - np.cumsum(sizes[rows]) + sizes[rows]
        own = np.repeat(members[rows], sizes[rows])
        other = members[np.arange(len(own)) + np.repeat(skips, sizes[rows])]
        yield own[own != other], other[own != other], "sibling"


TASK = Task(
    names=("GRADIENTS",),
    summary="Pairs of related cells whose measures differ by a large factor.",
    example="MINE GRADIENTS ANALYZE avg(revenue) RELATED TO product_id, region, year\n"
    "FROM sales JOIN customers USING (customer_id) JOIN calendar USING (time_id) LIMIT 5;",
    columns=_COLUMNS,
    options=(
        Option("ratio", number, "The other cell's value over the cell's own.", 2),
        Option("probe", listed, "Items, all of which the first cell of a pair must have."),
        Option(
            "relation",
            choices(_RELATIONS),
            "What the other cell may be to it. For a sum, a sibling.",
        ),
        *facts.SIZE_OPTIONS,
        Option("max_patterns", positive_whole, "More pairs than this are an error.", 10_000_000),
    ),
    main_threshold="ratio",
    clauses=frozenset({"analyze"}),
    miner=GradientMiner,
    rows_behind=facts.rows_behind,
)

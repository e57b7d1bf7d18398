"""MINE GRADIENTS: cells that look alike and measure very differently (Dong et al., 2001)."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pyarrow as pa

from dmql.errors import Error, unknown
from dmql.kernels.segments import Columns
from dmql.kernels.workers import check_stop
from dmql.language import tree
from dmql.planner.arrays import strings
from dmql.planner.options import UNLIMITED, Option, listed, number, positive_whole
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.segments import facts
from dmql.tasks.segments.facts import Facts, Rows, numbers_column, values_of
from dmql.tasks.segments.ratios import ratio_of

_COLUMNS = ("items", "other_items", "relation", "value", "other_value", "ratio")
_USUAL_SUPPORT = 0.01

Cell = tuple[Columns, tuple[int, ...]]


class GradientMiner:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self._ratio = ratio_of(facts.the_measure(request), request.source)
        self.data = Facts(request, self._ratio.columns, ["items", "other_items", "relation"])
        self._combinations = self.data.combinations(shortest=0)
        probe: tree.Values | None = self._settings["probe"]
        self._probe = [self._item(element) for element in probe.elements] if probe else []

    def _item(self, written: tree.Scalar | tree.Labelled) -> set[tuple[int, int]]:
        """The attributes and codes that it can mean."""
        is_labelled = isinstance(written, tree.Labelled)
        text = (
            f"{written.attribute.text}={written.value.text}"
            if isinstance(written, tree.Labelled)
            else written.text
        )
        found = {
            (column, code)
            for column, (name, items) in enumerate(
                zip(self.data.names, self.data.items, strict=True)
            )
            for code, item in enumerate(items)
            if text == item or (not is_labelled and text == item[len(name) + 1 :])
        }
        if not found and self.data.size:
            raise unknown(
                "item", text, (item for own in self.data.items for item in own), written.span
            )
        return found

    def mine(self, part: Rows) -> Outcome:
        settings, notices = self._settings, []
        least = self.data.least_count(part)
        if "count" not in settings and "support" not in settings:
            least = max(1, math.ceil(_USUAL_SUPPORT * len(part)))
            notices += [f"No support was given, so cells have at least {least:,} rows (1%)."] * (
                least > 1
            )
        values: dict[Cell, float] = {}
        cuboids = self.data.tally(part, [np.ones(len(part)), *part.numbers], self._combinations)
        for own, cuboid in zip(self._combinations, cuboids, strict=True):
            measured = values_of(cuboid.totals, self._ratio.below is not None)
            cells = np.flatnonzero((cuboid.totals[:, 0] >= least) & ~np.isnan(measured))
            members = ((own, tuple(codes)) for codes in cuboid.codes.T[cells].tolist())
            values.update(zip(members, measured[cells].tolist(), strict=True))

        bound, found = float(settings["ratio"]), []
        for cell, other, relation in _pairs(values):
            ratio = _ratio(values[other], values[cell])
            if ratio >= bound * (1 - 1e-12) and all(
                not own.isdisjoint(zip(*cell, strict=True)) for own in self._probe
            ):
                found.append((cell, other, relation, values[cell], values[other], ratio))
                if len(found) > settings["max_patterns"]:
                    message = f"There are more than {settings['max_patterns']:,} gradients (max_patterns)."
                    raise Error(
                        message,
                        self._request.statement.span,
                        "Raise the ratio or the support, or set a probe.",
                    )
        found.sort(
            key=lambda row: (-float(f"{row[5]:.9g}"), len(row[0][0]) + len(row[1][0]), row[:2])
        )
        fields = [[row[at] for row in found] for at in range(len(_COLUMNS))]
        columns = [
            *map(self.data.spell, fields[:2]),
            strings(fields[2]),
            *map(numbers_column, fields[3:]),
        ]
        thresholds = {"ratio": bound, "count": least}
        why_empty = f"No pair of cells reaches ratio = {bound:g}."
        return Outcome(
            pa.Table.from_arrays(columns, list(_COLUMNS)), thresholds, notices, why_empty
        )


def _ratio(other: float, value: float) -> float:
    """Infinite over zero, and NaN for zero over zero."""
    return other / value if value else other * math.inf


def _pairs(cells: dict[Cell, float]) -> Iterator[tuple[Cell, Cell, str]]:
    """Each cell with each relative, and what that is to it."""
    families: dict[tuple[Columns, int, tuple[int, ...]], list[Cell]] = defaultdict(list)
    for cell in cells:
        check_stop()
        columns, codes = cell
        for size in range(len(columns)):
            for ancestor in zip(
                combinations(columns, size), combinations(codes, size), strict=True
            ):
                if ancestor in cells:
                    yield from ((cell, ancestor, "ancestor"), (ancestor, cell, "descendant"))
        for at in range(len(columns)):
            family = families[columns, at, codes[:at] + codes[at + 1 :]]
            for sibling in family:
                yield from ((cell, sibling, "sibling"), (sibling, cell, "sibling"))
            family.append(cell)


TASK = Task(
    names=("GRADIENTS",),
    summary="Pairs of related cells whose measures differ by a large factor.",
    columns=_COLUMNS,
    options=(
        Option("ratio", number, "The other cell's value over the cell's own.", 2),
        Option("probe", listed, "Items, all of which the first cell of a pair must have."),
        facts.max_length(UNLIMITED),
        *facts.SIZE_OPTIONS,
        Option("max_patterns", positive_whole, "More pairs than this are an error.", 5_000_000),
    ),
    main_threshold="ratio",
    clauses=frozenset({"analyze"}),
    miner=GradientMiner,
    rows_behind=facts.rows_behind,
)

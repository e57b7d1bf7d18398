"""MINE CHI SQUARED: Pearson's tests of fit and of independence."""

from fractions import Fraction

import numpy as np
import pyarrow as pa

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import Option, boolean, parse_number, share
from dmql.planner.task import Outcome, Request, Task
from dmql.sql import named_apart
from dmql.tasks.shared.profiling import cells
from dmql.tasks.shared.profiling.cells import Axis, Cells
from dmql.wording import counted, some

_COLUMNS = ("count", "chi_squared", "freedom", "critical", "p_value", "significant", "effect")
_CELL_COLUMNS = ("count", "expected", "residual")
_MANY_NUMBERS = 50
_ENOUGH_EXPECTED, _TOLERATED_SHARE = 5, 0.2
"""Cochran's rule: a fifth of the cells may expect fewer than five rows."""


def _shares(name: str, value: tree.Values) -> dict[str, Fraction]:
    parts: dict[str, Fraction] = {}
    for element in value.elements:
        part = isinstance(element, tree.Labelled) and parse_number(element.value.text)
        if not isinstance(element, tree.Labelled) or not part or part < 0:
            hint = "Write them as in expected = ('red' = 75%, 'white' = 25%)."
            raise Error(f"{name} gives each value a share above 0.", element.span, hint)
        if element.attribute.text in parts:
            raise Error(f"{element.attribute.span.text} is given twice.", element.span)
        parts[element.attribute.text] = part
    total = sum(parts.values())
    is_in_percent = "%" in "".join(own.span.text[-1] for own in value.elements)
    if not total or (is_in_percent and abs(total - 1) > Fraction(1, 100)):
        raise Error(f"These shares add up to {float(total):.1%}, and not to 100%.", value.span)
    return {text: part / total for text, part in parts.items()}


class Test:
    def __init__(self, request: Request) -> None:
        self._settings = request.settings
        message = "This tests the shares of one attribute, or the independence of two."
        attributes = cells.one_or_two(request, message, "MINE CORRELATIONS tests every pair.")
        self._cells = Cells(request, attributes, cuts=False)
        for attribute, axis in zip(attributes, self._cells.axes, strict=True):
            is_many = axis.is_ordered and not axis.ranges and len(axis.members) > _MANY_NUMBERS
            if is_many and "bins" not in self._settings and "expected" not in self._settings:
                message = f"{axis.name} has {len(axis.members):,} values, and the test needs bins."
                hint = "Add WITH bins = 5, or their edges, or none to keep each value by itself."
                raise Error(message, attribute.span, hint)
        self._members = [axis.members.drop_null() for axis in self._cells.axes]
        self._shares = self._given_shares(self._cells.axes)
        self._names = named_apart((a.name for a in attributes), _COLUMNS + _CELL_COLUMNS)
        labels = self._names if self._settings["cells"] else []
        self.data = self._cells.by_partition(labels, self._names)

    def _given_shares(self, axes: list[Axis]) -> Array | None:
        """Of each member, after those that no row has are added to the members."""
        if (given := self._settings.given("expected")) is None:
            return None
        if axes[1:]:
            message = "With two attributes, what is expected follows from their totals."
            raise Error(message, given.span, "Remove the option, or test one attribute.")
        shares, feature = given.value, axes[0].feature
        texts = axes[0].ranges.labels if axes[0].ranges else feature.categories
        spellings = {_comparable(text, axes[0]): text for text in shares}
        found = [spellings.get(_comparable(text, axes[0])) for text in texts]
        if strays := [text for text, own in zip(texts, found, strict=True) if own is None]:
            hint = "Give every value a share, or leave its rows out with WHERE."
            raise Error(f"No share is given for {some(strays)}.", given.span, hint)
        absent = sorted(set(shares).difference(found))
        if absent and axes[0].ranges and texts:
            raise unknown("bin", absent[0], texts, given.span)
        try:
            added = arrays.strings(absent).cast(self._members[0].type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise Error(f"{axes[0].name} cannot be {some(absent)}.", given.span) from None
        self._members[0] = pa.concat_arrays([self._members[0], added])
        return np.array([float(shares[text]) for text in found + absent])

    def mine(self, part: pa.Table) -> Outcome:
        axes, all_counts = self._cells.axes, self._cells.counts(part)
        counts = all_counts[tuple(slice(len(a.members) - a.members.null_count) for a in axes)]
        total, notices = counts.sum(), []
        if missing := all_counts.sum() - total:
            names = " or ".join(axis.name for axis in axes)
            notices.append(f"Left out {counted(round(missing), 'row')} with no {names}.")
        members = self._members
        if axes[1:]:
            kept = [np.flatnonzero(counts.sum(axis=other)) for other in (1, 0)]
            counts = counts[np.ix_(*kept)]
            members = [m.take(arrays.to_arrow(k)) for m, k in zip(members, kept, strict=True)]
            expected = np.outer(counts.sum(axis=1) / (total or 1), counts.sum(axis=0))
        else:
            counts = np.pad(counts, (0, len(members[0]) - len(counts)))
            is_equal = self._shares is None
            expected = total * (np.ones(len(counts)) / len(counts) if is_equal else self._shares)
        if total and (few := (expected < _ENOUGH_EXPECTED).sum()) > _TOLERATED_SHARE * counts.size:
            notices.append(
                f"{few:,} of the {counted(counts.size, 'cell')} expect fewer than "
                f"{_ENOUGH_EXPECTED} rows, so the p-value is rough."
            )
        residuals = (counts - expected) / np.sqrt(expected) if total else np.zeros(counts.shape)
        if self._settings["cells"]:
            table = self._by_cell(members, counts, expected, residuals)
        else:
            table = self._verdict(counts, float((residuals**2).sum()))
        thresholds = {"significance": float(self._settings["significance"])}
        return Outcome(table[: None if total else 0], thresholds, notices, "No row has a value.")

    def _verdict(self, counts: Array, statistic: float) -> pa.Table:
        """The effect is Cohen's w for one attribute, and Cramér's V for two."""
        from scipy.special import chdtrc, chdtri

        freedom, total = int(np.prod(np.subtract(counts.shape, 1))), counts.sum()
        level = float(self._settings["significance"])
        p_value = chdtrc(freedom, statistic) if freedom else 1.0
        most = total * (min(counts.shape) - 1 if counts.ndim > 1 else 1)
        effect = np.sqrt(statistic / most) if freedom and most else np.nan
        critical = chdtri(freedom, level) if freedom else np.nan
        values = (total, statistic, freedom, critical, p_value, p_value <= level, effect)
        columns = [arrays.to_arrow(np.array([v]), nulls=np.isnan([v])) for v in values]
        return pa.Table.from_arrays(columns, _COLUMNS)

    def _by_cell(self, members: list[pa.Array], *measures: Array) -> pa.Table:
        order = np.argsort(-np.abs(measures[-1]).reshape(-1).round(12), kind="stable")
        places = np.indices(measures[0].shape).reshape(len(members), len(order))[:, order]
        columns = [own.take(arrays.to_arrow(at)) for own, at in zip(members, places, strict=True)]
        columns += [arrays.to_arrow(own.reshape(-1)[order]) for own in measures]
        return pa.Table.from_arrays(columns, [*self._names, *_CELL_COLUMNS])


def _comparable(text: str, axis: Axis) -> str | Fraction:
    """The number 1 may be written 1.0, and true TRUE."""
    if axis.feature.type == "BOOLEAN":
        return text.lower()
    parsed = parse_number(text) if axis.is_ordered else None
    return text if parsed is None else parsed


TASK = Task(
    names=("CHI SQUARED", "CHISQUARED", "CHI_SQUARED", "CHI SQUARED TEST"),
    summary="Whether one attribute's values have equal or given shares, or two are independent.",
    columns=_COLUMNS,
    options=(
        Option("expected", _shares, "Each value's share, as in `('a' = 3, 'b' = 1)`. Else equal."),
        Option("significance", share, "The p-value that counts as significant.", Fraction(1, 20)),
        Option("cells", boolean, "Whether to list each cell's `expected` and `residual`.", False),
        *cells.OPTIONS,
    ),
    main_threshold="significance",
    clauses=frozenset({"analyze"}),
    miner=Test,
    example="MINE CHI SQUARED RELATED TO plan, churned FROM customers;",
    rows_behind=cells.rows_behind,
)

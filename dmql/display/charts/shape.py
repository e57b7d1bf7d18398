"""What the columns of any table are for, judged by their types, names and values."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.display.charts.marks import Array, Variable, texts
from dmql.display.charts.picture import Fit
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import label

MOST_SERIES = 8
_TRIAL_ROWS, _FEWEST_RECORDS, _MOST_GROUPS, _FEWEST_TIMES = 20_000, 20, 12, 4
_MANY_KEYS, _WIDEST_SUMMARY = 200, 5
_LEAST_FILLED = 0.02
_KEY = re.compile(r"(?i:(^|[\W_])(id|key|no|code|zip|cluster|session|row)$)|[a-z]I[dD]$")
_PERIOD = re.compile(
    r"(?i)(^|the_|\b)(year|quarter|month|week|day|hour|step|position)(_of_\w+|\(.*)?$"
)
_PERIOD_TEXT = re.compile(r"\d{4}-(\d\d(-\d\d([ T][\d:]+)?)?|Q[1-4]|W\d\d)")
_OUTCOMES = ("prediction", "cluster", "class")


class Shape:
    """A *summary* has one row for each combination of its labels. Other tables hold *records*."""

    def __init__(self, subject: Subject) -> None:
        self.whole = subject
        self._codes: dict[tuple[str, ...], Array] = {}

    @cached_property
    def rows(self) -> Subject:
        """Subtotals would be counted twice, so only a cube's finest cells are drawn."""
        whole = self.whole
        if not whole.has_lists("totals"):
            return whole
        depths = pc.list_value_length(whole.table["totals"]).fill_null(0).to_numpy()
        finest = whole.take(depths == depths.min())
        return replace(finest, table=finest.table.drop_columns("totals"))

    @property
    def notes(self) -> list[str]:
        return ["Subtotals are left out."] * (len(self.rows) < len(self.whole))

    def codes(self, *names: str) -> Array:
        if names not in self._codes:
            self._codes[names] = self.rows.codes(*names)
        return self._codes[names]

    def members(self, *names: str) -> int:
        return int(self.codes(*names).max()) + 1

    @cached_property
    def _named(self) -> list[str]:
        """The columns that name things and do not measure them."""
        rows = self.rows
        if rows.labels and rows.columns_of("number")[-1:] != rows.labels[-1:]:
            return rows.labels
        named = [
            name
            for name in rows.columns
            if rows.kind(name) != "number"
            or (self._is_whole(name) and (self._is_key(name) or _PERIOD.search(name)))
        ]
        first = rows.columns[0]
        if (
            not named
            and len(rows.columns) > 1
            and self._is_whole(first)
            and self._tell_apart(first)
        ):
            return [first]
        return named

    def _is_whole(self, name: str) -> bool:
        return bool(pa.types.is_integer(self.rows.table[name].type))

    def _is_key(self, name: str) -> bool:
        """By its name, or because it numbers many things from 1 with few gaps."""
        if _KEY.search(name):
            return True
        if not self._is_whole(name) or _PERIOD.search(name) or name != self.rows.columns[0]:
            return False
        ends = pc.min_max(self.rows.table[name]).as_py()
        return ends["min"] == 1 and _MANY_KEYS <= ends["max"] <= 1.1 * self.members(name)

    def _tell_apart(self, *names: str) -> bool:
        are_first_apart = self._first_members(*names) == len(self._first)
        return are_first_apart and self.members(*names) == len(self.rows)

    @property
    def _first(self) -> Subject:
        """Enough rows to settle most questions quickly."""
        return self.rows.head(_TRIAL_ROWS)

    def _first_members(self, *names: str) -> int:
        return int(self._first.codes(*names).max()) + 1

    @cached_property
    def measures(self) -> list[str]:
        """Those with a finite value. A generalized relation's count gives way to its weight."""
        rows = self.rows
        numeric = (name for name in rows.columns_of("number") if name not in self._named)
        known = [name for name in numeric if self._has_values(name)]
        return ["t_weight"] if "t_weight" in known and known[0] == "count" else known

    def _has_values(self, name: str) -> bool:
        return any(rows[name].is_known.any() for rows in (self._first, self.rows))

    @cached_property
    def labels(self) -> list[str]:
        """A summary's, without those that others imply, as a month does its year. Else none."""
        if (
            not (self._named and self.measures)
            or self._lists_things()
            or not self._tell_apart(*self._named)
        ):
            return []
        kept = self._named[: MOST_SERIES * 2]
        if len(kept) == 1:
            return kept
        for name in sorted(kept, key=lambda name: (not self._is_key(name), self.members(name))):
            others = [other for other in kept if other != name]
            implying = (self._implies(other, name) for other in others)
            if others and (any(implying) or self.members(name) == 1):
                kept = others
        return kept

    def _implies(self, finer: str, coarser: str) -> bool:
        coarse, by_finer = self.codes(coarser), np.empty(self.members(finer), np.int64)
        by_finer[self.codes(finer)] = coarse
        return bool((by_finer[self.codes(finer)] == coarse).all())

    def _lists_things(self) -> bool:
        """Many rows, each with an id, or with a name and much else, are no summary."""
        if len(self.rows) <= 2 * _FEWEST_RECORDS or self.rows.labels:
            return False
        unique = [name for name in self._named if self._first_members(name) == len(self._first)]
        is_wide = len(self.rows.columns) > _WIDEST_SUMMARY
        is_series = any(map(self.is_time, unique))
        return any(map(self._is_key, unique)) or (is_wide and bool(unique) and not is_series)

    def is_time(self, name: str) -> bool:
        kind, first = self.rows.kind(name), self.rows.head(50)
        if kind == "text":
            known = [text for text in first.text(name).values if text != "NULL"]
            return bool(known) and all(map(_PERIOD_TEXT.fullmatch, known))
        return kind == "time" or bool(_PERIOD.search(name))

    @cached_property
    def axis(self) -> str | None:
        """The label along which a summary's measure can be a line."""
        times = sorted(filter(self.is_time, self.labels), key=self.members, reverse=True)
        numbered = [n for n in self.labels if self.rows.kind(n) == "number" and not self._is_key(n)]
        return next((name for name in [*times, *numbered] if self.members(name) > 1), None)

    @cached_property
    def groups(self) -> list[str]:
        """The columns that divide the rows into a few groups, a model's outcome first."""
        named = dict.fromkeys([*filter(self.rows.has, _OUTCOMES), *self._named])
        flat = (name for name in named if not pa.types.is_nested(self.rows.table[name].type))
        most = min(_MOST_GROUPS, len(self.rows) // 2)
        few = (
            name for name in flat if name not in self.measures and self._first_members(name) <= most
        )
        return [name for name in few if 1 < self.members(name) <= most]

    @cached_property
    def repeating(self) -> str | None:
        """A column whose members' rows are worth counting."""
        named = (name for name in self._named if 1 < self._first_members(name) < len(self._first))
        return self.groups[0] if self.groups else min(named, key=self._first_members, default=None)

    def joined(self, rows: Subject, names: list[str]) -> Variable:
        """Several labels as one."""
        columns = [rows.text(name).values for name in names]
        return texts(label(", ".join(names)), map(", ".join, zip(*columns, strict=True)))

    def measure(self, rows: Subject, name: str) -> Variable:
        return rows[name].as_share() if name in ("t_weight", "d_weight") else rows[name]

    @cached_property
    def natural(self) -> str | None:
        """The name of the picture that suits it."""
        if not self.measures or len(self.rows) < 2:
            return None
        if not self.labels:
            if len(self.rows) < _FEWEST_RECORDS:
                return None
            one = "box plot" if self.groups else "histogram"
            return {1: one, 2: "scatter"}.get(len(self.measures), "scatter matrix")
        if "pivot" in self.rows.metadata and len(self.measures) > 1:
            return "heat map"
        if self.axis and self.members(self.axis) >= (
            _FEWEST_TIMES if self.is_time(self.axis) else 15
        ):
            others = [name for name in self.labels if name != self.axis]
            series = self.members(*others)
            if series <= MOST_SERIES:
                return "line"
            if len(self.rows) < _LEAST_FILLED * series * self.members(self.axis):
                return None  # A log of events, whose lines would be a point or two each.
            if len(self.labels) > 2:
                return "line"
        if len(self.labels) > 1:
            across, down = self.members(self.labels[-1]), self.members(*self.labels[:-1])
            if len(self.rows) >= 0.3 * across * down and min(across, down) > 3:
                return "heat map"
        return "bar"

    def fit(self, name: str, is_possible: object) -> Fit:
        return (Fit.GENERAL if name == self.natural else Fit.POSSIBLE).when(is_possible)

    def largest(self, names: list[str], most: int) -> Array:
        """Flags the rows of the members with the most of the first measure."""
        if self.members(*names) <= most:
            return np.ones(len(self.rows), np.bool_)
        codes, values = self.codes(*names), self.rows[self.measures[0]]
        sizes = np.bincount(codes, np.where(values.is_known, np.abs(values.values), 0))
        return np.isin(codes, np.argsort(-sizes, kind="stable")[:most], kind="table")


def shape_of(subject: Subject) -> Shape:
    """Worked out once for all the pictures that ask."""
    if Shape not in subject.derived:
        subject.derived[Shape] = Shape(replace(subject))
    return subject.derived[Shape]

"""MINE COUNTERFACTUALS: for each row, the least change that would move it to a class."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.converters.cases import OPTIONS, Cases, Unwanted
from dmql.tasks.converters.search import Frontier, try_all
from dmql.tasks.shared.profiling.whole_rows import same_row, without_partitions
from dmql.wording import counted

_COLUMNS = ("changes", "length", "distance", "probability")


class _Miner:
    def __init__(self, request: Request) -> None:
        self._request, self.data = request, Cases(request, [])
        request.context.engine.note("Try sets of changes on each row of another class.")

    def mine(self, part: Unwanted) -> Outcome:
        cases, size, notices = self.data, len(part.places), list[str]()
        frontier, merits, left = Frontier(cases, notices), np.zeros(1), np.arange(size)
        sets: list[list[int]] = []
        picks, (distances, chances) = np.full(size, -1), np.full((2, size), np.nan)
        for _ in range(self._request.settings["max_length"]):
            if not len(left) or not frontier.grow(merits):
                break
            choose = partial(self._cheapest, frontier.sets)
            *found, sums = zip(
                *try_all(cases, part.places[left], frontier.sets, choose), strict=True
            )
            best, distances[left], chances[left] = map(np.concatenate, found)
            picks[left] = np.where(best < 0, -1, best + len(sets))
            sets += frontier.sets.tolist()
            left, merits = left[best < 0], np.sum(sums, axis=0)
        if len(left):
            rows = counted(len(left), cases.unit.removesuffix("s"))
            notices.append(f"No change that was tried gives {cases.wanted} for {rows}.")

        lengths = np.array([*map(len, sets), np.iinfo(np.int64).max])[picks]
        order = np.lexsort((-chances, distances, lengths))[: self._request.kept_rows]
        is_stuck = picks[order] < 0
        changes = cases.changes.spell(sets).take(to_arrow(picks[order], nulls=is_stuck))
        numbers = (to_arrow(own[order], nulls=is_stuck) for own in (lengths, distances, chances))
        own = arrays.table_of(dict(zip(_COLUMNS, (changes, *numbers), strict=True)))
        shown = without_partitions(cases.shown, self._request.source)
        shown = shown.take(to_arrow(part.places[order]))
        table = led_by(own, shown.column_names, shown.columns)
        return Outcome(table, {}, notices, cases.why_empty(part))

    def _cheapest(
        self, sets: Array, places: Array, converts: Array, chances: Array
    ) -> tuple[Array, Array, Array, Array]:
        """By row, its set or -1, with that set's cost and probability; and by set, the sum of the
        probabilities of the rows that none converts."""
        steps = self.data.changes.costs(self.data.rows.take(places))[:, sets]
        costs = np.where(converts & steps.all(axis=2), steps.sum(axis=2).round(12), np.inf)
        least = costs.min(axis=1)
        best, is_stuck = (
            np.where(costs == least[:, None], chances, -1).argmax(axis=1),
            np.isinf(least),
        )
        own = np.where(is_stuck, 0, chances[np.arange(len(best)), best])
        return np.where(is_stuck, -1, best), least, own, chances[is_stuck].sum(axis=0)


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    source.keys = list(map(source.require, details["keys"]))
    return same_row(source, row, _COLUMNS)


TASK = Task(
    names=("COUNTERFACTUALS", "PERSONALIZED CONVERTERS", "PERSONALIZED CONVERTER SETS"),
    summary="The rows that a stored classifier, named by `USING`, puts in another class, each "
    "followed by the least change that would move it.",
    columns=_COLUMNS,
    options=OPTIONS,
    main_threshold=None,
    clauses=frozenset({"method"}),
    miner=_Miner,
    example="MINE CLASSIFICATION AS churn ANALYZE churned FROM customers;\n"
    "MINE COUNTERFACTUALS RELATED TO plan, support_calls FROM customers USING churn "
    "WITH prediction = 'no' LIMIT 5",
    rows_behind=_rows_behind,
)

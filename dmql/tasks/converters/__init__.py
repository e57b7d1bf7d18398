"""MINE CONVERTERS: changes that would move many rows to a class."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.options import Option, positive_whole
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.converters.cases import OPTIONS, Cases, Unwanted
from dmql.tasks.converters.search import Frontier, try_all
from dmql.tasks.shared.models.data import partition_of

_COLUMNS = ("changes", "length", "count", "share", "probability")
_ROWS_TO_SEARCH_BY = 1_000


class _Miner:
    def __init__(self, request: Request) -> None:
        self._settings, self.data = request.settings, Cases(request, ["changes"])
        request.context.engine.note("Try sets of changes on the rows of other classes.")

    def mine(self, part: Unwanted) -> Outcome:
        cases, size, notices = self.data, len(part.places), list[str]()
        sets, totals = [], [np.zeros((2, 0))]
        if size:
            sample = part.places[:: -(-size // _ROWS_TO_SEARCH_BY)]
            if len(sample) < size:
                notices.append(
                    f"Chose the changes on {len(sample):,} of the {size:,} {cases.unit}."
                )
            for own in self._best_by_length(sample, notices):
                sets += own.tolist()
                totals.append(self._totals(part.places, own))
        counts, chances = np.hstack(totals)
        lengths = np.array(list(map(len, sets)), np.int64)
        order = np.lexsort((-chances, -counts, lengths))
        numbers = lengths, counts.astype(np.int64), counts / (size or 1), chances / (size or 1)
        columns = [
            cases.changes.spell([sets[n] for n in order]),
            *(to_arrow(n[order]) for n in numbers),
        ]
        table = arrays.table_of(dict(zip(_COLUMNS, columns, strict=True)))
        return Outcome(table, {}, notices, cases.why_empty(part))

    def _totals(self, places: Array, sets: Array) -> Array:
        """By set, the rows that it converts, and then the sum of their probabilities."""
        sums = try_all(self.data, places, sets, lambda _, *tried: [n.sum(axis=0) for n in tried])
        return np.sum(sums, axis=0)

    def _best_by_length(self, places: Array, notices: list[str]) -> list[Array]:
        """For each set of attributes its best values, if they beat those of every subset."""
        changes, frontier = self.data.changes, Frontier(self.data, notices)
        costs = changes.costs(self.data.rows.take(places)).sum(axis=0)
        most: dict[tuple[int, ...], float] = {(): 0}
        found, merits = [], np.zeros(1)
        while frontier.sets.shape[1] < self._settings["max_length"] and frontier.grow(merits):
            counts, chances = self._totals(places, frontier.sets)
            merits, kept = counts + chances, []
            for place in np.lexsort((costs[frontier.sets].sum(axis=1), -counts)).tolist():
                columns = tuple(changes.columns[frontier.sets[place]].tolist())
                if columns not in most:
                    fewer = max(most.get(own, 0) for own in combinations(columns, len(columns) - 1))
                    most[columns] = max(fewer, counts[place])
                    kept += [place] if counts[place] > fewer else []
            found += [frontier.sets[kept[: self._settings["top"]]]] if kept else []
        return found


def _drill(request: Request, _: Entry, row: pa.Table) -> pa.Table:
    """The rows that the changes convert."""
    cases = Cases(request, [])
    texts, wanted = cases.changes.texts, row["changes"][0].as_py()
    if not set(wanted) <= set(texts):
        hint = "Mine the converters again."
        raise Error("The model or the source has changed since these were mined.", hint=hint)
    places = list(cases.parts())[partition_of(row, cases.layout, request)].places
    changes = np.array([list(map(texts.index, wanted))])
    converted = try_all(cases, places, changes, lambda own, converts, _: own[converts[:, 0]])
    return cases.shown.take(to_arrow(np.concatenate([places[:0], *converted])))


TASK = Task(
    names=("CONVERTERS", "CONVERTER SETS", "UNIVERSAL CONVERTERS", "UNIVERSAL CONVERTER SETS"),
    summary="Changes that would move many rows to a class, by the stored classifier that follows "
    "`USING`. `RELATED TO` names what may change.",
    columns=_COLUMNS,
    options=(*OPTIONS, Option("top", positive_whole, "The most sets of each length.", 10)),
    main_threshold=None,
    clauses=frozenset({"method"}),
    miner=_Miner,
    example="MINE CLASSIFICATION AS churn ANALYZE churned FROM customers;\n"
    "MINE CONVERTERS RELATED TO plan, support_calls FROM customers USING churn "
    "WITH prediction = 'no'",
    drill=_drill,
)

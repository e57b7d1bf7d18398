"""MINE TERMS: the vocabulary of some documents."""

import numpy as np
import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.options import Option, positive_whole, share
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.documents.bag import IDF
from dmql.tasks.shared.documents.corpus import CorpusData, holding_term

_COLUMNS = ("term", "count", "support", "occurrences", "idf")


class TermCounter:
    def __init__(self, request: Request) -> None:
        self._settings = request.settings
        self.data = CorpusData(request, ["term"])

    def mine(self, part: pa.Table) -> Outcome:
        corpus, settings = self.data.corpus_of(part), self._settings
        bag, holders = corpus.bag, corpus.bag.holders()
        least = max(settings["count"] or 1, -(-(settings["support"] or 0) * len(corpus) // 1))
        order = np.argsort(-holders, kind="stable")[: np.count_nonzero(holders >= least)]
        occurrences = bag.counts.sum(axis=0, dtype=np.int64)
        numbers = (holders, holders / max(len(corpus), 1), occurrences, bag.idf(settings["idf"]))
        table = pa.Table.from_arrays([bag.terms, *map(arrays.to_arrow, numbers)], list(_COLUMNS))
        given = [settings.describe(name) for name in ("count", "support") if name in settings]
        why_empty = (
            f"No term reaches {' and '.join(given)}." if len(table) else "There are no terms."
        )
        return Outcome(table.take(arrays.to_arrow(order)), {"count": least}, why_empty=why_empty)


TASK = Task(
    names=("TERMS",),
    summary="The terms of a text column, by how many documents have each.",
    columns=_COLUMNS,
    options=(
        Option("support", share, "The least share of the documents that have a term."),
        Option("count", positive_whole, "The least number of them."),
        IDF,
    ),
    main_threshold="support",
    miner=TermCounter,
    example="MINE TERMS RELATED TO review FROM reviews LIMIT 10",
    rows_behind=holding_term,
)

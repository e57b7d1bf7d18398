"""MINE KEYWORDS: each document's terms, by TF-IDF."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.sorting import order_by
from dmql.planner import arrays
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.options import UNLIMITED, Option, positive_whole
from dmql.planner.ranking import coarse
from dmql.planner.results import led_by
from dmql.planner.source import Source
from dmql.planner.sparse import row_numbers
from dmql.planner.task import Outcome, Request, Task
from dmql.sql import named_apart
from dmql.tasks.shared.documents.bag import IDF, weighted
from dmql.tasks.shared.documents.corpus import CorpusData, holding_term

_COLUMNS = ("term", "rank", "occurrences", "weight")


class KeywordMiner:
    def __init__(self, request: Request) -> None:
        self._settings = request.settings
        if not request.source.keys:
            hint = "Add GROUP BY and each row's id, or a column whose rows make one document."
            raise Error("Keywords need the key of each document.", request.statement.span, hint)
        self._keys = named_apart((key.name for key in request.source.keys), _COLUMNS)
        self.data = CorpusData(request, [*self._keys, "term"])

    def mine(self, part: pa.Table) -> Outcome:
        corpus = self.data.corpus_of(part)
        terms, counts = corpus.bag
        weights = weighted(counts, corpus.bag.idf(self._settings["idf"])).data
        documents = row_numbers(counts)
        ranks = np.arange(1, counts.nnz + 1) - counts.indptr[documents]
        kept = np.flatnonzero(ranks <= self._settings["top"])
        order = order_by([documents, -coarse(weights).astype(np.int64)])[kept]
        numbers = (ranks[kept], counts.data[order].astype(np.int64), weights[order])
        columns = [
            terms.take(arrays.to_arrow(counts.indices[order])),
            *map(arrays.to_arrow, numbers),
        ]
        keys = corpus.beside.take(arrays.to_arrow(documents[kept])).columns
        table = led_by(pa.Table.from_arrays(columns, list(_COLUMNS)), self._keys, keys)
        return Outcome(table, why_empty="There are no terms.")


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    terms = grouping_of(source)
    document = is_among(source, terms, row.columns[: len(terms)])
    return f"{document} AND {holding_term(source, details, row)}"


TASK = Task(
    names=("KEYWORDS", "TFIDF"),
    summary="Each document's terms, by their TF-IDF weight.",
    columns=("the keys", *_COLUMNS),
    options=(Option("top", positive_whole, "The most terms for a document.", UNLIMITED), IDF),
    main_threshold="top",
    miner=KeywordMiner,
    example="MINE KEYWORDS RELATED TO review FROM reviews GROUP BY rating WITH top = 3",
    rows_behind=_rows_behind,
)

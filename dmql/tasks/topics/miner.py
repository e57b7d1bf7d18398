"""Clusters each partition's documents, and writes a row for each cluster."""

import numpy as np
import pyarrow as pa

from dmql.kernels.blas import one_blas_thread
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.task import Outcome, Request
from dmql.tasks.shared.documents.corpus import Corpus, CorpusData
from dmql.tasks.shared.documents.cover import Cover
from dmql.tasks.topics.model import Problem, Topics
from dmql.wording import counted

COLUMNS = ("cluster", "count", "keywords", "description", "precision", "recall", "example")


class TopicMiner:
    def __init__(self, request: Request) -> None:
        assert request.method
        self._settings, self._fit = request.settings, request.method.fit
        self.data = CorpusData(request, ["cluster"])
        self.data.save_partitions()
        request.context.engine.note("Cluster the TF-IDF vectors, and describe each cluster.")

    @one_blas_thread()
    def mine(self, part: pa.Table) -> Outcome:
        corpus, notices = self.data.corpus_of(part), list[str]()
        model: Topics = self._fit(Problem(corpus.bag, self._settings, notices))
        clusters, k = model.place(corpus.bag)[0], model.centres.shape[1]
        if 0 < k < (self._settings["k"] or 0):
            notices.append(f"The documents make only {counted(k, 'cluster')}.")
        if k and (strays := int(np.count_nonzero(clusters == 0))):
            notices.append(f"Left out {counted(strays, 'document')} with no term that another has.")
        table = self._table(corpus, model, clusters)
        return Outcome(table, {"k": k}, notices, "There are no terms.", model)

    def _table(self, corpus: Corpus, model: Topics, clusters: Array) -> pa.Table:
        top, numbers = self._settings["top"], np.arange(1, model.centres.shape[1] + 1)
        sizes = np.bincount(clusters, minlength=len(numbers) + 1)[1:]
        cover, idf = Cover(corpus.bag), corpus.bag.idf("smooth")
        picks = [list(cover.describe(clusters == number, top)) for number in numbers]
        qualities = np.array([own[-1][1:] if own else (np.nan, 0) for own in picks]).reshape(-1, 2)
        examples = [
            corpus.example(np.flatnonzero(clusters[corpus.owners] == n), idf) for n in numbers
        ]
        columns = [
            *map(arrays.to_arrow, (numbers, sizes)),
            _lists(_keywords(model, sizes, top), arrays.strings(model.terms)),
            _lists([[pick.term for pick in own] for own in picks], corpus.bag.terms),
            *map(arrays.floats, qualities.T),
            arrays.strings(examples),
        ]
        return pa.Table.from_arrays(columns, list(COLUMNS))


def _keywords(model: Topics, sizes: Array, top: int) -> list[list[int]]:
    """By cluster, the terms that weigh the most above what they do in the other centres."""
    keywords, totals = [], model.centres @ sizes
    for centre, size in zip(model.centres.T, sizes, strict=True):
        excess = (centre - (totals - centre * size) / max(sizes.sum() - size, 1)).round(12)
        best = np.argsort(-excess, kind="stable")[:top]
        keywords.append(best[excess[best] > 0].tolist())
    return keywords


def _lists(places: list[list[int]], terms: pa.Array) -> pa.Array:
    starts = np.cumsum([0, *map(len, places)], dtype=np.int32)
    flat = np.array([place for own in places for place in own], np.int64)
    return pa.ListArray.from_arrays(arrays.to_arrow(starts), terms.take(arrays.to_arrow(flat)))

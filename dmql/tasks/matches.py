"""MINE MATCHES: documents ranked for a query."""

from collections import Counter

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import places_among
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.options import Option, share, texts
from dmql.planner.ranking import coarse
from dmql.planner.results import led_by
from dmql.planner.task import Outcome, Request, Task
from dmql.sql import ascending
from dmql.tasks.shared.documents.bag import IDF, Bag, split, weighted
from dmql.tasks.shared.documents.corpus import CorpusData, shown_sql, text_columns
from dmql.wording import some

_COLUMNS = ("score", "terms")


class Matcher:
    def __init__(self, request: Request) -> None:
        self._settings, self._engine = request.settings, request.context.engine
        self._most = request.kept_rows
        if not self._settings["query"]:
            hint = "Add WITH query = 'some words'."
            raise Error("There is no query to match.", request.statement.span, hint)
        columns = text_columns(request)
        self.data = CorpusData(request, [], shown_sql(request.source), columns)
        # A partition's column leads the result, so it need not stand among the others too.
        self._leading = {p.name for p in request.source.partitions if not (p.alias or p.step)}
        self._texts = arrays.strings(self._settings["query"])
        self._words, self._terms = (
            split(self._texts, function, self._engine).to_pylist()
            for function in ("words", "terms")
        )
        if not any(column.element_type for column in columns):  # Only a list has stop words.
            self._words = self._terms
        self._engine.note("Compare each document's TF-IDF vector with the query's.")

    def mine(self, part: pa.Table) -> Outcome:
        corpus = self.data.corpus_of(part)
        bag, idf = corpus.bag, corpus.bag.idf(self._settings["idf"])
        wanted, repeats, unknown = self._query(bag)
        query = repeats * idf[wanted]
        found = np.flatnonzero(np.diff(bag.counts[:, wanted].indptr))
        shared = weighted(bag.counts[found], idf)[:, wanted]
        scores = np.minimum(shared @ query / (np.linalg.norm(query) or 1), 1)
        least = coarse(np.array([float(self._settings["score"])]))
        reaching = np.flatnonzero(coarse(scores) >= least)
        if self._most and self._most < len(reaching):
            grades = coarse(scores[reaching])
            reaching = reaching[grades >= np.partition(grades, -self._most)[-self._most]]
        order = reaching[
            self._order(scores[reaching], corpus.beside.take(arrays.to_arrow(found[reaching])))
        ]
        shared = shared[order].sorted_indices()
        terms = pa.ListArray.from_arrays(
            arrays.to_arrow(shared.indptr.astype(np.int32)),
            bag.terms.take(arrays.to_arrow(wanted[shared.indices])),
        )
        table = pa.Table.from_arrays([arrays.to_arrow(scores[order]), terms], list(_COLUMNS))
        own = [n for n, name in enumerate(corpus.beside.column_names) if name not in self._leading]
        shown = corpus.beside.select(own).take(arrays.to_arrow(found[order]))
        return Outcome(
            led_by(table, shown.column_names, shown.columns),
            {"score": float(self._settings["score"])},
            [f"No document has {some(unknown)}."] if unknown and len(wanted) else [],
            f"No document reaches {self._settings.describe('score')}."
            if len(found)
            else "No document has any term of the query."
            if any(self._terms)
            else "The query has only stop words. To match those, write RELATED TO words(column).",
        )

    def _query(self, bag: Bag) -> tuple[Array, Array, list[str]]:
        """The known terms, how often the query has each, and the unknown ones.

        A text that is a term as it stands, as a list's element may be, is not cut up.
        """
        is_term = places_among(self._texts, bag.terms) < len(bag.terms)
        asked: Counter[str] = Counter()
        for text, is_whole, words in zip(
            self._texts.to_pylist(), is_term, self._words, strict=True
        ):
            asked.update([text] if is_whole else words)
        words = sorted(asked)
        places = places_among(arrays.strings(words), bag.terms).astype(np.int64)
        is_known, telling = places < len(bag.terms), set().union(*self._terms)
        unknown = [
            w for w, known in zip(words, is_known, strict=True) if not known and w in telling
        ]
        return places[is_known], np.array([asked[word] for word in words])[is_known], unknown

    def _order(self, scores: Array, shown: pa.Table) -> Array:
        """Equal scores go by the rows' columns."""
        names = [f"column_{number}" for number in range(shown.num_columns)]
        table = shown.rename_columns(names).append_column("score", arrays.to_arrow(coarse(scores)))
        rows = self._engine.expose(table.append_column("n", arrays.to_arrow(np.arange(len(table)))))
        order = ", ".join(["score DESC", *map(ascending, names)])
        return arrays.to_numpy(self._engine.query(f"SELECT n FROM {rows} ORDER BY {order}")[0])


def _drill(request: Request, _: Entry, row: pa.Table) -> pa.Table:
    """A group's rows. Any other document is its own row."""
    source, terms = request.source, grouping_of(request.source)
    if not source.keys:
        return row.select(range(row.num_columns - len(_COLUMNS)))
    return source.context.read(source.rows(is_among(source, terms, row.columns[: len(terms)])))


TASK = Task(
    names=("MATCHES", "DOCUMENTS"),
    summary="The documents that have a term of a query, by the cosine of their TF-IDF vectors.",
    columns=("the source's columns or the keys", *_COLUMNS),
    options=(
        Option("query", texts, "The text to look for, or a list of terms."),
        Option("score", share, "The least cosine.", 0),
        IDF,
    ),
    main_threshold="score",
    miner=Matcher,
    example="MINE MATCHES RELATED TO review FROM reviews WITH query = 'late milk' LIMIT 5",
    drill=_drill,
)

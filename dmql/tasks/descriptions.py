"""MINE DESCRIPTIONS: the terms that are peculiar to each class of documents, and those shared."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.workers import Units
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.classes import Sides, sides_of, statement_of
from dmql.planner.encoding import encode_sorted
from dmql.planner.options import Option, positive
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.tasks.shared.documents.corpus import Corpus, CorpusData, holding_term
from dmql.tasks.shared.documents.cover import GROWTH, TOP, Cover, Pick
from dmql.wording import some

_MEASURES = ("support", "other_support", "precision", "recall")
_COLUMNS = ("class", "term", "count", *_MEASURES, "example")
_MOST_CLASSES = 1_000


class Describer:
    def __init__(self, request: Request) -> None:
        self._top, self._growth = request.settings["top"], request.settings["growth"]
        self._sides = sides_of(request.statement, list(request.clauses.analyze), request.source)
        self._is_whole = not (request.source.partitions or request.context.engine.is_explaining)
        self.data = CorpusData(request, ["class", "term"], [_label(self._sides, request.source)])
        request.context.engine.note("Choose the terms that find each class best.")

    def mine(self, part: pa.Table) -> Outcome:
        corpus = self.data.corpus_of(part)
        classes, names = self._classes(corpus)
        cover, count = Cover(corpus.bag), len(names)
        picks: list[tuple[int, Pick]] = []
        is_shared = np.full(len(corpus.bag.terms), count > 1)
        for number in Units(range(count if count > 1 else 0)):
            is_member = classes == number
            picks += ((number, own) for own in cover.describe(is_member, self._top, self._growth))
            inside = cover.counts(np.flatnonzero(is_member))
            is_shared &= (inside > 0) & ~cover.is_peculiar(inside, is_member.sum(), self._growth)
        picks += (
            (count, own) for own in cover.shared(classes, np.flatnonzero(is_shared), self._top)
        )
        why_empty = "There are no terms." if count > 1 else "There are no two classes to compare."
        plain = [str(names[n]) for n in sorted(set(range(count)) - {n for n, _ in picks})]
        notices = [f"No term is peculiar to {some(plain)}."] if plain and count > 1 else []
        table = _table(corpus, cover, classes, names, picks)
        return Outcome(table, {"growth": self._growth}, notices, why_empty)

    def _classes(self, corpus: Corpus) -> tuple[Array, pa.Array]:
        """Each document's class, and the classes' names."""
        classes, [labels] = encode_sorted(corpus.beside.columns[-1:])
        sides = self._sides
        if self._is_whole and sides.column and len(labels) == 1:
            sides.refuse_lone(labels)
        if self._is_whole and len(labels) < len(sides.classes):
            sides.refuse_empty(min(set(range(len(sides.classes))) - set(labels.to_pylist())))
        if len(labels) > _MOST_CLASSES:
            message = f"There can be at most {_MOST_CLASSES:,} classes, not {len(labels):,}."
            hint = "MINE KEYWORDS takes any number of groups."
            raise Error(message, sides.column.span if sides.column else None, hint)
        return classes, sides.names(labels)


def _label(sides: Sides, source: Source) -> str:
    """Every listed class is described, and a row counts in each whose condition it passes."""
    if sides.column:
        return sides.restrict(source)
    numbers = (f"CASE WHEN {own.condition} THEN {n} END" for n, own in enumerate(sides.classes))
    listed = f"[{', '.join(numbers)}]"
    return sides.repeated(f"list_filter({listed}, lambda _dmql_n: _dmql_n IS NOT NULL)")


def _table(
    corpus: Corpus, cover: Cover, classes: Array, names: pa.Array, picks: list[tuple[int, Pick]]
) -> pa.Table:
    """The class after the last stands for all."""
    sizes = np.append(np.bincount(classes), len(corpus))
    numbers, terms = np.array([(n, own.term) for n, own in picks], np.int64).reshape(-1, 2).T
    by_row = cover if corpus.row_bag is corpus.bag else Cover(corpus.row_bag)
    idf, counts, examples = corpus.bag.idf("smooth"), np.zeros(len(picks), np.int64), []
    for place, (number, term) in enumerate(zip(numbers, terms, strict=True)):
        rows = by_row.holders(term)
        rows = rows[classes[corpus.owners[rows]] == number] if number < len(names) else rows
        counts[place] = len(arrays.distinct(corpus.owners[rows]))
        examples.append(corpus.example(rows, idf))
    with np.errstate(invalid="ignore"):
        others = (cover.totals[terms] - counts) / (len(corpus) - sizes[numbers])
    qualities = np.array([own[1:] for _, own in picks], np.float64).reshape(-1, 2).T
    columns = [
        names.take(arrays.to_arrow(numbers, nulls=numbers == len(names))),
        corpus.bag.terms.take(arrays.to_arrow(terms)),
        arrays.to_arrow(counts),
        *map(arrays.floats, (counts / sizes[numbers], others, *qualities)),
        arrays.strings(examples),
    ]
    return pa.Table.from_arrays(columns, list(_COLUMNS))


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    statement, name = statement_of(details), row["class"][0].as_py()
    sides = sides_of(statement, list(statement.clauses.analyze), source)
    if sides.column:
        member = sides.condition_of(row.drop_columns(["class"] * (name is None)), source)
    else:
        member = " OR ".join(f"({c.condition})" for c in sides.classes if name in (None, c.name))
    return f"({member}) AND {holding_term(source, details, row)}"


TASK = Task(
    names=("DESCRIPTIONS", "CLUSTER DESCRIPTIONS", "COMPARATIVE SUMMARIES"),
    summary="A few terms that find each class of documents, and with a NULL class those shared.",
    columns=_COLUMNS,
    options=(
        TOP,
        Option("growth", positive, "How many times commoner a term must be in its class.", GROWTH),
    ),
    main_threshold="top",
    clauses=frozenset({"analyze", "classes"}),
    miner=Describer,
    example="MINE DESCRIPTIONS FOR unhappy WHERE rating <= 2 VERSUS happy WHERE rating >= 4 "
    "RELATED TO review FROM reviews",
    rows_behind=_rows_behind,
)

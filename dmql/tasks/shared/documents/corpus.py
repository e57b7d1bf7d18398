"""Reads a source as documents: a row each, or with GROUP BY a group of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import listed_attributes
from dmql.planner.classes import is_star, without_class_columns
from dmql.planner.encoding import encode_rows, sort_codes
from dmql.planner.expression import Expression
from dmql.planner.parted import PartedRows
from dmql.planner.source import Source
from dmql.planner.task import Request, view_of
from dmql.planner.terms import call_sql
from dmql.tasks.shared.documents.bag import Bag, weighted
from dmql.wording import some


@dataclass(frozen=True)
class Corpus:
    """The documents of one partition."""

    bag: Bag
    beside: pa.Table
    """By document: its keys, and then the further columns that were asked for."""
    rows: pa.Table
    """Each row's text and list."""
    row_bag: Bag
    owners: Array
    """Each row's document."""

    def __len__(self) -> int:
        return int(self.bag.counts.shape[0])

    def example(self, rows: Array, idf: Array) -> str:
        """The text of the row that is most like the others among these."""
        weights = weighted(self.row_bag.counts[rows], idf)
        likeness = weights @ weights.sum(axis=0)
        best = rows[likeness >= likeness.max() * (1 - 1e-9)]
        texts, lists = self.rows.take(arrays.to_arrow(best)).columns
        return str(pc.min(texts).as_py() or pc.min(pc.binary_join(lists, ", ")).as_py())


class CorpusData(PartedRows):
    def __init__(
        self,
        request: Request,
        labels: list[str],
        further: Sequence[str] = (),
        columns: list[Expression] | None = None,
    ) -> None:
        """`labels` tell the result's rows apart. `further` is SQL, which splits groups too."""
        source = request.source
        columns = columns or text_columns(request)
        measures = [selection.text for selection in request.clauses.analyze]
        details = {
            "texts": [column.saved() for column in columns],
            "view": view_of("RELATED TO", columns, measures, labels),
        }
        super().__init__(source, [*further, *texts_sql(columns)], details)
        source.context.engine.note("Count the terms of each document.")
        # For all partitions at once, since each query for terms takes milliseconds to plan.
        self._bag = Bag.of(self.rows.column(-2), self.rows.column(-1), source.context.engine)
        self.rows = self.rows.append_column("row", arrays.to_arrow(np.arange(self.size)))

    def corpus_of(self, part: pa.Table) -> Corpus:
        count = part.num_columns - 3
        beside, rows = part.select(range(count)), part.select([count, count + 1])
        bag = self._bag.take(arrays.to_numpy(part.column(-1))) if self.partitions else self._bag
        if not self._source.keys:
            return Corpus(bag, beside, rows, bag, np.arange(len(part)))
        owners, keys = encode_rows(beside.columns)
        names = [key.name for key in self._source.keys] + beside.column_names[
            len(self._source.keys) :
        ]
        beside = pa.Table.from_arrays(sort_codes(owners, keys), names)
        return Corpus(bag.grouped(owners, len(beside)), beside, rows, bag, owners)


def text_columns(request: Request) -> list[Expression]:
    """Those that RELATED TO names. A star, or no such clause, means the texts among all."""
    source, selections = request.source, request.clauses.attributes
    listed = listed_attributes(selections, source)
    if selections and not any(map(is_star, selections)):
        return listed
    others = without_class_columns(listed, request.statement, source, needs_one=False)
    texts = [column for column in others if column.element.type == "VARCHAR"]
    if not texts:
        raise Error("No column holds text.", source.span, "Name one after RELATED TO.")
    if texts[1:]:
        names = some([column.name for column in texts])
        source.context.notices.append(f"Read the text of {names}. RELATED TO chooses columns.")
    return texts


def texts_sql(columns: list[Expression]) -> list[str]:
    """A row's text, and the list of what is cut into terms already."""
    texts = [column.sql for column in columns if not column.element_type]
    lists = [f"CAST({column.sql} AS VARCHAR[])" for column in columns if column.element_type]
    joined = f"list_concat([]::VARCHAR[], {', '.join(lists)})"
    return [
        f"concat_ws(' ', {', '.join(texts)})" if texts else "''",
        f"list_filter({joined}, lambda _dmql_term: _dmql_term IS NOT NULL)"
        if lists
        else "[]::VARCHAR[]",
    ]


def shown_sql(source: Source) -> list[str]:
    """What `further` needs for a document to be shown: a group has its keys already."""
    return [] if source.keys else [source.tables.every_column()]


def holding_term(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The condition that a source row has the term of a result's row."""
    text, listed = texts_sql(list(map(source.require, details["texts"])))
    term = f"(SELECT term FROM {source.context.engine.expose(row)})"
    return f"list_contains(list_concat({call_sql('terms', text)}, {listed}), {term})"

"""Gathers rows that are equal, or nearly so, into numbered groups."""

from fractions import Fraction

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import without_keys
from dmql.planner.expression import Expression
from dmql.planner.results import led_by
from dmql.planner.task import Outcome, Request
from dmql.tasks.duplicates.trigrams import Trigrams, normalized
from dmql.tasks.shared.profiling.columns import Columns, attributes_of
from dmql.tasks.shared.profiling.whole_rows import without_partitions
from dmql.wording import some

COLUMNS = ("duplicate", "copy", "count", "similarity")
USUAL_SIMILARITY = Fraction(7, 10)

_LEAST_SIMILARITY = Fraction(1, 100)
_MOST_CATEGORIES, _ROWS_A_CATEGORY = 200, 10


class Finder:
    """A *record* is a distinct combination of the compared values, within one partition."""

    def __init__(self, request: Request) -> None:
        self._request, self._columns = request, Columns(request)
        self._least = _similarity(request)
        attributes = attributes_of(request)
        self._categories: list[Expression] = []
        if self._least and all(own.text.startswith("*") for own in request.clauses.attributes):
            attributes = self._telling(attributes)
        self._attributes, split = attributes, self._columns.split
        table, size = self._read()
        end = table.num_columns - 2 - len(attributes) * bool(self._least)
        blocks, records = (arrays.to_numpy(column) - 1 for column in table.columns[-2:])
        firsts = np.unique(records, return_index=True)[1]
        heads, similarities = firsts[records], np.ones(len(table))
        if self._least:
            request.context.engine.note("Link the rows that share enough trigrams.")
        if self._least and len(table):
            texts = table.select(range(end, table.num_columns - 2)).take(arrays.to_arrow(firsts))
            trigrams = Trigrams(texts, blocks[firsts])
            leaders = trigrams.leaders(self._least, firsts)
            similarities = trigrams.similarities(leaders, np.arange(len(firsts)))[records]
            # Rows with nothing to compare are not alike for that.
            heads = np.where(
                trigrams.sizes[records], firsts[leaders][records], np.arange(len(table))
            )
        kept = np.flatnonzero(np.bincount(heads)[heads] >= request.settings["count"])
        rows = table.select(range(end)).take(arrays.to_arrow(kept))
        self._shown = without_partitions(rows.select(range(split, end)), request.source)
        found = {
            "row": np.arange(len(kept)),
            "head": kept.searchsorted(heads[kept]),
            "similarity": similarities[kept],
        }
        found = {name: arrays.to_arrow(own) for name, own in found.items()}
        leading = {str(place): rows.column(place) for place in range(split)}
        self.data = self._columns.by_partition(
            arrays.table_of(leading | found), size, attributes, []
        )

    def _telling(self, attributes: list[Expression]) -> list[Expression]:
        """Two entries of one thing have different ids, and many things have the same categories."""
        source, notices = self._request.source, self._request.context.notices
        counts = source.select(["count(*)", *(f"count(DISTINCT {own.sql})" for own in attributes)])
        size, *distinct = (sum(own.to_pylist()) for own in source.context.read(counts).columns)
        plain = {own.name for own in without_keys(attributes, source)}
        ids, categories, others = [], [], []
        for own, values in zip(attributes, distinct, strict=True):
            if plain and own.name not in plain and 0 < values == size:
                ids.append(own)
            elif 0 < values <= min(_MOST_CATEGORIES, size // _ROWS_A_CATEGORY):
                categories.append(own)
            else:
                others.append(own)
        if ids:
            names = some([own.name for own in ids])
            notices.append(f"Did not compare {names}, which no two rows share.")
        if categories and others:
            self._categories, names = categories, some([own.name for own in categories])
            notices.append(f"Compared only rows that agree in {names}, whose values are few.")
        return others or categories

    def _read(self) -> tuple[pa.Table, int]:
        """The rows that may have duplicates, in order, with their blocks' and records' numbers."""
        columns, context = self._columns, self._request.context
        compared = list(map(columns.reader.per_row, self._attributes))
        values = list(map(normalized if self._least else _exactly, compared))
        values = [*map(normalized, self._categories), *values]
        names, blocking = columns.names(len(values)), columns.split + len(self._categories)
        keys, blocks = ", ".join(names), ", ".join(names[:blocking])
        rows = f"WITH _dmql_rows AS (\n{columns.query(values, columns.shown(self._attributes))}\n)"
        unused = ", ".join(names[columns.split : blocking if self._least else None])
        kept, where = f"* EXCLUDE ({unused})" if unused else "*", ""
        if not self._least and self._request.settings["count"] > 1:
            # Hashes are quicker to count than rows, and rule out nearly all that stand alone.
            repeated = f"SELECT hash({keys}) FROM _dmql_rows GROUP BY 1 HAVING count(*) > 1"
            where = f" WHERE hash({keys}) IN ({repeated})"
        ranks = [f"dense_rank() OVER (ORDER BY {own})" if own else "1" for own in (blocks, keys)]
        table = context.read(
            f"SELECT * FROM (\n{rows}\nSELECT {kept}, {', '.join(ranks)} FROM _dmql_rows{where}\n)"
            "\nORDER BY ALL ASC NULLS LAST"
        )
        return table, columns.size() if where else len(table)

    def mine(self, part: pa.Table) -> Outcome:
        heads = arrays.to_numpy(part["head"])
        _, groups, sizes = np.unique(heads, return_inverse=True, return_counts=True)
        order = np.lexsort((arrays.to_numpy(part["row"]) != heads, groups, -sizes[groups]))
        sizes = np.sort(sizes)[::-1]
        numbers = np.repeat(np.arange(len(sizes)), sizes)
        copies: Array = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[numbers]
        part = part.take(arrays.to_arrow(order))
        own = [*map(arrays.to_arrow, (numbers + 1, copies + 1, sizes[numbers])), part["similarity"]]
        added = pa.Table.from_arrays(own, COLUMNS).select(COLUMNS[: None if self._least else -1])
        shown, least = self._shown.take(part["row"]), self._request.settings["count"]
        thresholds = {"count": least} | ({"similarity": float(self._least)} if self._least else {})
        why_empty = (
            f"No {least} rows are equal in {some([own.name for own in self._attributes])}. "
            "Name fewer columns after RELATED TO, or try MINE NEAR DUPLICATES."
        )
        if self._least:
            why_empty = f"No {least} rows are linked by a similarity of {float(self._least):g}."
        return Outcome(led_by(added, shown.column_names, shown.columns), thresholds, [], why_empty)


def _similarity(request: Request) -> Fraction | None:
    given = request.settings.given("similarity")
    if given and given.value < _LEAST_SIMILARITY:
        raise Error("similarity is at least 1%, or else all rows would be alike.", given.span)
    return given.value if given else USUAL_SIMILARITY if "NEAR" in request.modifiers else None


def _exactly(attribute: Expression) -> str:
    """Bytes know no collation."""
    return f"encode({attribute.sql})" if attribute.type == "VARCHAR" else attribute.sql


def drill(request: Request, _: Entry, row: pa.Table) -> pa.Table:
    """The whole group of a row."""
    finder = Finder(request)
    partitions = finder.data.partitions
    for number, part in enumerate(finder.data.parts()):
        if all(str(own[number]) == str(row[n][0]) for n, own in enumerate(partitions)):
            table = finder.mine(part).table
            is_member = arrays.to_numpy(table["duplicate"]) == row["duplicate"][0].as_py()
            return table.filter(arrays.to_arrow(is_member))
    return row.slice(0, 0)

"""Items at levels of a hierarchy. Only the distinct values are looked up, and not every row."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels import memory
from dmql.kernels.codes import rename
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute
from dmql.planner.encoding import encodable, encode, encode_rows
from dmql.planner.hierarchies.ladder import Level, Step, for_elements
from dmql.planner.source import Source
from dmql.planner.summaries.summary import note_strays
from dmql.planner.vocabulary import Vocabulary


class Section(NamedTuple):
    """One attribute's items."""

    values: pa.Array
    codes: Array
    """NULL has the code `len(values)`."""
    rows: Array | None
    """Each code's row, unless there is one code a row."""


def unnested(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Array]:
    """A list column's elements, and the row of each."""
    lengths = pc.list_value_length(column)
    rows = np.flatnonzero(arrays.to_flags(lengths.is_valid())).astype(np.uint32)
    return pc.list_flatten(column), np.repeat(rows, arrays.to_numpy(lengths.drop_null()))


def flattened(columns: list[pa.ChunkedArray]) -> tuple[list[pa.ChunkedArray], Array]:
    """A row for each element of the first column, and the row that each came from."""
    elements, rows = unnested(columns[0])
    return [elements, *(column.take(arrays.to_arrow(rows)) for column in columns[1:])], rows


class Members(NamedTuple):
    """Each distinct input's items at one level."""

    values: pa.Array
    starts: Array
    codes: Array

    @staticmethod
    def of(lists: pa.ChunkedArray) -> "Members":
        members, owners = unnested(lists)
        codes, values = encode(members)
        present = codes < len(values)
        return Members(
            values, np.searchsorted(owners[present], np.arange(len(lists) + 1)), codes[present]
        )

    def expand(self, inputs: Array) -> tuple[Array, Array]:
        """The items of these inputs, and for each the place of its input."""
        sizes = np.diff(self.starts)[inputs]
        places = np.repeat(np.arange(len(inputs), dtype=np.uint32), sizes)
        skips = self.starts[inputs] - (np.cumsum(sizes) - sizes)
        return self.codes[np.arange(len(places)) + skips[places]], places


class LevelReader:
    """Reads the attributes that are levels of one ladder."""

    def __init__(self, attributes: list[Attribute]) -> None:
        self._attributes, self.attribute_count = attributes, len(attributes)
        self._steps: list[Step] = [a.expression.step for a in attributes if a.expression.step]
        self._ladder = self._steps[0].ladder
        self._levels = [attribute.level for attribute in attributes]
        self._inputs = list(dict.fromkeys(c for level in self._levels for c in level.inputs))
        self.is_list = self._ladder.is_of_list
        self.columns = [
            c.sql if self.is_list and c is self._ladder.attribute else encodable(c.sql, c.type)
            for c in self._inputs
        ]
        self._members: list[Members] = []

    def sections(self, columns: list[pa.ChunkedArray]) -> Iterator[Section]:
        rows = None
        if self.is_list:
            columns[:], rows = flattened(columns)
        inputs, distinct = encode_rows(columns)
        self._members = list(map(Members.of, self._look_up(distinct).columns))
        for members in self._members:
            note_strays(self._ladder, members.values)
            sizes = np.diff(members.starts)
            if sizes.max(initial=0) > 1:
                codes, places = members.expand(inputs)
                yield Section(members.values, codes, places if rows is None else rows[places])
            else:
                only = np.full(len(sizes), len(members.values), np.uint32)
                only[sizes > 0] = members.codes
                codes = memory.joined([inputs])
                rename(codes, only)
                yield Section(members.values, codes, rows)

    def _look_up(self, distinct: list[pa.Array]) -> pa.Table:
        context = self._ladder.source.context
        names = {column: f"_dmql_input_{index}" for index, column in enumerate(self._inputs)}
        numbers = arrays.to_arrow(np.arange(len(distinct[0])))
        table = context.engine.expose(
            pa.Table.from_arrays([*distinct, numbers], [*names.values(), "_dmql_row"])
        )
        lists = (
            attribute.typed(level.key_of(*(names[column] for column in level.inputs)))
            for attribute, level in zip(self._attributes, self._levels, strict=True)
        )
        return context.read(f"SELECT {', '.join(lists)} FROM {table} ORDER BY _dmql_row ASC")

    def ancestry(self, firsts: list[int]) -> Iterator[Array]:
        """Rows of an item and an ancestor. `firsts` are the first codes of the sections."""
        levels = sorted(
            zip((s.position or 0 for s in self._steps), firsts, self._members, strict=True),
            key=lambda level: level[0],
        )
        for (low, first, lower), (high, later, higher) in combinations(levels, 2):
            if not self._ladder.nests(low, high):
                continue
            items, owners = lower.expand(np.arange(len(lower.starts) - 1))
            ancestors, places = higher.expand(owners)
            packed = arrays.distinct(items[places].astype(np.int64) << 32 | ancestors)
            pairs = np.column_stack([packed >> 32, packed & 0xFFFFFFFF])
            if low and not self._ladder.is_tree:
                names, above = lower.values.to_pylist(), higher.values.to_pylist()
                pairs = pairs[[self._ladder.lies_under(names[a], above[b]) for a, b in pairs]]
            yield pairs + np.array([first, later])


def named_items(references: tree.Values, vocabulary: Vocabulary, source: Source) -> Array:
    """Flags the items that an option lists, or that lie under a concept it lists."""
    under = partial(items_under, attributes=vocabulary.attributes, source=source)
    return vocabulary.select(references, source.context.notices, under)


def items_under(concept: str, attributes: list[Attribute], source: Source) -> pa.Array | None:
    """The items that lie under a concept which is not itself an item."""
    lists = list(filter(None, (_items_under(concept, a, source) for a in attributes)))
    if not lists:
        return None
    rows = source.select([f"unnest(list_concat({', '.join(lists)}))"])
    return arrays.whole(source.context.read(f"SELECT DISTINCT * FROM (\n{rows}\n)")[0]).drop_null()


def _items_under(concept: str, attribute: Attribute, source: Source) -> str | None:
    step, base = attribute.expression.step, attribute.expression.base
    position = attribute.expression.level
    ladders = [step.ladder] if step else source.hierarchies.candidates(base)
    ladder = next((own for own in ladders if max(own.heights(concept), default=0) > position), None)
    if ladder is None:
        return None
    if not ladder.is_of_list:
        return f"CASE WHEN {ladder.covered_by(concept, base.sql)} THEN {attribute.items_sql()} END"
    level = attribute.level if step else Level((ladder.attribute,), "[{}]".format)

    def covered(element: str, *others: str) -> str:
        members = level.key_of(element, *others)
        return f"CASE WHEN {ladder.covered_by(concept, element)} THEN {members} END"

    elements = for_elements(Level(level.inputs, covered), ladder.attribute)
    return attribute.labelled(attribute.typed(f"flatten({elements})"))

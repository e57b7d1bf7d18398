"""The items that baskets hold: how statements name them, and how results spell them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.engines.duckdb_engine import ROW_GROUP
from dmql.errors import nearest, unknown
from dmql.kernels.text import PADDING, spell
from dmql.kernels.workers import parallel_map, slices, thread_count
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute

_MOST_SUGGESTED = 20_000
_ROWS_PER_CHUNK = 1 << 15
_GROUPS_PER_THREAD = 4
_MOST_CHUNK_BYTES = 1 << 30

Under: TypeAlias = Callable[[str], pa.Array | None]
"""The items that lie under a concept."""


@dataclass(frozen=True)
class Vocabulary:
    """An item's code is its place in `items`. One more code stands for NULL."""

    attributes: list[Attribute]
    starts: list[int]
    """The first code of each attribute, and then the number of items."""
    values: list[pa.Array]
    items: pa.Array
    ancestry: Array
    """Rows of two codes: an item, and an ancestor of it."""

    @staticmethod
    def of(attributes: list[Attribute], values: list[pa.Array], ancestry: Array) -> "Vocabulary":
        starts = np.cumsum([0, *map(len, values)]).tolist()
        if not attributes[0].is_labelled:
            return Vocabulary(attributes, starts, values, values[0], ancestry)
        values = [column.cast(pa.string()) for column in values]
        names = arrays.strings([attribute.name for attribute in attributes] + ["="])
        labels = [
            pc.binary_join_element_wise(names[index], column, names[-1])
            for index, column in enumerate(values)
        ]
        return Vocabulary(attributes, starts, values, pa.concat_arrays(labels), ancestry)

    def __len__(self) -> int:
        return len(self.items)

    def find_attributes(self, name: str, *, levels_first: bool = False) -> list[int]:
        """An attribute mined at several levels stands for them all, unless `levels_first`."""
        wanted = name.lower().replace('"', "")
        own, bases = [], []
        for index, attribute in enumerate(self.attributes):
            expression, step = attribute.expression, attribute.expression.step
            is_level = bool(step and step.ladder.find(name) == step.position)
            if wanted == expression.name.lower() or is_level:
                own.append(index)
            if wanted in (
                t.lower().replace('"', "") for t in (expression.base.name, expression.base.text)
            ):
                bases.append(index)
        return (own or bases) if levels_first else (bases or own)

    def named_attributes(
        self, name: tree.Name | tree.Scalar, *, levels_first: bool = False
    ) -> list[int]:
        if found := self.find_attributes(name.text, levels_first=levels_first):
            return found
        known = dict.fromkeys(attribute.name for attribute in self.attributes)
        error = unknown("attribute", name.text, known, name.span)
        if isinstance(name, tree.Scalar) and not nearest(name.text, known):
            error.hint = f"Write an item in quotes, as '{name.text}'."
        raise error

    def of_attributes(self, indexes: list[int]) -> Array:
        flags = np.zeros(len(self), np.bool_)
        for index in indexes:
            flags[self.starts[index] : self.starts[index + 1]] = True
        return flags

    def select(
        self, references: tree.Values, notices: list[str], under: Under | None = None
    ) -> Array:
        """Flags the items that a list of items, attributes and levels names.

        With `under`, a concept stands for all that lies under it.
        """
        flags = np.zeros(len(self), np.bool_)
        exact, texts = [], []
        for reference in references.elements:
            if isinstance(reference, tree.Labelled):
                attribute = self.attributes[
                    self.named_attributes(reference.attribute, levels_first=True)[0]
                ]
                exact.append(f"{attribute.name}=" * attribute.is_labelled + reference.value.text)
            elif reference.kind == "word" or (
                reference.kind == "quoted" and self.find_attributes(reference.text)
            ):
                flags |= self.of_attributes(
                    self.named_attributes(reference, levels_first=not under)
                )
            else:
                texts.append(reference.text)
        if exact:
            flags |= self.named(exact, notices)
        if texts:
            named = self.named(texts, notices, under)
            if under:
                named[self.ancestry[named[self.ancestry[:, 1]], 0]] = True
            flags |= named
        return flags

    def named(self, texts: list[str], notices: list[str], under: Under | None = None) -> Array:
        """Flags the items written so, in full or by their value alone."""
        flags = np.zeros(len(self), np.bool_)
        absent = []
        for text in texts:
            codes = self._codes(text)
            members = under(text) if under and not codes else None
            if members is not None and len(members):
                is_under = pc.is_in(self.items, members.cast(self.items.type))
                codes = np.flatnonzero(arrays.to_flags(is_under)).tolist()
            flags[codes] = True
            absent += [] if codes else [text]
        if len(self) and absent:
            notices.append(self._absence(absent))
        return flags

    def _codes(self, text: str) -> list[int]:
        codes = []
        for attribute, start, places in zip(
            self.attributes, self.starts, self._places, strict=False
        ):
            label = f"{attribute.name}=".lower()
            is_full = attribute.is_labelled and text[: len(label)].lower() == label
            values = [text, *[text[len(label) :]] * is_full]
            found = (places.get(_meaning(value, attribute)) for value in values)
            codes += [start + place for place in found if place is not None]
        return codes

    @cached_property
    def _places(self) -> list[dict[object, int]]:
        """For each attribute, where each of its values stands."""
        texts = (
            values.cast(pa.large_binary() if values.type == pa.binary() else pa.string())
            for values in self.values
        )
        return [
            {_meaning(text, attribute): place for place, text in enumerate(own.to_pylist())}
            for attribute, own in zip(self.attributes, texts, strict=True)
        ]

    def _absence(self, texts: list[str]) -> str:
        is_text = self.items.type == pa.string()
        match = is_text and nearest(texts[0], self.items[:_MOST_SUGGESTED].to_pylist())
        more = f" or {len(texts) - 1:,} more of the items named" if texts[1:] else ""
        return f"The data lacks '{texts[0]}'{more}." + (
            f" Did you mean '{match}'?" if match else ""
        )


def ancestor_lists(ancestry: Array, numbers: Array, count: int) -> tuple[Array, Array]:
    """Where each item's ancestors start, and those, for the items numbered below `count`."""
    related = numbers[ancestry].astype(np.int64)
    related = related[related.max(axis=1, initial=0) < count]
    related = related[np.argsort(related[:, 0], kind="stable")]
    return np.searchsorted(related[:, 0], np.arange(count + 1)), related[:, 1].copy()


def _meaning(text: str | bytes, attribute: Attribute) -> object:
    """1 and 1.0 are one number, and true and TRUE one truth value."""
    if isinstance(text, bytes):
        return text.decode(errors="backslashreplace")
    element = attribute.expression.element
    if element.is_numeric and not attribute.bins:
        with suppress(InvalidOperation):
            return Decimal(text) if Decimal(text).is_finite() else text.lower()
    if element.is_temporal:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return text.lower() if element.type == "BOOLEAN" else text


class Speller:
    """Turns patterns over a few items into Arrow lists of those items."""

    def __init__(self, items: pa.Array) -> None:
        self._items = items
        self.widest = 32
        if arrays.is_text(items.type):
            self._offsets, text = arrays.string_buffers(items)
            self._text = np.concatenate([text[: self._offsets[-1]], np.zeros(PADDING, np.uint8)])
            self._lengths = np.diff(self._offsets)
            self.widest = int(self._lengths.max(initial=1))

    def lists(self, offsets: Array, codes: Array) -> pa.Array:
        if len(codes) and arrays.is_text(self._items.type):
            buffers = map(pa.py_buffer, spell(codes, self._offsets, self._lengths, self._text))
            items = pa.Array.from_buffers(self._items.type, len(codes), [None, *buffers])
        else:
            items = pc.take(self._items, arrays.to_arrow(codes), boundscheck=False)
        return pa.ListArray.from_arrays(arrays.to_arrow(offsets.astype(np.int32)), items)

    def chunked(self, offsets: Array, codes: Array) -> pa.ChunkedArray:
        """For any number of lists, which one array's 32-bit offsets might not reach."""

        def spell_out(rows: slice) -> pa.Array:
            own = offsets[rows.start : rows.stop + 1]
            return self.lists(own - own[0], codes[own[0] : own[-1]])

        pieces = self.pieces(len(offsets) - 1, int(np.diff(offsets).max(initial=0)))
        return pa.chunked_array(parallel_map(spell_out, pieces))

    def pieces(self, rows: int, longest: int) -> list[slice]:
        """At least one, each small enough for its offsets.

        They stay in the cache, or else are whole row groups, which are stored without a copy.
        """
        size = _MOST_CHUNK_BYTES // max(self.widest * longest, 1)
        if size >= ROW_GROUP and rows >= _GROUPS_PER_THREAD * thread_count() * ROW_GROUP:
            return [slice(at, min(at + ROW_GROUP, rows)) for at in range(0, rows, ROW_GROUP)]
        return slices(rows, min(_ROWS_PER_CHUNK, max(size, 1))) or [slice(0, 0)]

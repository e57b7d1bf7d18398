"""Baskets and sequences with classes, which stay in chunks of one class each if they must."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.engines.chunks import Chunks
from dmql.planner.arrays import Array
from dmql.planner.attributes import Attribute
from dmql.planner.baskets import Reader
from dmql.planner.encoding import encode_sorted, group_rows
from dmql.planner.scan import Scan
from dmql.planner.streamed import Streamed, StreamingBaskets, StreamingEvents


@dataclass(frozen=True)
class Classed:
    """The baskets or sequences of one partition."""

    whole: Streamed
    classes: dict[int, Streamed]

    def __len__(self) -> int:
        return len(self.whole)

    def sizes(self, class_count: int) -> Array:
        return np.array([len(self.classes.get(own, ())) for own in range(class_count)], np.int64)

    def labels(self) -> dict[int, int]:
        """By chunk."""
        return {number: label for label, own in self.classes.items() for number in own.sizes}


class ClassedBaskets(StreamingBaskets):
    """Its parts may be `Classed`. Then it has no `labels`."""

    has_label = True

    def _read_chunks(
        self, scan: Scan, chunks: Chunks, attributes: list[Attribute], readers: list[Reader]
    ) -> None:
        """Each class of a partition is first read as a partition of its own."""
        super()._read_chunks(scan, chunks, attributes, readers)
        *grouping, last = (pa.chunked_array([own]) for own in self.partitions)
        labels, [self.label_values] = encode_sorted([last])
        owners, self.partitions = np.zeros(len(labels), np.uint32), []
        if grouping:
            owners, self.partitions = encode_sorted(grouping)
        self._classed = [
            self._together(cells.tolist(), labels, scan.chunk_count)
            for cells in group_rows(owners, int(owners.max()) + 1)
        ]

    def _together(self, cells: list[int], labels: Array, chunk_count: int) -> Classed:
        assert self.streamed
        classes = {int(labels[cell]): self.streamed[cell] for cell in cells}
        sizes = {number: size for own in classes.values() for number, size in own.sizes.items()}
        chunks = self._coded.between(cells[0] * chunk_count, (cells[-1] + 1) * chunk_count)
        return Classed(replace(self.streamed[0], chunks=chunks, sizes=sizes), classes)

    def parts(self) -> Iterator[Any]:
        return super().parts() if self.streamed is None else iter(self._classed)


class ClassedEvents(StreamingEvents):
    reader = ClassedBaskets

    def parts(self) -> Iterator[Any]:
        return super().parts() if self.baskets.streamed is None else self.baskets.parts()

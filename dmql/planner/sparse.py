"""SciPy's sparse matrices, which are imported on first use."""

from typing import Any, TypeAlias

import numpy as np

from dmql.planner.arrays import Array

Sparse: TypeAlias = Any
"""A `csr_array`."""


def of_lists(lengths: Array, columns: Array, width: int, values: Array | None = None) -> Sparse:
    """Each row has so many of the columns, which lie end to end. Values are 1 unless given."""
    from scipy.sparse import csr_array

    starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
    values = np.ones(len(columns), np.int32) if values is None else values
    return csr_array((values, columns.astype(np.int32), starts), (len(lengths), width))


def of_pairs(rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> Sparse:
    """The values of a pair that is repeated are added up."""
    from scipy.sparse import csr_array

    return csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)


def with_values(matrix: Sparse, values: Array) -> Sparse:
    return of_lists(np.diff(matrix.indptr), matrix.indices, matrix.shape[1], values)


def kept_values(matrix: Sparse, kept: Array) -> Sparse:
    """There is a flag for each stored value."""
    lengths = np.diff(np.append(0, np.cumsum(kept))[matrix.indptr])
    return of_lists(lengths, matrix.indices[kept], matrix.shape[1], matrix.data[kept])


def row_numbers(matrix: Sparse) -> Array:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def unit_rows(matrix: Sparse) -> Sparse:
    """Scales each row to length 1, unless it is all 0."""
    lengths = np.sqrt(with_values(matrix, np.square(matrix.data)) @ np.ones(matrix.shape[1]))
    divisors = np.where(lengths > 0, lengths, 1).repeat(np.diff(matrix.indptr))
    return with_values(matrix, matrix.data / divisors)

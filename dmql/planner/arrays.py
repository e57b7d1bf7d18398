"""Moves numbers between Arrow and NumPy without copying them, and without importing pandas."""

from typing import Any

import numpy as np
import pyarrow as pa

from dmql.kernels import memory
from dmql.kernels.jit import Array as Array


def to_arrow(values: Array, *, nulls: Array | None = None) -> pa.Array:
    if values.dtype == np.bool_:
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, _bitmap(values)])
    validity = _bitmap(~nulls) if nulls is not None and nulls.any() else None
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def distinct(values: Array) -> Array:
    """In ascending order. Unless asked to count, NumPy hashes, which is far slower for many."""
    return np.unique(values, return_counts=True)[0]


def floats(values: Array) -> pa.Array:
    """NaN, which is what 0/0 gives, becomes NULL."""
    return to_arrow(values, nulls=np.isnan(values))


def _bitmap(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def to_numpy(values: pa.Array | pa.ChunkedArray, dtype: type = np.int64) -> Array:
    """A writable copy of a column that has no NULLs."""
    typed = whole(values.cast(pa.from_numpy_dtype(dtype)))
    return view(typed, dtype).copy()


def joined(column: pa.ChunkedArray, dtype: type) -> Array:
    """The same for a long column that has the type already, with one copy instead of two."""
    return memory.joined([np.zeros(0, dtype), *(view(chunk, dtype) for chunk in column.chunks)])


def with_nan(column: pa.ChunkedArray) -> Array:
    """Any numbers as floats, with NaN for NULL."""
    numbers = joined(column.cast(pa.float64(), safe=False), np.float64)
    if column.null_count:
        numbers[to_flags(column.is_null())] = np.nan
    return numbers


def to_flags(values: pa.Array | pa.ChunkedArray) -> Array:
    return to_numpy(values, np.uint8).view(np.bool_)


def whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    return pa.concat_arrays(values.chunks) if values.num_chunks else pa.nulls(0, values.type)


def view(values: pa.Array, dtype: Any, extra: int = 0) -> Array:
    """An array's first buffer after the validity: its values, or with `extra=1` its offsets."""
    buffer = values.buffers()[1]
    if not len(values) or buffer is None:
        return np.zeros(extra, dtype)
    return np.frombuffer(buffer, dtype, values.offset + len(values) + extra)[values.offset :]


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.binary())


def string_buffers(values: pa.Array) -> tuple[Array, Array]:
    """The offsets and bytes of strings, or of any other values taken as strings of bytes."""
    if is_text(values.type):
        offsets, text = memory.empty(len(values) + 1, np.int64), values.buffers()[2]
        offsets[:] = view(values, np.int32, extra=1)
    else:
        width, text = values.type.byte_width, values.buffers()[1]
        offsets = np.arange(values.offset * width, (values.offset + len(values) + 1) * width, width)
    return offsets, np.frombuffer(text or b"", np.uint8)


def strings(texts: list[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def table_of(columns: dict[str, Any]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def sample(count: int, size: int, random: "np.random.Generator") -> Array:
    """So many places among `count`, or all, ascending."""
    return np.sort(random.choice(count, size, replace=False)) if count > size else np.arange(count)


def python_values(column: pa.Array) -> list[object]:
    """A date or a time beyond Python's years stays the number that Arrow holds."""
    try:
        return list(column.to_pylist())
    except OverflowError:
        return list(map(_python_value, column))


def _python_value(value: pa.Scalar) -> object:
    try:
        return value.as_py()
    except OverflowError:
        return value.value

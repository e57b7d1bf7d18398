"""Large arrays, from Arrow's pool.

Touching a fresh page costs several times more than filling it. NumPy hands large arrays back to
the system at once, whereas the pool reuses them. It also starts each one on a cache line.
"""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from dmql.kernels.jit import Array

_ROWS_WORTH_RELEASING = 4_000_000


def empty(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    size = math.prod(shape) if isinstance(shape, tuple) else int(shape)
    return np.ndarray(shape, dtype, pa.allocate_buffer(size * np.dtype(dtype).itemsize))


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    array = empty(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(0)
    return array


def joined(parts: Sequence[Array]) -> Array:
    shape = (sum(len(part) for part in parts), *parts[0].shape[1:])
    return np.concatenate(parts, out=empty(shape, parts[0].dtype))


def doubled(values: Array, used: int) -> Array:
    grown = empty(2 * len(values), values.dtype)
    grown[:used] = values[:used]
    return grown


def release_after(rows: int) -> None:
    """After a step over many rows, hands back the freed pages that the next could not reuse."""
    if rows > _ROWS_WORTH_RELEASING:
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()


def whole_numbers(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names])

"""Writes dataclasses as JSON and the bytes of their arrays, and reads them back.

Types come from the reader's annotations and never from the data, so reading runs no stored code.
"""

import json
import math
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

Value = TypeVar("Value")

_ARRAY = "$array"
_ALIGNMENT = 16


class Packed(NamedTuple):
    document: bytes
    arrays: bytearray


def to_plain(value: Any) -> Any:
    """Leaves only dictionaries, lists, scalars and arrays."""
    if isinstance(value, str | int | float | NoneType | np.ndarray):
        return value
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return to_plain(value._asdict())
    if isinstance(value, dict):
        return {key: to_plain(member) for key, member in value.items()}
    return value.item() if isinstance(value, np.generic) else list(map(to_plain, value))


def from_plain(kind: type[Value], plain: Any) -> Value:
    return _built(kind, plain)


def _built(kind: Any, plain: Any) -> Any:
    if not isinstance(plain, dict | list):
        return plain
    origin, arguments = get_origin(kind), get_args(kind)
    if NoneType in arguments or origin is UnionType:
        return _built(arguments[0], plain)
    if origin in (list, tuple):
        kinds = arguments if arguments[1:] not in ((), (...,)) else arguments[:1] * len(plain)
        return origin(map(_built, kinds, plain))
    if origin is dict and isinstance(plain, dict):
        return {key: _built(arguments[1], member) for key, member in plain.items()}
    if isinstance(plain, dict) and (is_dataclass(kind) or hasattr(kind, "_fields")):
        return kind(**{name: _built(_hints(kind)[name], member) for name, member in plain.items()})
    return plain


_hints = cache(get_type_hints)


def pack(plain: Any) -> Packed:
    arrays = bytearray()

    def place(array: np.ndarray[Any, Any]) -> dict[str, Any]:
        assert not array.dtype.hasobject
        arrays.extend(bytes(-len(arrays) % _ALIGNMENT))
        start = len(arrays)
        arrays.extend(array.tobytes())
        return {_ARRAY: [dtype_to_descr(array.dtype), array.shape, start]}

    return Packed(json.dumps(plain, default=place).encode(), arrays)


def unpack(packed: Packed) -> Any:
    def found(members: dict[str, Any]) -> Any:
        if _ARRAY not in members:
            return members
        layout, shape, start = members[_ARRAY]
        dtype = descr_to_dtype(layout)
        return np.frombuffer(packed.arrays, dtype, math.prod(shape), start).reshape(shape)

    return json.loads(packed.document, object_hook=found)

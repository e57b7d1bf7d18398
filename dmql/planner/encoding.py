"""Turns columns into codes: whole numbers from zero that stand for their distinct values."""

import re
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.kernels import dealing, memory
from dmql.kernels.codes import close_gaps, rename
from dmql.kernels.dictionary import Dictionary
from dmql.kernels.sorting import sort_keys
from dmql.kernels.workers import check_stop, even_slices, parallel_map, shares
from dmql.planner import arrays
from dmql.planner.arrays import Array

_EQUAL_AS_BYTES = re.compile(
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)"
    r"|BOOLEAN|VARCHAR|BLOB|DATE|TIME|TIMESTAMP[\w ]*"
)
_BYTES_WORTH_THREADS = 1 << 20
_PROBED_ROWS, _SHORTEST_RUN = 1024, 4


class Encoded(NamedTuple):
    codes: Array
    """NULL has the code `len(values)`."""
    values: pa.Array


def encodable(sql: str, sql_type: str) -> str:
    """An expression whose values are equal exactly when their bytes are."""
    if sql_type in ("FLOAT", "DOUBLE"):
        return f"CASE WHEN isnan({sql}) THEN 'nan' WHEN {sql} = 0 THEN 0 ELSE {sql} END"
    return sql if _EQUAL_AS_BYTES.fullmatch(sql_type) else f"CAST({sql} AS VARCHAR)"


def encode(column: pa.ChunkedArray) -> Encoded:
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if column.type == pa.bool_():
        codes, numbers = encode(column.cast(pa.int8()))
        return Encoded(codes, numbers.cast(pa.bool_()))
    if column.null_count:
        present, values = encode(column.drop_null())
        codes = np.full(len(column), len(values), np.uint32)
        codes[arrays.to_flags(column.is_valid())] = present
        return Encoded(codes, values)
    codes = memory.empty(len(column), np.uint32)
    if not len(column):
        return Encoded(codes, pa.nulls(0, column.type))
    chunks = [chunk for chunk in column.chunks if len(chunk)]
    if chunks[1:] and column.get_total_buffer_size() < _BYTES_WORTH_THREADS:
        chunks = [pa.concat_arrays(chunks)]
    starts = list(accumulate(map(len, chunks), initial=0))
    values = _encode_by_range(chunks, starts, codes)
    return Encoded(codes, _encode_by_hash(chunks, starts, codes) if values is None else values)


def _encode_by_range(chunks: list[pa.Array], starts: list[int], codes: Array) -> pa.Array | None:
    """Whole numbers that lie close together, as ids and dates do, need no hashing."""
    kind = chunks[0].type
    if arrays.is_text(kind) or kind.byte_width > 8:
        return None
    numbers = [arrays.view(chunk, f"i{kind.byte_width}") for chunk in chunks]
    ranges = parallel_map(lambda chunk: (int(chunk.min()), int(chunk.max())), numbers)
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if high - low > len(codes) + 4096:
        return None

    def shift(index: int) -> None:
        out = codes[starts[index] : starts[index + 1]]
        np.subtract(numbers[index], np.uint32(low % 2**32), out, dtype=np.uint32, casting="unsafe")

    parallel_map(shift, range(len(chunks)))
    distinct = (close_gaps(codes, high - low + 1) + low).astype(numbers[0].dtype, copy=False)
    return pa.Array.from_buffers(kind, len(distinct), [None, pa.py_buffer(distinct)])


def _encode_by_hash(chunks: list[pa.Array], starts: list[int], codes: Array) -> pa.Array:
    kind = chunks[0].type
    usual_length = int(np.diff(arrays.string_buffers(chunks[0][:4096])[0]).max())

    def encode_share(share: slice) -> Dictionary:
        dictionary = Dictionary(usual_length, is_fixed=not arrays.is_text(kind))
        for index in range(share.start, share.stop):
            check_stop()
            out = codes[starts[index] : starts[index + 1]]
            _encode_chunk(dictionary, chunks[index], out)
        return dictionary

    parts = even_slices(len(chunks), min(len(chunks), len(shares(len(codes)))))
    merged, *others = parallel_map(encode_share, parts)
    for part, other in zip(parts[1:], others, strict=True):
        offsets, text = other.strings()
        merged_codes = np.empty(len(offsets) - 1, np.uint32)
        merged.encode(offsets, text, merged_codes)
        rename(codes[starts[part.start] : starts[part.stop]], merged_codes)
    offsets, text = merged.strings()
    buffers = [None, pa.py_buffer(text)]
    if not arrays.is_text(kind):
        return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)
    buffers.insert(1, pa.py_buffer(offsets))
    return (
        pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
        .cast(pa.binary())
        .view(kind)
    )


def _encode_chunk(dictionary: Dictionary, chunk: pa.Array, codes: Array) -> None:
    """A basket's rows often lie together, and then its key is looked up only once.

    Text gains nothing, since comparing it takes as long as looking it up.
    """
    if not arrays.is_text(chunk.type) and chunk.type.byte_width == 8:
        words = arrays.view(chunk, np.int64)
        if _SHORTEST_RUN * len(_run_starts(early := words[:_PROBED_ROWS])) <= len(early):
            starts = _run_starts(words)
            firsts = np.empty(len(starts), np.uint32)
            dictionary.encode(*arrays.string_buffers(arrays.to_arrow(words[starts])), firsts)
            codes[:] = np.repeat(firsts, np.diff(starts, append=len(words)))
            return
    dictionary.encode(*arrays.string_buffers(chunk), codes)


def _run_starts(words: Array) -> Array:
    return np.append(0, np.flatnonzero(words[1:] != words[:-1]) + 1)


def encode_rows(columns: list[pa.ChunkedArray]) -> tuple[Array, list[pa.Array]]:
    """Codes for the combinations of several columns, and each code's values. NULL is a value."""
    codes, values = encode(columns[0])
    if columns[0].null_count:
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    if len(columns) == 1:
        return codes, [values]
    rest_codes, rest = encode_rows(columns[1:])
    combined = codes.astype(np.int64) * len(rest[0]) + rest_codes
    codes, pairs = encode(pa.chunked_array([arrays.to_arrow(combined)]))
    first, second = map(arrays.to_arrow, np.divmod(arrays.to_numpy(pairs), max(len(rest[0]), 1)))
    return codes, [values.take(first), *(column.take(second) for column in rest)]


def encode_sorted(columns: list[pa.ChunkedArray]) -> tuple[Array, list[pa.Array]]:
    """As `encode_rows`, with codes that ascend with their values, NULL last."""
    codes, values = encode_rows(columns)
    return codes, sort_codes(codes, values)


def places_in(distinct: list[pa.Array], columns: list[pa.ChunkedArray]) -> Array:
    """Each row's place among distinct rows, which must include it."""
    codes, own = encode_rows(columns)
    both, _ = encode_rows([pa.chunked_array(pair) for pair in zip(distinct, own, strict=True)])
    rename(codes, inverse(both[: len(distinct[0])])[both[len(distinct[0]) :]])
    return codes


def hash_keys(columns: list[pa.Array], used: int, ways: int) -> Array:
    """For each row a number below `ways`, unrelated to that which `used` ways gave. No NULLs."""
    hashes = memory.zeros(len(columns[0]), np.uint64)
    for column in columns:
        plain = column.storage if isinstance(column, pa.ExtensionArray) else column
        plain = plain.cast(pa.int8()) if plain.type == pa.bool_() else plain
        if arrays.is_text(plain.type) or plain.type.byte_width > 8:
            offsets, text = arrays.string_buffers(plain)
            dealing.mix_strings(offsets, memory.joined([text]), hashes)
        else:
            dealing.mix_numbers(
                arrays.view(plain, f"u{plain.type.byte_width}").astype("u8"), hashes
            )
    numbers = memory.empty(len(hashes), np.uint32)
    dealing.choose_ways(hashes, used, ways, numbers)
    return numbers


def sort_codes(codes: Array, values: list[pa.Array]) -> list[pa.Array]:
    """Renames codes in place so that they ascend with their values, NULL last. Returns those."""
    table = pa.Table.from_arrays(values, [str(index) for index in range(len(values))])
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    rename(codes, inverse(arrays.to_numpy(order)))
    return [column.take(order) for column in values]


def places_among(values: pa.Array, known: pa.Array) -> Array:
    """Each value's place in `known`, or the place after its end. Unlike types compare as text."""
    if values.type != known.type:
        values, known = map(_as_bytes, (values, known))
    places = pc.index_in(values, known)
    numbers = np.full(len(values), len(known), np.uint32)
    numbers[arrays.to_flags(places.is_valid())] = arrays.to_numpy(places.drop_null())
    return numbers


def _as_bytes(values: pa.Array) -> pa.Array:
    """A BLOB need not be text."""
    return values if values.type == pa.binary() else values.cast(pa.string()).cast(pa.binary())


def inverse(order: Array) -> Array:
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order), dtype=np.uint32)
    return places


def group_rows(codes: Array, size: int) -> list[Array]:
    """The rows that have each code."""
    if not len(codes):
        return [codes] * size
    keys = memory.empty(len(codes), np.uint64)
    keys[:] = codes
    order = sort_keys(keys)
    return np.split(order, np.searchsorted(keys, np.arange(1, size, dtype=np.uint64)))

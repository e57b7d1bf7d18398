"""Gets a query's columns into Arrow intact, whatever the connection's settings."""

import re

import duckdb
import pyarrow as pa

from dmql.language.quoting import mask
from dmql.sql import quote_name

# Arrow would silently drop a time's zone, garble bits and wrap the largest numbers around.
_BETTER_AS_TEXT = "TIME WITH TIME ZONE|BIT|BIGNUM|UHUGEINT"
_MOST_BATCH_BYTES = 1 << 27
_PLAIN = {
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.bool8(): pa.bool_(),
}


def faithful(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    return _retyped(relation, _BETTER_AS_TEXT, "VARCHAR")


def with_hugeints(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Arrow holds a HUGEINT as a decimal. To spell the least one as such is fatal to a database."""
    return _retyped(relation, r"DECIMAL\(38,0\)", "HUGEINT")


def holds_least_hugeint(column: pa.ChunkedArray) -> bool:
    if "decimal128(38, 0)" not in str(column.type):
        return False
    import pyarrow.compute as pc

    if pa.types.is_struct(column.type):
        return any(map(holds_least_hugeint, column.flatten()))
    if pa.types.is_list(column.type):
        return holds_least_hugeint(pc.list_flatten(column))
    return pa.types.is_decimal(column.type) and bool(pc.min(column).as_py() == -(2**127))


def _retyped(relation: duckdb.DuckDBPyRelation, old: str, new: str) -> duckdb.DuckDBPyRelation:
    """Casts the types that a pattern matches, in lists and structs too."""
    pattern = re.compile(rf"\b(?:{old})(?=[,)[]|\Z)")  # What follows rules out a field's name.
    types = list(map(str, relation.types))
    if not any(map(pattern.search, types)):
        return relation
    columns = []
    for number, (name, own) in enumerate(zip(relation.columns, types, strict=True), 1):
        wanted = own
        for found in reversed(list(pattern.finditer(mask(own)))):
            wanted = wanted[: found.start()] + new + wanted[found.end() :]
        columns.append(f"#{number}{f'::{wanted}' * (wanted != own)} AS {quote_name(name)}")
    return relation.project(", ".join(columns))


def in_batches_of(table: pa.Table, rows: int) -> pa.Table:
    """Leaves rows apart where they are so wide that 32-bit offsets might not reach."""
    parts = (table.slice(start, rows) for start in range(0, len(table), rows))
    return pa.concat_tables(
        part.combine_chunks() if part.nbytes < _MOST_BATCH_BYTES else part for part in parts
    )


def in_plain_layouts(table: pa.Table) -> pa.Table:
    """The layouts of DuckDB's default settings, which are those that the kernels read."""
    kinds = [_plain(kind) for kind in table.schema.types]
    if kinds == table.schema.types:
        return table
    columns = (
        pa.chunked_array([_converted(chunk, kind) for chunk in column.chunks], kind)
        for column, kind in zip(table.columns, kinds, strict=True)
    )
    return pa.Table.from_arrays(list(columns), table.column_names)


def _converted(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Arrow's own cast gets these wrong, or refuses them."""
    if _is_hugeint(values.type):
        return values.storage.view(kind)
    if values.type == pa.bool8():
        return values.storage.cast(kind)
    if isinstance(values.type, pa.ListViewType | pa.LargeListViewType):
        ends = values.value_lengths().fill_null(0).to_numpy().cumsum()
        elements = _converted(values.flatten(), kind.value_type)
        return pa.ListArray.from_arrays([0, *ends], elements, kind, mask=values.is_null())
    return values.cast(kind)


def _is_hugeint(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.OpaqueType) and kind.type_name == "hugeint"


def _plain(kind: pa.DataType) -> pa.DataType:
    if _is_hugeint(kind):
        return pa.decimal128(38, 0)
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.ListViewType | pa.LargeListViewType):
        return pa.list_(kind.value_field.with_type(_plain(kind.value_type)))
    return next((plain for layout, plain in _PLAIN.items() if kind == layout), kind)

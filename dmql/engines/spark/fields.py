"""Spark's types as DuckDB's."""

import duckdb
from pyspark.sql import types

from dmql.engines.warehouses.dialects.dialect import INSTANT, Field
from dmql.engines.warehouses.dialects.spark import Spark
from dmql.sql import quote_name

_PLAIN: dict[type, tuple[str, str]] = {
    types.BooleanType: ("BOOLEAN", "BOOLEAN"),
    types.ByteType: ("TINYINT", "TINYINT"),
    types.ShortType: ("SMALLINT", "SMALLINT"),
    types.IntegerType: ("INTEGER", "INT"),
    types.LongType: ("BIGINT", "BIGINT"),
    types.FloatType: ("FLOAT", "FLOAT"),
    types.DoubleType: ("DOUBLE", "DOUBLE"),
    types.BinaryType: ("BLOB", "BINARY"),
    types.DateType: ("DATE", "DATE"),
    types.TimestampNTZType: ("TIMESTAMP", "TIMESTAMP_NTZ"),
    types.TimestampType: (INSTANT, "TIMESTAMP_LTZ"),
    types.DayTimeIntervalType: ("INTERVAL", "INTERVAL DAY TO SECOND"),
}


def field_of(column: types.StructField) -> Field:
    kind = column.dataType
    sql_type, sent = _translated(kind)
    declared = sent.replace(" COLLATE UTF8_BINARY", "")
    if isinstance(kind, types.VariantType):
        return Field.of(column.name, "JSON", declared, "to_json({0})")
    if isinstance(kind, types.FloatType):  # Or it would be added up with fewer digits.
        return Field.of(column.name, sql_type, declared, "CAST({0} AS DOUBLE)")
    is_cast = "STRING" in sent
    template = f"CAST({{0}} AS {sent.replace('{', '{{').replace('}', '}}')})" if is_cast else "{0}"
    return Field.of(column.name, str(duckdb.sqltype(sql_type)), declared, template)


def _translated(kind: types.DataType) -> tuple[str, str]:
    """DuckDB's type, and Spark's with all text compared by its bytes. Other values go as text."""
    if isinstance(kind, types.DecimalType):
        return (f"DECIMAL({kind.precision},{kind.scale})",) * 2
    if isinstance(kind, types.ArrayType):
        return _joined("{}[]", "ARRAY<{}>", [_translated(kind.elementType)])
    if isinstance(kind, types.MapType):
        parts = [_translated(kind.keyType), _translated(kind.valueType)]
        return _joined("MAP({})", "MAP<{}>", parts)
    if isinstance(kind, types.StructType) and kind.fields:
        named = ((own.name, *_translated(own.dataType)) for own in kind.fields)
        parts = [(f"{quote_name(n)} {a}", f"{Spark().quote(n)}: {b}") for n, a, b in named]
        return _joined("STRUCT({})", "STRUCT<{}>", parts)
    return _PLAIN.get(type(kind), ("VARCHAR", "STRING COLLATE UTF8_BINARY"))


def _joined(own: str, sparks: str, parts: list[tuple[str, str]]) -> tuple[str, str]:
    first, second = map(", ".join, zip(*parts, strict=True))
    return own.format(first), sparks.format(second)

"""One input of a model: a number or a category, and how it is had from a source's column."""

import datetime
import re
import sys
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from dmql.engines.duckdb_engine import Engine
from dmql.engines.keywords import spelled
from dmql.language.quoting import path_of
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.attributes import typed_as
from dmql.planner.bins import Bins
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression
from dmql.sql import literal

Kind = Literal["number", "date", "timestamp", "duration", "category"]

WHOLE = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER")
_EPOCH = datetime.datetime(1970, 1, 1)
_LATEST = np.nextafter(2.0**63, 0)  # The last timestamps round up to more than 64 bits hold.


@dataclass(frozen=True)
class Feature:
    """The fields are the catalog's format: add one only with a default, and rename none."""

    name: str
    kind: Kind
    """A date is a number of days, and a timestamp or a duration a number of seconds."""
    type: str
    """The SQL type of its values when the model was mined."""
    origin: dict[str, Any]
    """The saved expression that it is read from."""
    text: str = ""
    """How a rule writes it."""
    sql: str = ""
    """Its value in exported SQL: NULL exactly when it is missing. Compare it with `literals`, or
    if it is a number, with the `literal` of a float."""
    element: str | int | None = None
    """From a list: the element that the row has or lacks, or the position of a number."""
    bins: Bins | None = None
    categories: list[str] = field(default_factory=list)
    """As text, in ascending order."""

    @staticmethod
    def of(
        expression: Expression,
        kind: Kind | None = None,
        *,
        element: str | int | None = None,
        bins: Bins | None = None,
    ) -> "Feature":
        name, sql_type = expression.name, expression.type
        is_computed = name == " ".join(expression.text.split()) and not path_of(name)
        text = name if is_computed else spelled(name)
        if isinstance(element, str):
            name, text = f"{name}={element}", f"list_contains({text}, {literal(element)})"
            kind, sql_type = "category", "BOOLEAN"
        elif element:
            name, text = f"{name}[{element}]", f"{text}[{element}]"
            kind, sql_type = "number", "DOUBLE"
        elif bins:
            kind, sql_type = "category", "VARCHAR"
        feature = Feature(
            name, kind or kind_of(expression), sql_type, expression.saved(), text, "", element, bins
        )
        return replace(feature, sql=feature.exported(expression))

    def exported(self, expression: Expression) -> str:
        sql = self.value_sql(expression)
        return sql if self.is_category else finite(sql, self.type)

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def is_read_as_text(self) -> bool:
        """Booleans and whole numbers are turned to text after encoding, which is faster."""
        return self.is_category and self.type != "BOOLEAN" and not WHOLE.fullmatch(self.type)

    @property
    def literals(self) -> list[str]:
        """The categories, as `sql` has them."""
        return list(map(literal, self.categories)) if self.is_read_as_text else self.categories

    def literal(self, code: int) -> str:
        return literal(self.categories[code]) if self.is_read_as_text else self.categories[code]

    def value_sql(self, expression: Expression) -> str:
        """Its value from a column, whose type may not be the one that it was mined with."""
        sql = expression.sql
        if isinstance(self.element, str):
            texts = sql if expression.type == "VARCHAR[]" else f"CAST({sql} AS VARCHAR[])"
            return f"list_contains({texts}, {literal(self.element)})"
        if self.element:
            return f"CAST({sql}[{self.element}] AS DOUBLE)"
        if self.bins:
            return f"nullif({self.bins.sql(expression)}, 'nan')"
        if self.kind == "number":
            return sql if expression.is_numeric else f"CAST({sql} AS DOUBLE)"
        if self.type != expression.type and self.type != "VARCHAR" and "(" not in self.type[:5]:
            is_number = expression.is_numeric and replace(expression, type=self.type).is_numeric
            sql = typed_as(expression, self.type).sql if is_number else self._cast(sql, expression)
        if self.kind == "date":
            return f"date_diff('day', DATE '1970-01-01', {sql})"
        if not self.is_category:
            return f"epoch({sql})"
        if not self.is_read_as_text or self.type == expression.type == "VARCHAR":
            return sql
        return f"CAST({encodable(sql, self.type)} AS VARCHAR)"

    def _cast(self, sql: str, expression: Expression) -> str:
        # Casting between timestamps with and without a zone would depend on the connection's.
        is_alike = self.kind == "timestamp" and expression.is_temporal
        return sql if is_alike else f"CAST({sql} AS {self.type})"

    def show(self, number: float, zone: datetime.tzinfo = datetime.UTC) -> str:
        """One of its numbers as a rule writes it, with no digit lost."""
        try:
            if self.kind == "date":
                return literal((_EPOCH + datetime.timedelta(days=number)).date())
            if self.kind == "timestamp":
                moment = _EPOCH + datetime.timedelta(seconds=number)
                zoned = moment.replace(tzinfo=datetime.UTC)
                return literal(zoned.astimezone(zone) if self.has_zone else moment)
        except OverflowError:  # SQL has more years than Python.
            return f"to_timestamp({number * (86400 if self.kind == 'date' else 1)})"
        if self.kind == "duration":
            moment = _EPOCH + datetime.timedelta(seconds=number % 86400)
            seconds = f"INTERVAL '{number:.6f}".rstrip("0").rstrip(".") + " seconds'"
            return seconds if self.type == "INTERVAL" else literal(moment.time())
        return repr(float(number)).removesuffix(".0")

    @property
    def has_zone(self) -> bool:
        return self.type.endswith("ZONE")

    def in_own_units(self, values: Array, engine: Engine) -> pa.Array:
        """Values as `Rows` holds them, as a column of a result: dates as dates, and so on."""
        nulls = np.isnan(values)
        if self.kind == "number":
            return arrays.to_arrow(values.astype(np.float64), nulls=nulls)
        factor = 1e6 if self.kind in ("timestamp", "duration") else 1
        wholes = (
            np.round(np.where(nulls, 0, values) * factor).clip(-_LATEST, _LATEST).astype(np.int64)
        )
        column = arrays.to_arrow(wholes, nulls=nulls)
        if self.is_category:
            return self.typed_categories(engine).take(column)
        if self.kind == "date":
            return column.cast(pa.int32()).cast(pa.date32())
        if self.kind == "timestamp":
            return column.cast(pa.timestamp("us", engine.time_zone() if self.has_zone else None))
        return column.cast(pa.duration("us") if self.type == "INTERVAL" else pa.time64("us"))

    def typed_categories(self, engine: Engine) -> pa.Array:
        texts = arrays.strings(self.categories)
        if self.is_typed_as_text:
            return texts
        numbers = arrays.to_arrow(np.arange(len(texts)))
        table = engine.expose(arrays.table_of({"text": texts, "number": numbers}))
        typed = engine.query(f"SELECT CAST(text AS {self.type}) FROM {table} ORDER BY number ASC")
        return arrays.whole(typed[0])

    @property
    def is_typed_as_text(self) -> bool:
        """Whether results give its categories as text, and not in their column's type."""
        return not re.fullmatch(r"(?!VARCHAR|JSON|STRUCT)[A-Z_ ]+|DECIMAL\([\d, ]+\)", self.type)


def finite(sql: str, sql_type: str) -> str:
    """NULL for NaN and infinity. Unlike `isfinite`, this means the same in every dialect."""
    is_float = sql_type in ("FLOAT", "DOUBLE")
    return f"CASE WHEN abs({sql}) <= {sys.float_info.max} THEN {sql} END" if is_float else sql


def kind_of(expression: Expression) -> Kind:
    if expression.is_numeric:
        return "number"
    if expression.is_temporal:
        return "date" if expression.type == "DATE" else "timestamp"
    return "duration" if expression.type in ("TIME", "INTERVAL") else "category"

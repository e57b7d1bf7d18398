"""Makes features' stored SQL mean the same over any table that has their columns."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import compress

from dmql.errors import Error
from dmql.language.quoting import NAME, mask, path_of
from dmql.planner.expression import Expression
from dmql.planner.features.reader import Bound, Reader
from dmql.planner.references import with_columns
from dmql.planner.source import Source
from dmql.planner.summaries.scan import exactly
from dmql.sql import quote_name

_QUALIFIED = re.compile(rf"{NAME}\s*\.\s*{NAME}")
_LIKE_A = "('Á', 'a', 'a' || chr(769))"
"""Every collation takes one of these for á."""


def portable(features: list[Bound], reader: Reader) -> list[Bound]:
    """Models compare text exactly, and know a column by its name and not by its table's."""
    collated = _collated([expression for _, expression in features], reader)

    def freed(bound: Bound) -> Bound:
        feature, expression = bound
        if _QUALIFIED.search(mask(expression.sql)):
            plain = replace(expression, sql=_unqualified(expression, reader.source))
            origin = feature.origin if reader.source.star else plain.saved()
            feature = replace(feature, origin=origin, sql=feature.exported(plain))
        if expression.sql in collated:
            feature = replace(feature, sql=exactly(feature.sql, expression.type))
        return Bound(feature, expression)

    return list(map(freed, features))


def _unqualified(expression: Expression, source: Source) -> str:
    """A name that several of the tables have keeps its table."""

    def bare(reference: str) -> str | None:
        name = (path_of(reference) or [""])[-1]
        if source.star:
            return quote_name(name)
        is_only = len(source.tables.origins(quote_name(name))) == 1
        column = source.tables.lone_column(name, expression.span)
        return column.sql if column and is_only and source.tables.origins(reference) else None

    sql = expression.bare_sql if path_of(expression.bare_sql) else expression.sql
    with suppress(Error):  # What sqlglot cannot read still works over the same FROM.
        sql = with_columns(sql, expression.span, bare)
    return sql


def _collated(expressions: list[Expression], reader: Reader) -> set[str]:
    """No type shows a collation, so each text's is tried out, on no rows."""
    texts = {e.sql: reader.per_row(e).sql for e in expressions if e.type == "VARCHAR"}
    if not texts:
        return set()
    rows = reader.select(f"{sql} AS c{n}" for n, sql in enumerate(texts.values()))
    tests = (f"coalesce(any_value(c{n}), 'á') IN {_LIKE_A}" for n in range(len(texts)))
    context = reader.source.context
    sql = context.scoped(f"SELECT {', '.join(tests)} FROM (FROM (\n{rows}\n) LIMIT 0)")
    federation = context.engine.federation
    [flags] = context.engine.rows(federation.bindable(sql) if federation else sql)
    return set(compress(texts, flags))

"""Refuses an aggregate over rows that a join repeats, as an order's freight is by its lines."""

from typing import NoReturn

from dmql.errors import Error, Span, UnknownNameError
from dmql.planner.references import column_references, row_value, term_references, with_columns
from dmql.planner.source import Source
from dmql.planner.star import Star
from dmql.planner.tables import Scope, Tables
from dmql.sql import quote_name

_MOST_BITS = 2**31


def check_repeats(source: Source, call: str, span: Span, *, is_additive: bool = False) -> None:
    """A call that `is_additive` may choose its rows by a finer table, if it takes each once."""
    star = source.star
    if source.context.engine.is_explaining or (not star and len(source.tables.scopes) < 2):
        return
    columns, tests = _columns(call, span), []
    if is_additive and (added := _columns(call, span, in_conditions=False)) not in ([], columns):
        columns, tests = added, [f"{row_value(call)} <> 0"]
    if not star:
        terms = _terms(call, span) or [columns]
        _check_tables(source, source.tables, terms, source.where(*tests), span)
    elif any(map(star.fact_sql, columns)):
        if len(star.facts.scopes) > 1:
            where = _fact_filter(star) or " WHERE true"
            if tests and all(map(star.fact_sql, _columns(call, span))):
                where += f" AND {with_columns(tests[0], span, star.fact_sql)}"
            terms = _terms(call, span) or [columns]
            facts = [list(filter(None, map(star.fact_sql, term))) for term in terms]
            _check_tables(source, star.facts, facts, where, span)
    else:
        _check_dimensions(source, star, " ".join(columns), tests, span)


def _columns(call: str, span: Span, *, in_conditions: bool = True) -> list[str]:
    references = column_references(call, span, in_conditions=in_conditions)
    return [call[start:end] for start, end in references]


def _terms(call: str, span: Span) -> list[list[str]]:
    return [[call[start:end] for start, end in term] for term in term_references(call, span)]


def _fact_filter(star: Star) -> str:
    """The cube's WHERE, which may hold its tables' join, if it is about those tables alone."""
    if star.cube.where is None:
        return ""
    try:
        return Source.of(star.facts.span, star.cube.where, star.facts.context).where()
    except UnknownNameError:
        return ""


def _check_dimensions(
    source: Source, star: Star, columns: str, tests: list[str], span: Span
) -> None:
    roles = [role for role in star.roles if role.named_in(columns)]
    if roles:
        links = ", ".join(role.link.sql for role in roles)
        joined = [f"{role.link.sql} IS NOT NULL" for role in roles]
        rows = f"{source.select([links], *joined, *tests)} GROUP BY ALL HAVING count(*) > 1 LIMIT 1"
        if source.context.read(rows):
            _refuse(span, roles[0].name)


def _check_tables(
    source: Source, tables: Tables, terms: list[list[str]], where: str, span: Span
) -> None:
    """One term that is not repeated is enough: `price - product.cost` is a margin per line."""
    read = (_scopes(tables, term) for term in terms)
    grains = {" and ".join(scope.alias for scope in scopes): scopes for scopes in read if scopes}
    if grains and all(_are_repeated(source, tables, scopes, where) for scopes in grains.values()):
        _refuse(span, " and ".join(grains))


def _scopes(tables: Tables, columns: list[str]) -> list[Scope]:
    origins = [tables.origins(column) for column in columns]
    # A column that is joined with USING belongs to either table, so it proves nothing.
    return [s for s in tables.scopes if any(len(o) == 1 and o[0].scope is s for o in origins)]


def _are_repeated(source: Source, tables: Tables, scopes: list[Scope], where: str) -> bool:
    engine, [first, *others] = source.context.engine, scopes
    if not others and first.table and engine.is_table(first.table) and "rowid" not in first.columns:
        row = f"{quote_name(first.alias)}.rowid"
        [(last,)] = engine.rows(f"SELECT max(rowid) FROM {first.table}")
        if last is not None and last < _MOST_BITS:
            distinct = f"bit_count(bitstring_agg({row}, 0, {last}))"
            query = f"SELECT count({row}) > {distinct} FROM {tables.text}{where}"
            return bool(source.context.read(query)[0][0].as_py())
    rows = [f"{quote_name(scope.alias)}._dmql_row" for scope in scopes]
    groups = f"GROUP BY {', '.join(rows)} HAVING count({' + '.join(rows)}) > 1"
    return bool(
        source.context.read(f"SELECT 1 FROM {tables.numbered(scopes)}{where} {groups} LIMIT 1")
    )


def _refuse(span: Span, table: str) -> NoReturn:
    raise Error(
        f"The join repeats rows of {table}, so {span.text} would count them several times.",
        span,
        f"Summarize {table} by itself. If each joined row should count, multiply by a column of "
        "the finer table, or put the join in a subquery or a view.",
    )

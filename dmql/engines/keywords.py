"""DuckDB's own words: its keywords, and the names of its functions."""

import re
from functools import cache

import duckdb

from dmql.sql import quote_name


def spelled(name: str) -> str:
    """In quotes only if it needs them."""
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and not is_reserved(name)
    return name if is_plain else quote_name(name)


def is_reserved(word: str) -> bool:
    """Whether DuckDB takes it as a column's name only in quotes."""
    is_keyword = any(kind == duckdb.token_type.keyword for _, kind in duckdb.tokenize(word))
    return is_keyword and word.lower() in reserved_words()


@cache
def reserved_words() -> frozenset[str]:
    listing = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN "
    return frozenset(_listed(f"{listing}('reserved', 'type_function')"))


@cache
def all_keywords() -> list[str]:
    return _listed("SELECT keyword_name FROM duckdb_keywords() ORDER BY ALL")


@cache
def function_names() -> list[str]:
    return _listed(
        "SELECT DISTINCT function_name FROM duckdb_functions() "
        "WHERE regexp_matches(function_name, '^[a-z]') ORDER BY ALL"
    )


@cache
def opening_words() -> list[str]:
    """The keywords that a statement can start with: the parser gets past them."""

    def opens(word: str) -> bool:
        try:
            database.extract_statements(f"{word} )")
        except duckdb.ParserException as error:
            return f'"{word}"' not in str(error)
        return True

    with duckdb.connect(config={"threads": 1}) as database:
        return list(filter(opens, all_keywords()))


def _listed(sql: str) -> list[str]:
    with duckdb.connect(config={"threads": 1}) as database:
        return [word for (word,) in database.sql(sql).fetchall()]

"""The words that DuckDB does not take as a column's name unless they are quoted."""

from functools import cache

import duckdb


def is_reserved(word: str) -> bool:
    is_keyword = any(kind == duckdb.token_type.keyword for _, kind in duckdb.tokenize(word))
    return is_keyword and word.lower() in _reserved()


@cache
def _reserved() -> frozenset[str]:
    listing = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN "
    with duckdb.connect(config={"threads": 1}) as database:
        rows = database.sql(f"{listing}('reserved', 'type_function')").fetchall()
    return frozenset(word for (word,) in rows)

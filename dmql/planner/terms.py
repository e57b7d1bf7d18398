"""The functions terms(text) and words(text), which DMQL's clauses have besides DuckDB's own.

They are written out as plain SQL, so that a stored or exported model needs nothing of dmql's.
"""

import re
from collections.abc import Iterator

from dmql.engines.duckdb_engine import Engine
from dmql.engines.sql_errors import SqlError
from dmql.errors import Span
from dmql.language.quoting import level_end
from dmql.planner.subqueries import Edit

# English words that say nothing by themselves, and the pieces of contractions. Negations do say.
_STOP_WORDS = """
    about above after again against all also am an and any are as at be because been before being
    below between both but by can could did do does doing down during each either even ever few for
    from further had has have having he her here hers herself him himself his how if in into is it
    its itself just ll may me might more most much must my myself of off on once only onto or other
    our ours ourselves out over own re same shall she should so some such than that the their theirs
    them themselves then there these they this those through to too under until up upon us ve very
    was we were what when where whether which while who whom whose why will with within would yet
    you your yours yourself
"""
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""Scripts with no spaces between words. Each two neighbouring characters stand in for a word."""

_PIECES = rf"""
    CASE WHEN strlen(_dmql_text) = length(_dmql_text)
    THEN regexp_extract_all(_dmql_text, '[a-z0-9]+')
    ELSE flatten(list_transform(
        regexp_extract_all(
            regexp_replace(nfc_normalize(_dmql_text), '{_UNSPACED}+', ' \0 ', 'g'),
            '[\pL\pN][\pL\pM\pN]*'),
        lambda _dmql_run: CASE WHEN regexp_matches(_dmql_run, '^{_UNSPACED}.')
            THEN list_transform(
                range(1, length(_dmql_run)), lambda _dmql_at: substr(_dmql_run, _dmql_at, 2))
            ELSE [regexp_replace(_dmql_run, '(.)\x{{3c3}}$', '\1ς')] END))
    END"""
_AS_TEXT = ("lower(concat_ws(' ', ", "))")
_CUT = ("list_extract(list_transform([", f"], lambda _dmql_text: {' '.join(_PIECES.split())}), 1)")
_NEGATED = ("regexp_replace(", r", '\b(cannot|[a-z]+n[''\x{2019}]t)\b', 'not', 'g')")
_IS_STOP_WORD = f"regexp_full_match(_dmql_word, '[a-z0-9]|{'|'.join(_STOP_WORDS.split())}')"
_TELLING = ("list_filter(", f", lambda _dmql_word: NOT {_IS_STOP_WORD})")
_AROUND = {
    name: ("".join(own[0] for own in reversed(steps)), "".join(own[1] for own in steps))
    for name, steps in {
        "words": (_AS_TEXT, _CUT),
        "terms": (_AS_TEXT, _NEGATED, _CUT, _TELLING),
    }.items()
}
"""What goes before the arguments, and what after."""

# After any other word or a closing bracket, the name is a table's, and its columns follow.
_CALL = re.compile(
    r"""(?:\A|[^\w\s)."']|\b(?:SELECT|DISTINCT|WHERE|AND|OR|NOT|IN|ON|BY|WHEN|THEN|ELSE)\b)"""
    r"\s*\b(?=(?P<call>(?P<name>terms|words)\s*\())",
    re.IGNORECASE,
)
_CTE_BODY = re.compile(r"\)\s*AS\s*(\(|(NOT\s+)?MATERIALIZED\b)", re.IGNORECASE)


def call_sql(function: str, arguments: str) -> str:
    return arguments.join(_AROUND[function])


def call_edits(fragment: Span, masked: str, engine: Engine) -> Iterator[Edit]:
    for found in _CALL.finditer(masked):
        name, (start, opened) = found["name"].lower(), found.span("call")
        end = level_end(masked, opened)
        if end < len(masked) and not _CTE_BODY.match(masked, end) and _is_free(name, engine):
            before, after = _AROUND[name]
            yield Edit(fragment.start + start, fragment.start + opened, before)
            yield Edit(fragment.start + end, fragment.start + end + 1, after)


def _is_free(name: str, engine: Engine) -> bool:
    """A user's own function of that name comes first."""
    try:
        engine.columns(f"SELECT {name}(NULL)")
    except SqlError as error:
        return f"{name} does not exist" in error.message.replace('"', "")
    return False

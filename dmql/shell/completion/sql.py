"""What can come next in plain SQL. The keyword before the cursor decides."""

import re
from functools import cache

from dmql.engines.keywords import all_keywords, function_names, reserved_words
from dmql.language import grammar
from dmql.language.quoting import outline
from dmql.shell.completion import declared
from dmql.shell.completion.offers import Offer, keywords
from dmql.shell.completion.scope import Scope

FUNCTION = "function"

_BEFORE_TABLE = re.compile(
    r"(?:(?<!DISTINCT\s)\bFROM|\b(?:JOIN|INTO|UPDATE|TABLE|VIEW|EXISTS|DESCRIBE|SUMMARIZE|COPY)"
    r"|\bFROM\b(?:(?!\b(?:WHERE|BY|SELECT|HAVING|QUALIFY|WINDOW)\b).)*,)\s*\Z",
    re.IGNORECASE | re.DOTALL,
)
_BEFORE_QUERY = re.compile(r"(?:CREATE\b.*\bAS|EXPLAIN)\s+", re.IGNORECASE | re.DOTALL)
_LAST_TOKEN = re.compile(r"(\w+|\S)\s*\Z")


def offers(scope: Scope) -> list[Offer]:
    if scope.head.strip().upper() == "SHOW":
        return keywords(["TABLES", "DATABASES"]) + scope.tables()
    if _BEFORE_QUERY.fullmatch(scope.head):
        return query_heads()
    # Brackets are blank in an outline, so one that has just closed is looked for here.
    is_outside = scope.head.count("(") <= scope.head.count(")") and scope.head.rstrip()[-1:] != ")"
    if is_outside and _BEFORE_TABLE.search(outline(scope.head)[-2000:].rstrip(" ")):
        return scope.tables()
    if re.search(r"(?i)\b(GROUP|ORDER|PARTITION)\s+\Z", scope.head[-40:]):
        return keywords(["BY"])
    if ends_operand(scope.head):
        return _keywords()
    return [*declared.result_columns(scope.text), *scope.columns(), *operands()]


def ends_operand(masked: str) -> bool:
    """Whether a keyword or a sign must follow, and no name."""
    last = _LAST_TOKEN.search(masked[-80:])
    word = last[1].lower() if last else ""
    if word == "*":
        return bool(re.search(r"(?i)(?:\bSELECT|\bTO|[,.])\s*\*\s*\Z", masked[-80:]))
    if word in ("end", "null", "true", "false", "asc", "desc"):
        return True
    is_word = bool(re.fullmatch(r"\w+", word))
    return word not in {*reserved_words(), "by", "set", "between"} if is_word else word in ")]'\""


def query_heads() -> list[Offer]:
    return keywords(["SELECT", *grammar.keywords("query")])


@cache
def operands() -> list[Offer]:
    """What can start an expression, besides a column."""
    functions = [Offer(name, FUNCTION) for name in sorted(function_names(), key=len)]
    return keywords(sorted(reserved_words())) + functions


@cache
def _keywords() -> list[Offer]:
    """SQL shares its commonest with the clauses of DMQL."""
    clauses = [
        own for own in grammar.keywords("clause") if own.split()[0].lower() in reserved_words()
    ]
    clauses.sort(key=lambda own: own not in ("FROM", "WHERE"))
    return keywords(
        [*clauses, *sorted(all_keywords(), key=lambda own: own not in reserved_words())]
    )

"""Loads the grammar, and answers what the rest of the language needs to know from it."""

import re
from functools import cache
from pathlib import Path

from lark import Lark
from platformdirs import user_cache_path

# A wheel holds the grammar inside the package, and a checkout beside it.
_HOMES = Path(__file__).parents[1:3]


@cache
def lark() -> Lark:
    path = next(path for home in _HOMES if (path := home / "grammar" / "dmql.lark").is_file())
    return Lark(
        path.read_text(encoding="utf-8"),
        parser="lalr",
        propagate_positions=True,
        g_regex_flags=re.IGNORECASE,
        cache=_cache_file(),
    )


def _cache_file() -> str | bool:
    """Building the parser takes a tenth of a second. Lark rebuilds it if the grammar changes."""
    try:
        return str(user_cache_path("dmql", ensure_exists=True) / "grammar.pickle")
    except OSError:
        return False


@cache
def head_terminals(rule: str) -> frozenset[str]:
    """The terminals that a rule can start with."""
    firsts = {r.expansion[0] for r in lark().rules if r.origin.name == rule}
    nested = [head_terminals(symbol.name) for symbol in firsts if not symbol.is_term]
    return frozenset(symbol.name for symbol in firsts if symbol.is_term).union(*nested)


@cache
def head_pattern(rule: str) -> re.Pattern[str]:
    """Matches, in masked text, where a rule starts."""
    heads = (lark().get_terminal(name).pattern.to_regexp() for name in sorted(head_terminals(rule)))
    return re.compile(rf"\b(?:{'|'.join(heads)})", re.IGNORECASE)


def spelling(terminal: str) -> str:
    """A keyword's terminal is named after its words."""
    return re.sub(r"_(CLASS|BODY|ATTRIBUTE|STEPS)$", "", terminal).strip("_").replace("_", " ")


def keywords(rule: str) -> list[str]:
    return sorted({spelling(terminal) for terminal in head_terminals(rule)})

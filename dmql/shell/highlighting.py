"""Colours a statement as it is typed."""

import re
from collections.abc import Iterator
from functools import cache

from dmql.language.quoting import mask

STYLES = {
    "keyword": "bold ansiblue",
    "string": "ansigreen",
    "name": "ansicyan",
    "number": "ansimagenta",
    "comment": "italic ansibrightblack",
}


def styled(text: str) -> Iterator[tuple[str, str]]:
    """The text in pieces, each after its key in `STYLES` or an empty one."""
    masked, done = mask(text), 0
    for token in _tokens().finditer(masked):
        start, end = token.span()
        style = token.lastgroup or ""
        if text.startswith("/*", start) or (style == "blank" and text[start:end].strip()):
            style = "comment"
        if style != "blank":
            yield from (("", text[done:start]), (style, text[start:end]))
            done = end
    yield "", text[done:]


@cache
def _tokens() -> re.Pattern[str]:
    from dmql.engines.keywords import opening_words, reserved_words
    from dmql.shell.completion.reading import keyword_terminals

    # A keyword of one word that SQL does not reserve may be a column, unless it opens a statement.
    phrases = set(keyword_terminals().values())
    openers = _any_of({*opening_words(), *phrases, "HELP"})
    keywords = _any_of({*reserved_words(), "BETWEEN", *(own for own in phrases if " " in own)})
    kind = rf"(?:MINE|FIND)(?:\s+(?!(?:{openers}|{keywords})\b)[a-z][\w-]*)+"
    return re.compile(
        r"""(?P<string>'_*'?)|(?P<name>"_*"?)|(?P<blank>\s+)"""
        r"|(?P<number>(?<![\w$])\d[\d_]*\.?\d*(?:e[-+]?\d+)?%?)"
        rf"|(?P<keyword>(?<![\w$.])(?:{kind}|{keywords}|(?-i:{openers})"
        rf"|(?<![^\n(;])(?:{openers}))\b)",
        re.IGNORECASE,
    )


def _any_of(phrases: set[str]) -> str:
    longest_first = sorted(phrases, key=lambda own: (-len(own), own))
    return "|".join(own.upper().replace(" ", r"\s+") for own in longest_first)

"""Runs the grammar's parser over the start of a statement, to learn what it expects next."""

import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from lark import Token, UnexpectedInput

from dmql.language import grammar


class Reading(NamedTuple):
    tokens: list[Token]
    """Those of the statement that is under way, from its head."""
    expected: set[str]
    """The terminals that could follow."""


def readings(head: str) -> list[Reading]:
    """None, if the masked text is no DMQL. Several, if it is too short to tell which statement."""
    lexed, spelled = _read(head, None, 0), []
    for terminal in sorted(grammar.head_terminals("statement")):
        # Many heads count only once the words after them are there.
        spelt = phrase(grammar.spelling(terminal)).match(head)
        if spelt and not (lexed and head[spelt.end() :].strip()):
            spelled.append(_read(head, terminal, spelt.end()))
    return [reading for reading in (*spelled, lexed) if reading]


def _read(head: str, terminal: str | None, start: int) -> Reading | None:
    # A word is added, for the keywords that count only before one.
    parser = grammar.lark().parse_interactive(f"{' ' * start}{head[start:]} x")
    heads = grammar.head_terminals("statement")
    tokens = [Token(terminal, head[:start], 0)] if terminal else []
    if tokens:
        parser.feed_token(tokens[0])
    end = start
    with suppress(UnexpectedInput):
        for token in parser.iter_parse():  # It yields each token before it takes it.
            assert token.start_pos is not None and token.end_pos is not None
            if token.start_pos >= len(head):
                break
            tokens, end = [token] if token.type in heads else [*tokens, token], token.end_pos
    if not tokens or head[end:].strip():
        return None
    return Reading(tokens, parser.accepts())  # type: ignore[no-untyped-call]


@cache
def phrase(words: str) -> re.Pattern[str]:
    return re.compile(words.replace(" ", r"\s+") + r"\b", re.IGNORECASE)


@cache
def keyword_terminals() -> dict[str, str]:
    """Each with its spelling, in the order of the grammar's rules."""
    used = (own.name for rule in grammar.lark().rules for own in rule.expansion if own.is_term)
    patterns = {terminal.name: terminal.pattern.value for terminal in grammar.lark().terminals}
    values = grammar.head_terminals("scalar")
    spellings = {name: grammar.spelling(name) for name in used if name not in values}
    return {name: own for name, own in spellings.items() if own.split()[0][:3] in patterns[name]}


@cache
def clause_fields() -> dict[str, str]:
    """The field of `Clauses` that each clause's keyword fills."""
    rules = (rule for rule in grammar.lark().rules if rule.origin.name == "clause")
    return {rule.expansion[0].name: str(rule.alias).removesuffix("_clause") for rule in rules}

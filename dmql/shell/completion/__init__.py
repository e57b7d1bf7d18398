"""Completion: from a text, a cursor and the names that there are, to what could come next."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from dmql.catalog.names import Names
from dmql.language.quoting import mask
from dmql.shell.completion import dmql, sql
from dmql.shell.completion.offers import Offer
from dmql.shell.completion.paths import paths
from dmql.shell.completion.scope import Scope, scope_at

MOST_COMPLETIONS = 200

_LONGEST_STATEMENT = 20_000
_LONGEST_PHRASE = 4  # in words
_WORD = re.compile(r'"_*\Z|[\w$]*\Z')
_EARLIER_WORD = re.compile(r"(?<![\w$.])[^\W\d]\w*\s+\Z")
_OPEN_STRING = re.compile(r"""(?:[^'"]|'_*'|"_*")*+'(_*)\Z""")
_BEFORE_PATH = re.compile(
    r"\b(?:IMPORT(?:\s+\w+)?|FROM|JOIN|TO|ATTACH|read_\w+\s*\(\s*\[?)\s*\Z", re.IGNORECASE
)


class Completion(NamedTuple):
    start: int
    """It replaces the text from here to the cursor."""
    text: str
    about: str


def complete(text: str, cursor: int, names: Names, earlier: str = "") -> list[Completion]:
    """Best first. Navigation edits the `earlier` statement, and so takes its columns.

    Nothing else is read, but for the folder of a path that is being typed.
    """
    before = mask(f"{text[:cursor]}x")
    if before[-1] == " " or cursor - before.rfind(";") > _LONGEST_STATEMENT:
        return []  # A comment would swallow one more character.
    before = before[:-1]
    if string := _OPEN_STRING.match(before):
        start = string.start(1)
        if text[start - 1] == "'" and _BEFORE_PATH.search(before[: start - 1][-80:]):
            return [Completion(start, *own) for own in paths(text[start:cursor])][:MOST_COMPLETIONS]
        return []
    start = _WORD.search(before, max(cursor - 200, 0)).start()  # type: ignore[union-attr]
    if before[start : start + 1].isdigit() or before[start - 1 : start] in ("'", '"'):
        return []
    found = _completions(text, start, cursor, names, earlier)
    return list(islice(_distinct(found), MOST_COMPLETIONS))


def _completions(
    text: str, start: int, cursor: int, names: Names, earlier: str
) -> Iterator[Completion]:
    """A keyword of several words may have begun before the word at the cursor."""
    scope = scope_at(text, start, cursor, names, earlier)
    begun = scope
    for _ in range(_LONGEST_PHRASE - 1):
        if not (word := _EARLIER_WORD.search(begun.head[-80:])):
            break
        begun = begun.back(len(word[0]))
        phrases = [offer for offer in dmql.offers(begun) or () if not offer.is_name]
        typed = re.sub(r"\s+", " ", text[begun.start : cursor])
        if found := list(_matching(phrases, typed, begun.start)):
            yield from found
            # As after USE, which is a whole keyword and the start of others.
            if typed[:-1].upper() not in (offer.text for offer in phrases):
                return
    offers = list(_offers(scope))
    yield from _matching(offers, text[start:cursor], start)
    if dmql.BEFORE_IMPORTED_PATH.fullmatch(scope.head):
        yield from (
            Completion(start, f"'{path}", about) for path, about in paths(text[start:cursor])
        )
    if cursor - start > 1:
        yield from _matching_inside(offers, text[start:cursor], start)


def _offers(scope: Scope) -> Iterable[Offer]:
    if scope.qualifier:
        return scope.members()
    own = dmql.offers(scope)
    return sql.offers(scope) if own is None else own


def _matching(offers: Iterable[Offer], typed: str, start: int) -> Iterator[Completion]:
    is_quoted = typed.startswith('"')
    prefix = typed[is_quoted:].replace('""', '"').lower()
    for offer in offers:
        if offer.text.lower().startswith(prefix) and (offer.is_name or not is_quoted):
            yield Completion(start, offer.written(typed), offer.about)


def _matching_inside(offers: Iterable[Offer], typed: str, start: int) -> Iterator[Completion]:
    """By a later word: `len` finds `max_length`."""
    inside = re.compile(f"[_ ]{re.escape(typed)}", re.IGNORECASE)
    for offer in offers:
        if offer.about != sql.FUNCTION and not offer.is_keyword and inside.search(offer.text):
            yield Completion(start, offer.written(typed), offer.about)


def _distinct(completions: Iterable[Completion]) -> Iterator[Completion]:
    seen = set()
    for completion in completions:
        if (key := (completion.start, completion.text.lower())) not in seen:
            seen.add(key)
            yield completion

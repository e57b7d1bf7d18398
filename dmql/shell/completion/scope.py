"""The statement or subquery that holds the cursor, and the tables and columns that it can name."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from dmql.catalog.names import Names, Relation
from dmql.language import grammar
from dmql.language.quoting import NAME, PATH, level_end, mask, outline, path_of, unquote
from dmql.shell.completion.offers import Offer, named

_SQL_QUERY = re.compile(r"\s*(?:SELECT|FROM|WITH)\b", re.IGNORECASE)
_TAKES_QUERY = re.compile(r"\b(?:FROM|JOIN|AS|TO|COPY|EXISTS)\s*\(\s*\Z", re.IGNORECASE)
_QUALIFIER = re.compile(rf"({PATH})\s*\.\s*\Z")
_BEFORE_TABLE = r"FROM|JOIN|TO|ON|INTO|UPDATE|TABLE|CUBE"
# Only the word before it is consumed, since what looks like an alias may be the next keyword.
_MENTION = re.compile(
    rf"(?:\b(?P<word>{_BEFORE_TABLE})\s|,)\s*(?=(?P<path>{PATH})(?:\s+(?:AS\s+)?(?P<alias>{NAME}))?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Scope:
    text: str
    """The whole statement or subquery, with the word at the cursor blanked."""
    head: str
    """Masked, up to that word."""
    start: int
    """Where that word is in the editor's text."""
    names: Names
    outer: str = ""
    """The statement around a subquery, or else the earlier one."""
    is_subquery: bool = False

    def back(self, characters: int) -> "Scope":
        return replace(self, head=self.head[:-characters], start=self.start - characters)

    @cached_property
    def qualifier(self) -> list[str] | None:
        """The dotted name before the cursor, if a dot follows it."""
        found = _QUALIFIER.search(self.head, max(len(self.head) - 200, 0))
        return found and path_of(self.text[slice(*found.span(1))])

    @cached_property
    def mentioned(self) -> dict[str, Relation]:
        """By name and by alias, in lower case."""
        return _mentioned(self.text, self.names)

    def members(self) -> list[Offer]:
        """What can follow the qualifier."""
        assert self.qualifier
        last = self.qualifier[-1]
        visible = _mentioned(self.outer, self.names) | self.mentioned
        if relation := visible.get(last) or self.names.find(self.qualifier):
            return _columns(relation)
        inside = (own for own in self.names.relations if last in map(str.lower, own.places))
        return [Offer(own.name, own.kind, True) for own in inside]

    def columns(self, *, of_outer: bool = False) -> list[Offer]:
        """Those of its tables. Until it names one, those of all: FROM is often typed last."""
        relations = _mentioned(self.outer, self.names) if of_outer else self.mentioned
        if relations:
            return [offer for own in relations.values() for offer in _columns(own)]
        homes: dict[str, str] = {}
        for relation in reversed(self.names.relations):
            homes |= dict.fromkeys(relation.columns, relation.name)
        return [Offer(column, homes[column], True) for column in sorted(homes, key=str.lower)]

    def tables(self) -> list[Offer]:
        """First those that have most of the columns named so far."""
        masked = mask(self.text)
        words = {unquote(self.text[slice(*own.span())]) for own in re.finditer(NAME, masked)}
        bare = [own for own in self.names.relations if own.is_bare]
        bare.sort(key=lambda own: -len(words & own.columns.keys()))
        places = {place for own in self.names.relations if not own.is_bare for place in own.places}
        tasks = self.names.tasks
        return [
            Offer(own.name, "model" if own.name.lower() in tasks else own.kind, True)
            for own in bare
        ] + named(sorted(places), "schema")


def scope_at(text: str, start: int, cursor: int, names: Names, earlier: str) -> Scope:
    """`start` and `cursor` bound the word that is being typed."""
    text = text[:start] + " " * (cursor - start) + text[cursor:]
    masked = mask(text)
    first, last = masked.rfind(";", 0, start) + 1, f"{masked};".index(";", start)
    statement = text[first:last]
    outer, is_subquery = earlier, False
    for opening in _open_brackets(masked, first, start):
        inside = f"{masked[opening + 1 : start]}x"
        is_begun = _SQL_QUERY.match(inside) or grammar.head_pattern("query").match(inside.lstrip())
        if is_begun or _TAKES_QUERY.search(masked[max(opening - 20, first) : start]):
            first, last = opening + 1, min(last, level_end(masked, opening + 1))
            outer, is_subquery = statement, True
            break
    # As in CREATE TABLE t AS MINE. Letters are added, since a head counts only before a word.
    level = f"{outline(text[first:start])} x"
    embedded = grammar.head_pattern("query").search(level)
    if embedded and not grammar.head_pattern("statement").match(level.lstrip()):
        first += embedded.start()
    first = start - len(masked[first:start].lstrip())
    return Scope(text[first:last], masked[first:start], start, names, outer, is_subquery)


def _open_brackets(masked: str, start: int, end: int) -> list[int]:
    """The innermost first."""
    opened: list[int] = []
    for bracket in re.finditer("[()]", masked[start:end]):
        if bracket[0] == "(":
            opened.append(start + bracket.start())
        elif opened:
            opened.pop()
    return opened[::-1]


def _mentioned(text: str, names: Names) -> dict[str, Relation]:
    found: dict[str, Relation] = {}
    for mention in _MENTION.finditer(mask(text)):
        if mention["word"] or found:  # Before any table, a comma parts columns.
            relation = names.find(path_of(text[slice(*mention.span("path"))]) or [""])
            if relation:
                found[relation.name.lower()] = relation
                if mention["alias"]:
                    found[unquote(text[slice(*mention.span("alias"))]).lower()] = relation
    return found


def _columns(relation: Relation) -> list[Offer]:
    return [Offer(name, about.lower(), True) for name, about in relation.columns.items()]

"""Reads the members of a grouping, such as {Bavaria, "New York"} or {20, ..., 39}."""

import re

from dmql.errors import Error, Span
from dmql.language.quoting import mask, unquote
from dmql.language.tree import Range

MOST_NUMBERED = 1000

_NUMBER = r"[-+]?\$?(?:\d+(?:\.\d+)?|\.\d+)"
_DOTS = r"\s*,?\s*(?:\.\s?\.(?:\s?\.)?|…|~)\s*,?\s*"
_MEMBER = re.compile(
    rf"\s*(?:(?P<low>{_NUMBER}){_DOTS}(?P<high>{_NUMBER})"
    rf"|(?P<stem>[\w-]+)\((?P<first>\d{{1,9}})\){_DOTS}(?P=stem)\((?P<last>\d{{1,9}})\)"
    r"""|(?P<quoted>'_*'|"_*")|(?P<bare>[^,'"\s](?:[^,'"]*[^,'"\s])?))\s*(?:,|\Z)"""
)


def read_members(group: Span) -> tuple[str | Range, ...]:
    if group.text.startswith("{"):
        group = Span(group.script, group.start + 1, group.end - 1)
    masked, position = mask(group.text), 0
    members: list[str | Range] = []
    while masked[position:].strip() or not members:
        found = _MEMBER.match(masked, position)
        if found is None or re.search(r"\.\s?\.|…", found["bare"] or ""):
            hint = "Write names as in {a, b, 'c, d'}, and numbers as in {20, ..., 39}."
            raise Error("This is not a set of concepts.", group, hint)
        members += _members(found, group)
        position = found.end()
    return tuple(members)


def _members(found: re.Match[str], group: Span) -> list[str | Range]:
    if found["low"]:
        bounds = Range(*(found[end].replace("$", "").lstrip("+") for end in ("low", "high")))
        if float(bounds.low) > float(bounds.high):
            raise Error(f"The range from {bounds.low} to {bounds.high} is empty.", group)
        return [bounds]
    if found["stem"]:
        numbers = range(int(found["first"]), int(found["last"]) + 1)
        if not 0 < len(numbers) <= MOST_NUMBERED:
            raise Error(f"A numbered set has from 1 to {MOST_NUMBERED:,} concepts.", group)
        return [f"{found['stem']}({number})" for number in numbers]
    if found["quoted"]:
        return [unquote(group.text[slice(*found.span("quoted"))])]
    return [" ".join(found["bare"].split())]

"""Finds the passwords in URIs, wherever those stand in a text."""

import re
from urllib.parse import quote, unquote_to_bytes

# An address by itself ends where the text does, and one in a statement where its string does.
_URI = re.compile(r"(?i)\A[\w+]+://(?s:.*)|(?:\w://|\bWAREHOUSE\s+\S+\s+AS\s*')(?:[^'\n]|'')*")
_SECRET = r"(?:password|passwd|pwd|token|secret)"
# A password may hold any sign that its owner forgot to escape, so it ends at the last @.
_PASSWORD = re.compile(
    rf"(?<=://)[^:/?\s]*(?P<head>:)(?![^@]*[?&;]\w*{_SECRET}=|\d+/[^@]*[?;]\w+=)"
    r"(?P<value>.*)(?=@)"
    rf"|(?P<key>(?<=[?&;' ])\w*{_SECRET}=)(?P<named>[^&;]*[&;]?)",
    re.IGNORECASE,
)
_SETS_SECRETS = re.compile(r"(?i)\b(?:ATTACH|SECRET|SET|PRAGMA)\b|_(?:scan|attach)\s*\(")
_SETTING = re.compile(
    rf"(?i)(?P<name>\b\w*(?:{_SECRET}\w*|_key|connection_string)\s*(?:=|TO)?\s*)'(?:[^']|'')*'"
    rf"|(?P<key>\b\w*{_SECRET}=)[^\s;']+"
)


def _places(text: str) -> list[tuple[int, int, int]]:
    """For each password: where its colon or name starts, where it does, and where it ends."""
    return [
        (own.start("head"), *own.span("value"))
        if own["head"]
        else (own.start(), *own.span("named"))
        for uri in _URI.finditer(text)
        for own in _PASSWORD.finditer(text, *uri.span())
    ]


def passwords_in(text: str) -> list[str]:
    return list(filter(None, (text[start:end].rstrip("&;") for _, start, end in _places(text))))


def escaped(uri: str) -> str:
    """Or a driver would take the rest of a password for a host's name, and report it."""
    for head, start, end in reversed(_places(uri)):
        if uri[head] == ":":
            uri = uri[:start] + quote(unquote_to_bytes(uri[start:end]), safe="") + uri[end:]
    return uri


def starred(text: str) -> str:
    """At the same length, so that places in the text still hold."""
    for _, start, end in _places(text):
        text = text[:start] + "*" * (end - start) + text[end:]
    return text


def without_passwords(text: str) -> str:
    for start, _, end in reversed(_places(text)):
        is_last_setting = text[start] != ":" and text[end - 1] not in "&;"
        text = text[: start - is_last_setting] + text[end:]
    return text


def publishable(text: str) -> str:
    """For a page that others read: nor do the settings of DuckDB's own statements show any."""
    text = without_passwords(text)
    return _SETTING.sub(_hidden, text) if _SETS_SECRETS.search(text) else text


def _hidden(setting: re.Match[str]) -> str:
    return f"{setting['name']}'***'" if setting["name"] else f"{setting['key']}***"

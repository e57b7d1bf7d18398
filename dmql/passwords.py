"""Finds the passwords in a text: those in URIs exactly, and other secrets by their wording."""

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
_SETS_SECRETS = re.compile(
    r"(?i)\b(?:ATTACH|SECRET|SET|PRAGMA|WAREHOUSE)\b|_(?:scan|attach)\s*\(|--|/\*"
)
_STRING = r"E?'(?:[^']|'')*'|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"
_SETTING_NAME = rf"\b\w*(?:{_SECRET}\w*|_key|connection_string)\"?"
# What a secret holds has any name and any quoting, so only its type is shown.
_SECRET_BODY = re.compile(
    r"(?P<name>\bCREATE\s+(?:OR\s+REPLACE\s+)?(?:PERSISTENT\s+|TEMP\w*\s+)?SECRET\b[^(;]{0,200}"
    r"\((?:\s*TYPE\s+'?\w+'?\s*, ?)?|\badd_parquet_key\s*\()(?:'[^']*'|.)*?(?=\)\s*(?:;|\Z)|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_SIGNED_URL = re.compile(r"(?i)(?P<name>[?&][\w-]*(?:key|sig|signature|token)=)[^&'\s]+")
_IN_CONNECTION_STRING = re.compile(
    rf"(?i)(?P<name>\b\w*{_SECRET}\s*=\s*)(?:''(?:[^'\\]|\\'*)+''|(?!E'|\$\w*\$)[^\s;']+)"
)
_SETTING = re.compile(rf"(?is)(?P<name>{_SETTING_NAME}\s*(?:=|TO)?\s*)(?:{_STRING})")
_MAY_HOLD_SECRET = re.compile(
    r"\bIDENTIFIED\s+BY\b"
    rf"|(?:{_SECRET}|(?:encryption|access|account|api)_?key|connection_string)"
    r"\"?\s*(?:[=:'‘“]|\$\w*\$|E'|TO\s*')",
    re.IGNORECASE,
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


def may_hold_secret(text: str) -> bool:
    """Errs on the side of saying so."""
    return any(own.search(text) for own in (_MAY_HOLD_SECRET, _SECRET_BODY, _SIGNED_URL))


def publishable(text: str) -> str:
    """For a page that others read: nor do DuckDB's own statements, or comments, show any."""
    text = _SIGNED_URL.sub(r"\g<name>***", without_passwords(text))
    text = _SECRET_BODY.sub(r"\g<name>***", text)
    if not _SETS_SECRETS.search(text):
        return text
    return _SETTING.sub(r"\g<name>'***'", _IN_CONNECTION_STRING.sub(r"\g<name>***", text))

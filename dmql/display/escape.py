"""Keeps users' text from acting as terminal commands or as markup."""

import re

# Control characters, line and paragraph separators, and the marks that reorder a line.
_UNSAFE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_UNSAFE_IN_TEXT = re.compile(f"[{_UNSAFE}]")
_UNSAFE_IN_CELL = re.compile(rf"[{_UNSAFE}\t\n]")
_NAMED = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}

# An underscore inside a word is no emphasis, and brackets make a link only before a parenthesis.
_MARKUP = re.compile(r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def printable(text: str) -> str:
    """The text with its control characters spelled out, but for line breaks and tabs."""
    return _UNSAFE_IN_TEXT.sub(_spell, text)


def one_line(text: str) -> str:
    """The text with all its control characters spelled out."""
    return text if text.isprintable() else _UNSAFE_IN_CELL.sub(_spell, text)


def markdown_cell(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)


def _spell(match: re.Match[str]) -> str:
    # JSON's spelling, so that JSON shown on a terminal stays valid.
    return _NAMED.get(match[0]) or f"\\u{ord(match[0]):04x}"

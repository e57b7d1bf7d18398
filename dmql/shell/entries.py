"""Judges what is typed or pasted: whether it is ready to run, and what it meant to say."""

import re

from dmql.language.quoting import is_typographic, mask, unquote
from dmql.language.script import is_complete
from dmql.sql import literal, quote_name

PROMPT = "dmql> "
CONTINUATION = "  ... "

_COMMAND = re.compile(r"[.\\](?P<sign>[a-z?]+)(?P<rest>.*)|(?P<word>exit|quit|\?)", re.I)
_HELP = re.compile(r"HELP\b.*", re.IGNORECASE)
_PROMPTS = re.compile(rf"^(?:{re.escape(PROMPT)}|{re.escape(CONTINUATION)})", re.MULTILINE)


def command_in(text: str) -> tuple[str, str] | None:
    """The name and the argument, if it is one of the shell's own commands."""
    found = _COMMAND.fullmatch(text.strip().rstrip("; "))
    return found and ((found["sign"] or found["word"]).lower(), (found["rest"] or "").strip())


def is_ready(text: str) -> bool:
    """Whether Enter at the end of the text runs it."""
    if is_complete(text) or command_in(text) or _HELP.fullmatch(text.strip()) or not text.strip():
        return True
    # An empty line stands for a semicolon, so it ends nothing inside a string or a comment.
    # A second one runs the text anyway, and the error then shows what is left open.
    empty_lines = text[len(text.rstrip()) :].count("\n")
    return empty_lines > (0 if is_complete(f"{text}\n;") else 1)


def tidied(pasted: str, before: str = "") -> str:
    """Without a transcript's prompts, and with the quotes that a word processor curled."""
    pasted = re.sub(r"\r\n?", "\n", pasted)
    if pasted.startswith(PROMPT) and not before:
        pasted = _PROMPTS.sub("", pasted)
    text = before + pasted
    masked = mask(text)
    for string in reversed(list(re.finditer("'_*'", masked))):
        start, end = string.span()
        if start >= len(before) and is_typographic(quoted := text[start:end]):
            statement = text[masked.rfind(";", 0, start) + 1 : start]
            text = text[:start] + _straightened(quoted, statement) + text[end:]
    return text[len(before) :]


def _straightened(quoted: str, statement: str) -> str:
    """DMQL reads any curled quotes as a string, but to SQL double ones hold a name."""
    if quoted[0] in "‘’":
        return literal(unquote(quoted))
    from dmql.language.grammar import head_pattern

    is_dmql = head_pattern("statement").search(f"{mask(statement)}x")
    return quoted if is_dmql else quote_name(unquote(quoted))

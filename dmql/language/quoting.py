"""Finds strings, quoted names and comments, so that the rest can search text without them."""

import re

HYPHEN_HINT = 'A name with a hyphen goes in double quotes, as in "my-table".'
NAME = r'(?:[^\W\d][\w$]*#?|"_*")'
"""Matches in masked text."""
PATH = rf"{NAME}(?:\s*\.\s*{NAME})*"
BRACKET = re.compile(r"[()]")

_STRAIGHT = r"(?<![\w$])E'(?:[^'\\]|\\.|'')*+(?:'|\Z)|'(?:[^']|'')*+(?:'|\Z)"
_DOLLAR = r"(?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?(?:\$(?P=tag)\$|\Z)"
_TYPOGRAPHIC = r"[“”„][^“”\"\n]*[”“\"]|(?<!\w)[‘’](?:[^’'\n]|’(?=\w))*[’']|``[^'\n]*''"
_QUOTED = re.compile(
    rf"(?P<string>{_STRAIGHT}|{_DOLLAR}|{_TYPOGRAPHIC})"
    r'|(?P<name>"(?:[^"]|"")*+(?:"|\Z))'
    r"|--[^\r\n]*|(?P<block>/\*)",
    re.DOTALL | re.IGNORECASE,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


def mask(text: str) -> str:
    """The text at the same length, with comments blank, strings as '___' and names as "___".

    What is never closed keeps its opening sign and gets no closing one.
    """
    pieces, done = [], 0
    while found := _QUOTED.search(text, done):
        start, end = found.span()
        pieces.append(text[done:start])
        if found["block"]:
            closed_at = _comment_end(text, start)
            end = closed_at or len(text)
            pieces.append(" " * (end - start) if closed_at else "'".ljust(end - start, "_"))
        elif found["string"] or found["name"]:
            quote = "'" if found["string"] else '"'
            is_closed = end < len(text) or _ends_closed(found[0])
            pieces.append(quote.ljust(end - start - is_closed, "_") + quote * is_closed)
        else:
            pieces.append(" " * (end - start))
        done = end
    return "".join(pieces) + text[done:]


def outline(sql: str) -> str:
    """Masked, and blank inside brackets."""
    pieces, depth = [], 0
    for piece in re.split(r"([()\[\]])", mask(sql)):
        depth -= piece in (")", "]")
        pieces.append(" " * len(piece) if depth else piece)
        depth += piece in ("(", "[")
    return "".join(pieces)


def level_end(masked: str, position: int) -> int:
    """Where the bracket that is open at a position closes."""
    depth = 0
    for bracket in BRACKET.finditer(masked, position):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            return bracket.start()
    return len(masked)


def _ends_closed(quoted: str) -> bool:
    """An open string would swallow one more character, and a closed one leaves it."""
    longer = _QUOTED.match(quoted + " ")
    return longer is not None and longer.end() == len(quoted)


def _comment_end(text: str, start: int) -> int | None:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return None


def is_typographic(quoted: str) -> bool:
    return quoted[0] in "“”„‘’`"


def unquote(quoted: str) -> str:
    """What a string or a name says, with or without quotes."""
    first = quoted[0]
    if first in "'\"":
        return quoted[1:-1].replace(first * 2, first)
    if is_typographic(quoted):
        return quoted[2:-2] if first == "`" else quoted[1:-1]
    if first == "$":
        edge = quoted.index("$", 1) + 1
        return quoted[edge:-edge]
    if quoted[1:2] == "'":
        escaped = quoted[2:-1].replace("''", "'").encode("latin-1", "backslashreplace")
        return escaped.decode("unicode_escape", "replace")
    return quoted


def path_of(text: str) -> list[str] | None:
    """The parts of a dotted name, in lower case, if the text is nothing else."""
    masked = mask(text)
    if not re.fullmatch(PATH, masked):
        return None
    return [unquote(text[slice(*part.span())]).lower() for part in re.finditer(NAME, masked)]

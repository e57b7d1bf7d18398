"""A script's comments, as the headings and paragraphs of its report."""

import re
import textwrap
from html import escape

from dmql.display.escape import printable
from dmql.passwords import publishable

_COMMENT = re.compile(r"--+[ \t]?(?P<line>[^\r\n]*)|/\*(?P<block>.*?)\*/|\n[ \t\r]*(?=\n)", re.S)
_HEADING = re.compile(r"(#{1,3})\s+(.+)")
_CODE = re.compile(r"`([^`]+)`")


def lines_between(gap: str) -> list[str]:
    """The comments' lines in the text between two statements. An empty one ends a paragraph."""
    lines = []
    for found in _COMMENT.finditer(publishable(gap)):
        text = f"\n{textwrap.dedent(found['block'])}\n" if found["block"] else found["line"] or ""
        lines += [printable(line.strip()) for line in text.split("\n")]
    return lines


def title_in(lines: list[str]) -> str | None:
    return next((found[2] for line in lines if (found := _HEADING.fullmatch(line))), None)


def prose(lines: list[str]) -> str:
    """As in Markdown, `#` starts a heading and backticks enclose code. All else is plain text."""
    blocks: list[tuple[str, str]] = []
    is_open = False
    for line in lines:
        if heading := _HEADING.fullmatch(line):
            blocks.append((f"h{len(heading[1])}", heading[2]))
        elif line:
            blocks.append(("p", f"{blocks.pop()[1]} {line}" if is_open else line))
        is_open = bool(line) and not heading
    return "".join(f"<{tag}>{_with_code(text)}</{tag}>\n" for tag, text in blocks)


def _with_code(text: str) -> str:
    return _CODE.sub(r"<code>\1</code>", escape(text))

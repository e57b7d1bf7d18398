"""What the terminal can do, and how large it is now."""

import os
from contextlib import suppress
from typing import TextIO

from dmql.display.terminal import Screen

_USUAL_SIZE = os.terminal_size((80, 24))


def is_capable(stream: TextIO | None) -> bool:
    """Whether it is a terminal that can move its cursor."""
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    return bool(stream and stream.isatty()) and not is_dumb


def has_colour(stream: TextIO | None) -> bool:
    return is_capable(stream) and not os.environ.get("NO_COLOR")


def screen_of(stream: TextIO, advice: str = "") -> Screen:
    size = _USUAL_SIZE
    with suppress(OSError):
        size = os.get_terminal_size(stream.fileno())
    width, height = size.columns or _USUAL_SIZE.columns, size.lines or _USUAL_SIZE.lines
    return Screen(width, height, has_colour(stream), advice)

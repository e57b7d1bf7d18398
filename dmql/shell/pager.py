"""Shows text that is longer than the screen through the user's pager."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress

# Keep colours, scroll long lines sideways, and leave the last page on the screen.
_LESS = "-RSX"


def pager_command() -> list[str] | None:
    """That of DMQL_PAGER or PAGER, or else less. None if it is empty or not installed."""
    text = os.environ.get("DMQL_PAGER", os.environ.get("PAGER", "less"))
    try:
        words = shlex.split(text, posix=os.name == "posix")
    except ValueError:
        return None
    return words if words and shutil.which(words[0]) else None


def page(lines: Iterable[str], command: list[str]) -> None:
    environment = {**os.environ, "LESS": f"{_LESS} {os.environ.get('LESS', '')}".strip()}
    # Ctrl-C is the pager's while it has the terminal. A handler, unlike SIG_IGN, is not inherited.
    earlier = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with (
            suppress(BrokenPipeError),  # The reader has seen enough.
            subprocess.Popen(
                command, stdin=subprocess.PIPE, env=environment, encoding="utf-8"
            ) as pager,
        ):
            assert pager.stdin
            pager.stdin.writelines(f"{line}\n" for line in lines)
    finally:
        signal.signal(signal.SIGINT, earlier)

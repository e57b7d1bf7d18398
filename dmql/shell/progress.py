"""A progress bar on standard error, while long work runs at a terminal."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, RLock, Thread

from dmql import Connection, Result
from dmql.display.terminal import CYAN, DIM, Screen
from dmql.shell.screen import is_capable, screen_of

_QUIET_SECONDS = 0.5
_FRAME_SECONDS = 0.1
_SECONDS_TO_JUDGE = 1.0
_LONGEST_BAR = 24
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_ERASE = "\r\x1b[K"


class _Line:
    """The terminal's last line, which messages share with the bar."""

    def __init__(self) -> None:
        self.lock = RLock()
        self._is_drawn = False

    def draw(self, text: str) -> None:
        with self.lock, suppress(OSError):
            if text or self._is_drawn:
                self._is_drawn = bool(text)
                print(_ERASE + text, end="", file=sys.stderr, flush=True)


_line = _Line()


class Estimate:
    """The time left in a step, from its pace so far. A statement may take several steps."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None
        self._last_share = 0.0

    def seconds_left(self, now: float, share: float | None) -> float | None:
        if share is None or self._first is None or share < self._last_share:
            self._first = None if share is None else (now, share)
        self._last_share = share or 0
        if share is None or self._first is None:
            return None
        seconds, gained = now - self._first[0], share - self._first[1]
        return (1 - share) * seconds / gained if gained and seconds >= _SECONDS_TO_JUDGE else None


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def frame(elapsed: float, share: float | None, left: float | None, screen: Screen) -> str:
    """One line. It never fills the last column, after which some terminals wrap."""
    text = f"{_SPINNER[int(elapsed / _FRAME_SECONDS) % len(_SPINNER)]} {duration(elapsed)}"
    if share is None:
        return screen.painted(f"{text}  Ctrl-C stops it"[: screen.width - 1], DIM)
    after = f"{int(share * 100):3}%"
    after += "" if left is None else f"  about {duration(max(left, 1))} left in this step"
    width = min(_LONGEST_BAR, screen.width - len(text) - len(after) - 4)
    if width < 4:
        return f"{text} {after}"[: screen.width - 1]
    done = int(share * width)
    bar = screen.painted("━" * done, CYAN) + screen.painted("─" * (width - done), DIM)
    return f"{text}  {bar} {after}"


def enable(con: Connection) -> None:
    """DuckDB keeps count only if its own bar is on, so that is on and never printed."""
    if is_capable(sys.stderr):
        con.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")


@contextmanager
def shown(share: Callable[[], float | None]) -> Iterator[None]:
    """Draws the bar while the enclosed work runs, and erases it afterwards."""
    if not is_capable(sys.stderr):
        yield
        return
    finished = Event()
    painter = Thread(target=_paint, args=(share, finished), name="dmql-progress", daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()


def results(con: Connection, text: str) -> Iterator[Result]:
    """As `con.results`, with the bar while each is worked out."""
    pending = con.results(text)
    while True:
        with shown(con.progress):
            result = next(pending, None)
        if result is None:
            return
        yield result


@contextmanager
def set_aside() -> Iterator[None]:
    """Clears the line for a message. The next frame is drawn below that."""
    with _line.lock:
        _line.draw("")
        yield


def _paint(share_now: Callable[[], float | None], finished: Event) -> None:
    start, estimate = time.monotonic(), Estimate()
    while not finished.wait(_FRAME_SECONDS):
        elapsed, share = time.monotonic() - start, share_now()
        left = estimate.seconds_left(elapsed, share)
        if elapsed >= _QUIET_SECONDS and _is_in_foreground():
            _line.draw(frame(elapsed, share, left, screen_of(sys.stderr)))
    _line.draw("")


def _is_in_foreground() -> bool:
    """A job in the background would draw over what its user is typing."""
    try:
        return sys.platform == "win32" or os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:
        return True

"""Gets ready, while the user types, what completion and the next statement will need."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from dmql import Connection, Error
from dmql.catalog.names import Names


class Background:
    """Works only between `resume` and `pause`, since a connection runs one thing at a time."""

    def __init__(self, con: Connection, names: Names) -> None:
        self._con, self._names = con, names
        self._has_names, self._is_paused = Event(), Event()
        self._has_names.set()
        self.has_keywords = False
        self.on_keywords: Callable[[], None] = lambda: None
        self._thread: Thread | None = None
        self._steps = [self._load_keywords, self._load_completion, self._load_tasks]

    def names(self) -> Names:
        self._has_names.wait()
        return self._names

    def resume(self) -> None:
        if self._thread is None:
            self._has_names.clear()
            self._is_paused.clear()
            self._thread = Thread(target=self._work, name="dmql-background", daemon=True)
            self._thread.start()

    def pause(self) -> None:
        """Waits for the step that is under way. Two threads that import at once can clash."""
        self._is_paused.set()
        if self._thread:
            try:
                self._thread.join()
            except KeyboardInterrupt:
                self._con.interrupt()  # It may be waiting for a warehouse.
                raise
            self._thread = None

    def _work(self) -> None:
        try:
            with suppress(Error):  # As in an aborted transaction. The earlier names will do.
                self._names = self._con.names()
        finally:
            self._has_names.set()
        while self._steps and not self._is_paused.is_set():
            self._steps.pop(0)()

    def _load_keywords(self) -> None:
        from dmql.shell.highlighting import styled

        list(styled(""))
        self.has_keywords = True
        self.on_keywords()

    def _load_completion(self) -> None:
        from dmql.shell.completion import complete

        for text in ("", "SELECT a", "SELECT a b", "SHOW "):
            complete(text, len(text), self._names)

    def _load_tasks(self) -> None:
        from dmql.shell.completion import complete

        for text in ("MINE ", "MINE ITEMSETS DISPLAY AS ", "HELP "):
            complete(text, len(text), self._names)

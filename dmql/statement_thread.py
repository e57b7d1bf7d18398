"""The thread on which a connection works, so that the caller's is free to notice Ctrl-C."""

import weakref
from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

from dmql.errors import Error

Returned = TypeVar("Returned")

_POLL_SECONDS = 0.05


class _Job:
    """Not a Future, whose lock stays held if a KeyboardInterrupt lands inside its Python code."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.work = work
        self.returned: Any = None
        self.failure: BaseException | None = None
        self.is_done = False
        self.bell = Lock()
        self.bell.acquire()

    def run(self) -> None:
        try:
            self.returned = self.work()
        except BaseException as failure:
            self.failure = failure
        self.is_done = True
        self.bell.release()


class StatementThread:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = Thread(None, _serve, "dmql-statement", (self._jobs,), daemon=True)
        self._thread.start()
        self._end = weakref.finalize(self, self._jobs.put, None)

    @property
    def is_closed(self) -> bool:
        return not self._end.alive

    def run(
        self, work: Callable[[], Returned], stop: Callable[[], None], poll: Callable[[], None]
    ) -> Returned:
        """Calls `poll` now and then while it waits, and `stop` if the wait is cut short."""
        try:
            job = self._wait_for(work, poll)
        except BaseException:
            stop()
            self._wait_for(lambda: None, stop)  # It follows the work, if that began.
            raise
        if isinstance(job.failure, Error):
            raise job.failure.with_traceback(None)
        if job.failure:
            raise job.failure
        return job.returned

    def close(self) -> None:
        self._end()
        self._thread.join()

    def _wait_for(self, work: Callable[[], Any], poll: Callable[[], None]) -> _Job:
        job = _Job(work)
        self._jobs.put(job)
        while not job.bell.acquire(timeout=_POLL_SECONDS):
            if not (self._thread.is_alive() or job.is_done):
                raise Error("The connection is closed.")
            poll()
        return job


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        job.run()
        del job  # It refers to the connection, which must be free to be collected.

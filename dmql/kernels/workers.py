"""The threads that run kernels, the flag that stops them, and the count of their work."""

import ctypes
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import pairwise
from threading import Event, Thread, get_ident
from traceback import walk_stack
from typing import Any, TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class StoppedError(Exception):
    """The work was asked to stop."""


class Meter:
    """Lets another thread see how far the outermost running loop over `Units` has come."""

    def __init__(self) -> None:
        # Weak, so that a loop that is left early no longer counts.
        self._loop: Callable[[], Units[Any] | None] = lambda: None

    def share(self) -> float | None:
        loop = self._loop()
        return done / loop.total if loop and (done := loop.done) < loop.total else None

    def offer(self, loop: "Units[Any]") -> None:
        if self.share() is None:
            self._loop = weakref.ref(loop)


class Units(Iterator[Task]):
    """Hands tasks to any number of threads, and counts them for the progress bar."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.total = len(tasks)
        self._unclaimed = iter(tasks)
        self._done_by: dict[int, int] = {}
        # So few would say nothing, and hide the loops within them.
        if (meter := _meter.get()) and self.total > thread_count():
            meter.offer(self)

    def __next__(self) -> Task:
        thread = get_ident()  # By asking again, it says that its last task is done.
        self._done_by[thread] = self._done_by.get(thread, -1) + 1
        return next(self._unclaimed)

    @property
    def done(self) -> int:
        return sum(self._done_by.copy().values())


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)
_pool: ContextVar[tuple[ThreadPoolExecutor | None, int]] = ContextVar("pool", default=(None, 1))
_stop_flags: ContextVar[tuple[Event, ...]] = ContextVar("stop_flags", default=())


@contextmanager
def working(threads: int, stop: Event, meter: Meter | None = None) -> Iterator[None]:
    """Lets the enclosed code use so many threads, until `stop` is set."""
    with ThreadPoolExecutor(threads, thread_name_prefix="dmql-kernel") as pool:
        pool_token, flags_token = _pool.set((pool, threads)), _stop_flags.set((stop,))
        meter_token = _meter.set(meter)
        try:
            yield
        finally:
            _pool.reset(pool_token)
            _stop_flags.reset(flags_token)
            _meter.reset(meter_token)


def thread_count() -> int:
    return _pool.get()[1]


def check_stop() -> None:
    for flag in _stop_flags.get():
        if flag.is_set():
            raise StoppedError


def parallel_map(function: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
    """Applies a function to each task on all threads. The first failure stops the others."""
    pool, threads = _pool.get()
    outcomes: dict[int, Outcome] = {}
    unclaimed = Units(range(len(tasks)))

    def work() -> None:
        for index in unclaimed:
            check_stop()
            outcomes[index] = function(tasks[index])

    if pool is None or min(threads, len(tasks)) < 2:
        work()
    else:
        _run_on(pool, min(threads, len(tasks)), work)
    return [outcomes[index] for index in range(len(tasks))]


def _run_on(pool: ThreadPoolExecutor, threads: int, work: Callable[[], None]) -> None:
    failed = Event()
    failures: list[BaseException] = []

    def guarded() -> None:
        _pool.set((None, 1))  # A nested map would wait for the threads that it occupies.
        _stop_flags.set((*_stop_flags.get(), failed))
        try:
            work()
        except BaseException as failure:
            failures.append(failure)
            failed.set()

    others = [pool.submit(copy_context().run, guarded) for _ in range(threads - 1)]
    copy_context().run(guarded)
    wait(others)
    if failures:
        raise failures[0]


def abandonable(work: Callable[[], Outcome]) -> Outcome:
    """Runs a library's call, which knows no stop flag, on a thread that need not be waited for."""
    outcome: Future[Outcome] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as failure:
            outcome.set_exception(failure)

    thread = Thread(target=run, name="dmql-library", daemon=True)
    thread.start()
    try:
        while wait([outcome], timeout=0.05).not_done:
            check_stop()
    finally:
        while thread.ident and not outcome.done() and not _ended(thread.ident):
            time.sleep(0.01)
    return outcome.result()


def _ended(thread: int) -> bool:
    """Has it end as soon as it is back in Python code.

    Not within an import, where it could take the import lock with it and hang the process.
    """
    frame = sys._current_frames().get(thread)
    if frame and any("importlib" in own.f_code.co_filename for own, _ in walk_stack(frame)):
        return False
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(SystemExit))
    return True


def slices(length: int, size: int) -> list[slice]:
    """Cuts a range into even pieces of at most `size`."""
    return even_slices(length, -(-length // size))


def even_slices(length: int, pieces: int) -> list[slice]:
    bounds = [length * piece // max(pieces, 1) for piece in range(pieces + 1)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def shares(length: int) -> list[slice]:
    """One piece a thread, for work in which each piece needs large tables of its own."""
    return even_slices(length, max(1, min(thread_count(), 4, length // 50_000)))

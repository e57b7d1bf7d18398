"""The threads that run kernels, and the flag that stops them."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import pairwise
from threading import Event, Thread
from typing import TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class StoppedError(Exception):
    """The work was asked to stop."""


_pool: ContextVar[tuple[ThreadPoolExecutor | None, int]] = ContextVar("pool", default=(None, 1))
_stop_flags: ContextVar[tuple[Event, ...]] = ContextVar("stop_flags", default=())


@contextmanager
def working(threads: int, stop: Event) -> Iterator[None]:
    """Lets the enclosed code use so many threads, until `stop` is set."""
    with ThreadPoolExecutor(threads, thread_name_prefix="dmql-kernel") as pool:
        pool_token, flags_token = _pool.set((pool, threads)), _stop_flags.set((stop,))
        try:
            yield
        finally:
            _pool.reset(pool_token)
            _stop_flags.reset(flags_token)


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
    unclaimed = iter(range(len(tasks)))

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
        if thread.ident and not outcome.done():  # It ends as soon as it is back in Python code.
            signal = ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(*signal)
    return outcome.result()


def slices(length: int, size: int) -> list[slice]:
    """Cuts a range into even pieces of at most `size`."""
    return even_slices(length, -(-length // size))


def even_slices(length: int, pieces: int) -> list[slice]:
    bounds = [length * piece // max(pieces, 1) for piece in range(pieces + 1)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def shares(length: int) -> list[slice]:
    """One piece a thread, for work in which each piece needs large tables of its own."""
    return even_slices(length, max(1, min(thread_count(), 4, length // 50_000)))

"""Keeps linear algebra on the calling thread.

Its own threads spin while they wait. Beside dmql's, or on small matrices, they cost many times what
they save, and their number changes how sums are rounded.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_lock, _limits, _users = Lock(), ExitStack(), 0


@cache
def _libraries(has_scipy: bool) -> Any:
    """SciPy loads a library of its own, so they are looked for again once it has."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last connection to leave restores it."""
    global _users
    with _lock:
        _limits.enter_context(
            _libraries("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
        )
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()

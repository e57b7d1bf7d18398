"""How kernels are compiled and cached."""

import functools
import hashlib
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.runtime import rtsys
from numpy.typing import NDArray
from platformdirs import user_cache_path

from dmql.kernels.workers import check_stop

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
"""One element of a structured array."""
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

signed = cast("Callable[[Any], int]", np.int64)
"""In a kernel, `int` would leave an unsigned number as it is."""

# Without Numba's runtime there are no reference counts, which threads would fight over.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from dmql\.kernels([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def inner(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Marks a function that only kernels call."""
    compiled = numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast("Callable[Arguments, Returned]", compiled)


def kernel(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Marks a function that Python calls. It compiles on first use and is then kept on disk."""
    dispatcher = numba.njit(function, **_OPTIONS)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not dispatcher.overloads:
            _prepare(dispatcher, arguments)
        return dispatcher(*arguments)

    return cast("Callable[Arguments, Returned]", call)


def _prepare(dispatcher: Any, arguments: tuple[Any, ...]) -> None:
    """Compiles on another thread: the compiler cannot be interrupted, but the wait for it can."""
    compiler = ThreadPoolExecutor(1, thread_name_prefix="dmql-compiler")
    compiled = compiler.submit(_load_or_compile, dispatcher, tuple(map(numba.typeof, arguments)))
    compiler.shutdown(wait=False)
    while wait([compiled], timeout=0.05).not_done:
        check_stop()
    compiled.result()


def _load_or_compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    with numba.core.compiler_lock.global_compiler_lock:
        configured = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = _cache_folder(Path(dispatcher.py_func.__code__.co_filename))
        try:
            with suppress(RuntimeError):  # No folder is writable, so compile in every process.
                dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = configured
        if signature not in dispatcher.overloads:
            _load(dispatcher, signature)
        with event.install_listener("numba:compile", _CompileNotice()):
            dispatcher.compile(signature)


def _load(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """`compile` would load the kernel too, after a quarter of a second of importing the compiler.

    It still does where there is no cache, or where Numba has renamed these private parts.
    """
    with suppress(AttributeError, OSError):
        rtsys.initialize(dispatcher.targetctx)
        if cached := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
            dispatcher.add_overload(cached)


@functools.cache
def _cache_folder(source: Path) -> str:
    """Named after all that a kernel can call, since Numba notices changes to its own file alone."""
    sources = b"".join(path.read_bytes() for path in sorted(_reached_from(source)))
    root = numba.config.CACHE_DIR or user_cache_path("dmql")
    return str(Path(root, "kernels", f"{source.stem}-{hashlib.sha256(sources).hexdigest()[:16]}"))


@functools.cache
def _reached_from(source: Path) -> frozenset[Path]:
    """The file, and those of this package that it imports, directly or not."""
    reached = {source}
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        place = Path(__file__).parent.joinpath(*module.split("."))
        for path in (place, *(place / name for name in re.findall(r"\w+", names))):
            if path.with_suffix(".py").is_file() and path != Path(__file__).parent:
                reached |= _reached_from(path.with_suffix(".py"))
    return frozenset(reached)


@functools.cache
def _announce_once() -> None:
    logging.getLogger("dmql").warning("Compiling mining code for this machine; this happens once.")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _announce_once()

    def on_end(self, _: object) -> None:
        pass

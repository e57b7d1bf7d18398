"""Chunks in one temporary file. It has no name, so even a killed process leaves nothing."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from threading import Lock

import pyarrow as pa

from dmql.engines.chunks import Answer, Batches, Dealt, packed, unpacked
from dmql.engines.duckdb_engine import Engine
from dmql.errors import Error
from dmql.kernels import memory
from dmql.kernels.workers import check_stop, parallel_map


class DiskChunks:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock, self._end = engine, Lock(), 0
        self._places: dict[int, list[tuple[int, int]]] = {}
        """By chunk, the start and size of each batch."""
        folder = Path(engine.settings.temp_directory or tempfile.gettempdir())
        folder = folder.expanduser().absolute()
        # DuckDB makes its folder when it needs it, and removes it only if it made it.
        self._folder = folder if folder.is_dir() else folder.parent
        with self._using_disk():
            file = tempfile.TemporaryFile(prefix="dmql-", dir=self._folder)  # noqa: SIM115
        self._file = file
        engine.close_later(self.close)

    def add(self, dealt: Dealt) -> None:
        for number, batch in dealt:
            check_stop()
            written = packed(batch)
            with self._using_disk():
                self._file.seek(self._end)
                self._file.write(written)
                self._file.flush()
                self._places.setdefault(number, []).append((self._end, written.size))
                self._end += written.size

    def map(self, function: Callable[[int, Batches], Answer]) -> Iterator[Answer]:
        return (function(number, self._read(number)) for number in sorted(self._places))

    def deal(self, function: Callable[[int, Batches], Dealt]) -> "DiskChunks":
        dealt = DiskChunks(self._engine)
        parallel_map(lambda own: dealt.add(function(own, self._read(own))), sorted(self._places))
        return dealt

    def between(self, first: int, stop: int) -> "DiskChunks":
        view = copy(self)
        view._places = {n: self._places[n] for n in range(first, stop) if n in self._places}
        return view

    def close(self) -> None:
        self._places = {}
        self._file.raw.close()  # Without flushing what a full disk has refused.
        memory.release_after(self._end // 8)
        self._end = 0

    def _read(self, number: int) -> Batches:
        for start, size in self._places[number]:
            check_stop()
            buffer = pa.allocate_buffer(size)
            with self._using_disk():
                self._file.seek(start)
                self._file.readinto(buffer)
            yield unpacked(buffer)

    @contextmanager
    def _using_disk(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise Error(
                f"The rows exceed the memory limit, and cannot be kept in {self._folder}: "
                f"{error.strerror}.",
                hint="SET temp_directory to a folder with room, or raise memory_limit.",
            ) from None

"""Writes a file so that it is either whole or as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from dmql.errors import Error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty draft, which takes the file's place on leaving unless it has been deleted."""
    file = Path(path).resolve()
    if file.is_dir():
        raise Error(f"Cannot write {path}: it is a folder.")
    if file.exists() and not os.access(file, os.W_OK):
        raise Error(f"Cannot write {path}: the file is read-only.")
    draft = file.with_name(f".dmql-{token_hex(6)}.tmp")
    try:
        draft.touch(exist_ok=False)
        if file.exists():
            shutil.copymode(file, draft)
        yield draft
        if draft.exists():
            with draft.open("ab") as written:
                os.fsync(written.fileno())
            draft.replace(file)
    except OSError as error:
        if error.filename not in (None, str(draft)) or isinstance(error, BrokenPipeError):
            raise
        raise Error(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)

"""Gives a file of text as plain UTF-8, which is all that the rest reads."""

import gzip
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from dmql.engines.files.file import File, advice
from dmql.engines.files.names import is_gzipped
from dmql.errors import Error

_BLOCK = 1 << 17
# Offered every code page, a detector takes the few accents of a table for Polish or Korean.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_OTHER_ENCODING = "encoding = 'cp1250', or the one that it is in"


def plain_text(file: File) -> Path:
    """The file itself, or else a copy of it that is unpacked and in UTF-8."""
    path = _unpacked(file) if is_gzipped(file.name) else file.path
    encoding = file.choices.encoding or _encoding_of(file, path)
    if encoding in _UTF8:
        return path
    if encoding == "cp1252" and not file.choices.encoding:
        file.note("it is not UTF-8, and was read as Windows-1252", _OTHER_ENCODING)
    copy = file.scratch_path()
    with path.open(encoding=encoding, newline="") as old, copy.open("wb") as new:
        try:
            for block in file.interruptibly(iter(partial(old.read, _BLOCK), "")):
                new.write(block.encode())
        except UnicodeError:
            raise wrong_encoding(file, encoding) from None
    return copy


def wrong_encoding(file: File, encoding: str) -> Error:
    hint = f"Save it as UTF-8, or {advice(_OTHER_ENCODING)}"
    return Error(f"{file.name} is not {encoding.upper()} text throughout.", hint=hint)


def open_text(path: Path) -> io.TextIOWrapper:
    return path.open(encoding="utf-8-sig", newline="")


def _unpacked(file: File) -> Path:
    copy = file.scratch_path()
    with gzip.open(file.path) as packed, copy.open("wb") as plain:
        plain.writelines(_blocks(file, cast(BinaryIO, packed)))
    return copy


def _encoding_of(file: File, path: Path) -> str:
    """The detector sees the first stretch that is more than ASCII, however late that comes."""
    with path.open("rb") as stream:
        blocks = enumerate(_blocks(file, stream))
        stream.seek(_BLOCK * next((number for number, own in blocks if not own.isascii()), 0))
        sample = stream.read(2 * _BLOCK)
    if sample.isascii() and b"\0" not in sample:  # UTF-16 has zeros.
        return "ascii"
    import chardet

    found = chardet.detect(
        sample, include_encodings=_ENCODINGS, compat_names=False, prefer_superset=False
    )
    return found["encoding"] or "utf-8"


def _blocks(file: File, stream: BinaryIO) -> Iterator[bytes]:
    return file.interruptibly(iter(partial(stream.read, _BLOCK), b""))

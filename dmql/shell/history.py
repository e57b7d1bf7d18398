"""What was typed, kept between sessions in a private file that never holds a password."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path
from prompt_toolkit.history import History

from dmql.atomic import replacing
from dmql.errors import Error
from dmql.passwords import may_hold_secret, without_passwords
from dmql.shell.output import tell

MOST_ENTRIES = 2_000
LONGEST_ENTRY = 20_000

_PRIVATE = 0o600


def history_path() -> Path | None:
    """DMQL_HISTORY names another file, or if it is empty, none."""
    chosen = os.environ.get("DMQL_HISTORY")
    if chosen is None:
        return user_data_path("dmql") / "history"
    return Path(chosen).expanduser() if chosen else None


class PrivateHistory(History):
    """One entry a line, as JSON. Each is appended by itself, so that shells can share the file."""

    def __init__(self, path: Path | None, offered: Sequence[str] = ()) -> None:
        """The `offered` statements are recalled first, and are not saved unless they are run."""
        super().__init__()
        self._path = path if path is None or path.is_file() or not path.exists() else None
        self._offered = offered
        self._last: str | None = None

    def load_history_strings(self) -> Iterable[str]:
        entries = []
        with suppress(OSError):
            lines = self._path.read_bytes().splitlines() if self._path else []
            if len(lines) > 2 * MOST_ENTRIES:
                self._rewrite(lines[-MOST_ENTRIES:])
            for line in lines[-MOST_ENTRIES:]:
                with suppress(ValueError):  # A full disk may have cut one short.
                    entries.append(str(json.loads(line)))
        return [*self._offered, *reversed(entries)]

    def append_string(self, string: str) -> None:
        super().append_string(without_passwords(string.strip()))

    def store_string(self, string: str) -> None:
        is_fit = len(string) <= LONGEST_ENTRY and not may_hold_secret(string)
        if self._path is None or not is_fit or string in ("", self._last):
            return
        self._last = string
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, _PRIVATE)
            with os.fdopen(descriptor, "ab") as file:
                self._path.chmod(_PRIVATE)
                line = json.dumps(string, ensure_ascii=False)
                file.write(f"{line}\n".encode(errors="replace"))
        except OSError as error:
            tell(f"Note: History is not saved. {self._path}: {error.strerror}.")
            self._path = None

    def _rewrite(self, lines: list[bytes]) -> None:
        with suppress(Error), replacing(str(self._path)) as draft:
            draft.chmod(_PRIVATE)
            draft.write_bytes(b"\n".join([*lines, b""]))

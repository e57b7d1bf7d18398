"""The files and folders that a path could go on to."""

import os
from pathlib import Path


def paths(typed: str) -> list[tuple[str, str]]:
    """Each as the rest of a string, with what it is. A file closes the string."""
    folder, separator, prefix = typed.replace("''", "'").rpartition("/")
    try:
        with os.scandir(Path(folder + separator).expanduser()) as listing:
            entries = [
                (not entry.is_dir(), entry.name)
                for entry in listing
                if entry.name.lower().startswith(prefix.lower())
                and entry.name.isprintable()
                and (prefix or not entry.name.startswith("."))
            ]
    except (OSError, RuntimeError, ValueError):  # No such folder, no such user, or no path at all.
        return []
    return [
        (
            f"{folder}{separator}{name}".replace("'", "''") + ("'" if is_file else "/"),
            "file" if is_file else "folder",
        )
        for is_file, name in sorted(entries, key=lambda entry: (not entry[0], entry[1].lower()))
    ]

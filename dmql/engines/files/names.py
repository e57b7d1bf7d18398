"""What a file's name says. The command line loads this at start-up, so it imports little."""

from pathlib import Path

from dmql.errors import Error, nearest

FORMATS = {
    "csv": (".csv", ".tsv", ".psv", ".tab", ".txt", ".dat", ".data"),
    "xlsx": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet",),
    "json": (".json", ".jsonl", ".ndjson"),
    "arff": (".arff",),
}
"""The extensions of each."""


def is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def extension_of(path: str) -> str:
    return _unpacked(path).suffix.lower()


def table_name(path: str) -> str:
    return _unpacked(path).stem


def format_of(path: str) -> str | None:
    return next((name for name, own in FORMATS.items() if extension_of(path) in own), None)


def is_data_file(path: str) -> bool:
    return format_of(path) is not None


def missing_file(path: str) -> Error:
    """The error for a file that is not there, offering the nearest name in its folder."""
    file = Path(path)
    if file.is_dir():
        return Error(f"{path} is a folder, not a file.")
    match = nearest(file.name, (neighbor.name for neighbor in file.parent.glob("*")))
    hint = f"Did you mean {file.with_name(match)}?" if match else None
    return Error(f"There is no file named {path}.", hint=hint)


def _unpacked(path: str) -> Path:
    return Path(path[:-3] if is_gzipped(path) else path)

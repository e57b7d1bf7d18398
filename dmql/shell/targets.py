"""Sorts the command line's targets into databases, data files and scripts, and opens them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dmql import Connection, Error, connect
from dmql.connection import WAREHOUSE, is_warehouse
from dmql.engines.files.names import is_data_file, missing_file, table_name
from dmql.shell import progress
from dmql.shell.output import tell
from dmql.sql import literal, quote_name

_SCRIPT_SUFFIXES = (".dmql", ".sql")
_DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")
_KINDS = (
    "A target is a DuckDB database, a warehouse's URI, a data file "
    "(.csv, .tsv, .txt, .xlsx, .parquet, .json, .arff) "
    "or a script (.dmql, .sql). Statements go after -c."
)


@dataclass(frozen=True, slots=True)
class Script:
    text: str
    path: str | None = None


@dataclass(slots=True)
class Targets:
    databases: list[str] = field(default_factory=list)
    tables: dict[str, str] = field(default_factory=dict)  # name -> data file
    scripts: list[Script] = field(default_factory=list)
    warehouse: str | None = None


def sort_targets(paths: list[str], *, read_only: bool) -> Targets:
    """Checks every target first, so that a slip in the last one leaves nothing half done."""
    targets = Targets()
    for path in paths:
        file = Path(path)
        suffix = file.suffix.lower()
        if is_warehouse(path):
            if targets.warehouse:
                hint = "Name the others with DEFINE WAREHOUSE."
                raise Error("Only one target can be a warehouse.", hint=hint)
            targets.warehouse = path
        elif path == ":memory:":
            targets.databases.append(path)
        elif not file.is_file():
            if file.exists() or suffix not in _DATABASE_SUFFIXES or read_only:
                missing = missing_file(path)
                raise Error(missing.message, hint=missing.hint or _KINDS)
            targets.databases.append(path)
        elif suffix in _SCRIPT_SUFFIXES:
            targets.scripts.append(Script(script_text(file.read_bytes(), path), path))
        elif is_data_file(path) and not _is_database(file):
            name = table_name(path)
            for other, other_path in targets.tables.items():
                if other.lower() == name.lower():
                    message = f"{other_path} and {path} would both be the table {name}."
                    raise Error(message, hint="Rename one of the files.")
            targets.tables[name] = path
        elif _is_database(file):
            targets.databases.append(path)
        else:
            raise Error(f"{path} is not a kind of file that dmql opens.", hint=_KINDS)
    return targets


def script_text(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise Error(f"{name} is not UTF-8 text.", hint="Scripts must be in UTF-8.") from None


@contextmanager
def opened(targets: Targets, *, read_only: bool) -> Iterator[Connection]:
    """A connection to the first database, with the others attached and the data files loaded."""
    new = [
        path
        for path in targets.databases
        if path.lower().endswith(_DATABASE_SUFFIXES) and not Path(path).exists()
    ]
    main, *others = targets.databases or [":memory:"]
    is_alone = targets.warehouse and main == ":memory:"
    main = targets.warehouse if targets.warehouse and is_alone else main
    with connect(main, read_only=read_only and main != ":memory:") as con:
        if targets.warehouse and not is_alone:
            con.register(WAREHOUSE, targets.warehouse)
            con.execute(f"USE {WAREHOUSE}")
        for path in others:
            mode = " (READ_ONLY)" if read_only else ""
            con.execute(f"ATTACH {literal(path)} AS {quote_name(Path(path).stem)}{mode}")
        for path in new:
            tell(f"Note: Created the database {path}.")
        progress.enable(con)
        with progress.shown(con.progress):
            _load_files(con, targets.tables)
        yield con


def _load_files(con: Connection, tables: dict[str, str]) -> None:
    if not tables:
        return
    stored = {name.lower() for name in con.execute("SHOW TABLES").column("name").to_pylist()}
    for name, path in tables.items():
        con.register(name, path)
        for notice in con.notices:
            tell(f"Note: {notice}")
        if name.lower() in stored:
            tell(f"Note: In this run, {name} means {path}, not the database's own table.")


def _is_database(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(12)[8:] == b"DUCK"

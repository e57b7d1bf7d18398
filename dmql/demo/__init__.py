"""A small retail warehouse with patterns planted in it, and a tour of DMQL that finds them."""

import re
from importlib.resources import files

from dmql.connection import Connection
from dmql.errors import Error
from dmql.sql import quote_name

_SCRIPTS = ("warehouse.sql", "web.sql", "town.sql", "readings.sql", "last.sql")


def load(con: Connection) -> None:
    """Create the demo's tables, or none of them if one of their names is taken."""
    present = {name.lower() for name in con.execute("SHOW TABLES").column("name").to_pylist()}
    script = "\n".join(map(_read, _SCRIPTS))
    if taken := sorted(present.intersection(re.findall(r"CREATE TABLE (\w+)", script))):
        raise Error(
            f"The demo was not loaded, because these tables already exist: {', '.join(taken)}.",
            hint="Load it into an empty database, as `dmql --demo` by itself does.",
        )
    # Under USE DATA WAREHOUSE, a bare name would create a table there.
    here = con.execute("SELECT current_database(), current_schema()").columns
    place = "".join(f"{quote_name(part[0].as_py())}." for part in here)
    con.execute(script.replace("CREATE TABLE ", f"CREATE TABLE {place}"))


def tour() -> list[str]:
    """The tour's statements, each under a line of comment."""
    return _read("tour.dmql").strip().split("\n\n")


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")

"""What the shell says first: the tables that there are, and statements that would run on them."""

from dmql.catalog.names import Names, Relation
from dmql.display.aligned import GAP, Shown
from dmql.display.escape import one_line
from dmql.display.fitting import clipped
from dmql.display.terminal import BOLD, CYAN, DIM, Screen
from dmql.engines.keywords import spelled
from dmql.wording import counted

_TABLES_LISTED = 8


def greeting(names: Names, suggestions: list[str], screen: Screen, *, has_keys: bool) -> list[str]:
    """`has_keys` says whether Tab and the arrow keys work."""
    lines = table_lines(names, screen, _TABLES_LISTED)
    if suggestions:
        lines += ["", "Try one of these" + (" (the Up key fetches it):" if has_keys else ":")]
        lines += [screen.painted(f"  {one_line(own)}", CYAN) for own in suggestions]
    keys = "Tab completes. " * has_keys
    advice = f"End statements with a semicolon. {keys}HELP and .help tell more."
    return [*lines, "", screen.painted(advice, DIM)]


def table_lines(names: Names, screen: Screen, most: int | None = None) -> list[str]:
    """A line for each table: its size, and as many of its columns as fit."""
    relations = [own for own in names.relations if own.is_bare]
    if not relations:
        return ["There are no tables yet. IMPORT 'file.csv' reads one, and dmql --demo has some."]
    listed = relations[:most]
    titles = [clipped(one_line(spelled(own.name)), screen.width // 3) for own in listed]
    columns = [Shown(titles), Shown(list(map(_size, listed)), right_aligned=True)]
    room = max(screen.width - sum(column.pad() + len(GAP) for column in columns), 1)
    lines = []
    for relation, title, size in zip(listed, *(own.cells for own in columns), strict=True):
        contents = clipped(one_line(", ".join(relation.columns)), room)
        lines.append(GAP.join([screen.painted(title, BOLD), screen.painted(size, DIM), contents]))
    if len(relations) > len(listed):
        lines.append(f"and {len(relations) - len(listed):,} more, which .tables lists")
    return lines


def _size(relation: Relation) -> str:
    if relation.rows is None:
        return relation.kind
    return counted(relation.rows, "row")

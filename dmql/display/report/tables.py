"""A result's rows as an HTML table."""

from html import escape

import pyarrow as pa
import pyarrow.compute as pc

from dmql.display.aligned import Shown, is_plan, reshaped, row_count, shown_columns, text_table
from dmql.display.cells import cells_of
from dmql.display.escape import one_line, printable
from dmql.display.trees import conditions_of
from dmql.passwords import publishable
from dmql.result import Result

_MOST_CELLS, _LONGEST_CELL, _LONG_CELL = 30_000, 10_000, 32


def note(text: str) -> str:
    return f'<p class="note">{escape(printable(publishable(text)))}</p>\n'


def rows_of(result: Result, most: int, *, is_sortable: bool) -> str:
    """The first rows, and a line that counts them. Text that is laid out already stays so."""
    table = result.table
    if result.display == "text":
        return _preformatted("\n".join(table[0].to_pylist()))
    if is_plan(table):
        return _preformatted("".join(text_table(table, None)))
    table = reshaped(table, result.display)
    shown = table.slice(0, min(most, max(_MOST_CELLS // table.num_columns, 5)))
    if paths := conditions_of(shown):  # In a list, their quotes would be doubled.
        joined = pa.array([" AND ".join(map(str, path or ())) for path in paths])
        shown = shown.set_column(shown.column_names.index("conditions"), "conditions", joined)
    count = row_count(table)
    if len(shown) < len(table):
        count = (
            f"The first {len(shown):,} of {count}" + ". Sorting orders only these." * is_sortable
        )
    columns = shown_columns(shown, one_line, is_polished=result.display != "table")
    return _table(shown, columns, is_sortable and len(shown) > 1) + note(count)


def _preformatted(text: str) -> str:
    return f"<pre>{escape(printable(text))}</pre>\n"


def _table(table: pa.Table, shown: list[Shown], is_sortable: bool) -> str:
    headings, columns = [], []
    ranks = _ranks(table) if is_sortable else []
    for place, column in enumerate(shown):
        name, *texts = column.cells
        kind = ' class="number"' if column.right_aligned else ""
        headings.append(
            f'<th{kind} data-ranks="{ranks[place]}"><button>{escape(name)}</button></th>'
            if is_sortable
            else f"<th{kind}>{escape(name)}</th>"
        )
        nulls = table.column(place).is_null().to_pylist()
        cells = zip(texts, nulls, strict=True)
        columns.append([_cell(text, column.right_aligned, is_null) for text, is_null in cells])
    body = "".join(f"<tr>{''.join(row)}</tr>\n" for row in zip(*columns, strict=True))
    return (
        f'<div class="rows"><table>\n<thead><tr>{"".join(headings)}</tr></thead>\n'
        f"<tbody>\n{body}</tbody>\n</table></div>\n"
    )


def _cell(text: str, is_number: bool, is_null: bool) -> str:
    kinds = {"number": is_number, "null": is_null, "long": len(text) > _LONG_CELL}
    classes = " ".join(kind for kind, applies in kinds.items() if applies)
    if len(text) > _LONGEST_CELL:
        text = f"{text[:_LONGEST_CELL]}… ({len(text):,} characters)"
    return f"""<td{f' class="{classes}"' if classes else ""}>{escape(text, quote=False)}</td>"""


def _ranks(table: pa.Table) -> list[str]:
    """For each column, its rows' places in SQL's order, with case ignored and NULL as 0."""
    with cells_of(table) as cells:
        values = (f"lower({c.sql})" if c.type.id == "varchar" else c.sql for c in cells.columns)
        sql = (
            f"if({own} IS NULL, NULL, create_sort_key({own}, 'ASC NULLS LAST'))" for own in values
        )
        keys = pa.Table.from_batches(cells.batches(sql))
    ranks = (pc.if_else(own.is_null(), 0, pc.rank(own, tiebreaker="dense")) for own in keys.columns)
    return [" ".join(map(str, own.to_pylist())) for own in ranks]

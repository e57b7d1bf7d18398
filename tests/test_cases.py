"""Runs the files in tests/cases, whose format case_files.py describes."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

import dmql
from tests.case_files import read_cases

FILES = sorted(Path(__file__).with_name("cases").rglob("*.test"))
CASES = [case for path in FILES for case in read_cases(path)]

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, con):
    run(case, con)


@pytest.mark.parametrize(
    "block",
    [
        "SELECT 1 AS a\n----\na\n2",
        "SELECT 1 AS a\n----\na",
        "SELECT 1 AS a\n----\nb\n1",
        "SELECT 1 AS a, 2 AS b\n----\na\n1",
        "SELECT 0.3333::DOUBLE AS a\n----\na\n1/3",
        "SELECT unnest([1, 2]) AS a\n----\na\n2\n1",
        "SELECT unnest([1, 2]) AS a\n---- unordered\na\n1\n1",
        "SELECT ['a, b'] AS a\n----\na\n[a, b]",
        "SELECT 1\n----\nnotice: Something was left out.",
        "SELECT 1\n----\nerror: Something failed.",
        "SELECT error('This')\n----\nerror: ...That",
    ],
)
def test_a_wrong_expectation_fails(block, con, tmp_path):
    file = tmp_path / "wrong.test"
    file.write_text(f"== wrong\n\n{block}")
    [case] = read_cases(file)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run(case, con)


def test_a_float_parameter_means_the_decimal_it_prints_as(con):
    con.execute("CREATE TABLE t AS SELECT if(range < 7, 'a', 'c') AS item FROM range(100)")
    result = con.execute("MINE ITEMSETS RELATED TO item FROM t WITH support THRESHOLD ?", [0.07])
    assert result["count"].to_pylist() == [93, 7]


def run(case, con):
    for step in case.steps:
        print(f"{step.place}\n{step.script}\n")  # a failure's report then ends with its step
        if step.error:
            check_error(step, con)
            continue
        result = con.execute(step.script)
        if step.columns:
            check_rows(step, result)
        if step.notices is not None:
            check_messages(con.notices, step.notices)


def check_error(step, con):
    with pytest.raises(dmql.Error) as raised:
        con.execute(step.script)
    error = raised.value
    parts = {"error": error.message, "hint": error.hint, "at": error.span and error.span.text}
    check_messages([parts[kind] or "" for kind in step.error], list(step.error.values()))


def check_messages(messages, patterns):
    expressions = [".*".join(map(re.escape, pattern.split("..."))) for pattern in patterns]
    assert len(messages) == len(patterns), messages
    for message, pattern, expression in zip(messages, patterns, expressions, strict=True):
        assert re.fullmatch(expression, message, re.DOTALL), f"{message!r} is not {pattern!r}"


def check_rows(step, result):
    names = result.column_names
    assert [name for name in names if step.all_columns or name in step.columns] == step.columns
    rows = [list(row.values()) for row in result.select(step.columns).to_pylist()]
    # A row that matches is replaced by its expected spelling, so that the diff shows only faults.
    unmatched, spelled = list(step.rows), []
    for row in rows:
        match = next((cells for cells in unmatched if all(map(matches, row, cells))), None)
        if match:
            unmatched.remove(match)
        spelled.append(match or [spell(value) for value in row])
    arrange = list if step.ordered else sorted
    assert arrange(spelled) == arrange(step.rows)


def matches(value, cell):
    if isinstance(value, float | Decimal) and re.fullmatch(r"-?\d[\d./e-]*", cell):
        return math.isclose(value, Fraction(cell), rel_tol=1e-9, abs_tol=1e-12)
    return spell(value) == cell


def spell(value):
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case list():
            elements = (f"'{e}'" if isinstance(e, str) and "," in e else spell(e) for e in value)
            return f"[{', '.join(elements)}]"
    return str(value)

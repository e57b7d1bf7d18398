"""Runs every row of docs/methods.md."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "methods.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| (.*?) \| `(.*)` \| \[.*\]\((.*)\) \|$", PAGE, re.MULTILINE)


def test_no_row_is_passed_over():
    assert len(ROWS) == PAGE.count("\n| ") - PAGE.count("\n## ")


@pytest.mark.parametrize(("method", "statement", "guide"), ROWS, ids=[row[0] for row in ROWS])
def test_row(shop, method, statement, guide):
    shop.execute("BEGIN")
    try:
        assert shop.execute(statement).num_rows
    finally:
        shop.execute("ROLLBACK")
    assert (DOCS / guide).is_file()

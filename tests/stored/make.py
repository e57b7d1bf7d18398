"""Stores a database for later releases to open: `python -m tests.stored.make NAME`.

It holds every kind of definition, and each kind and method that no earlier database here has.
Beside them are statements that use them, and the rows that those gave. Never make one anew.
"""

import gzip
import json
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import dmql
from dmql.help import kinds
from tests.hostile.outcomes import small_demo, source_of, stored_as
from tests.stored.test_stored import DATABASES, opened

DEFINITIONS = """
DEFINE HIERARCHY place ON stores AS [city, state, country];
DEFINE HIERARCHY goods ON products P, categories C AS [P.product, C.category, C.department]
  WHERE P.category_id = C.category_id;
CREATE TABLE kinds AS SELECT category AS child, department AS parent FROM categories;
DEFINE HIERARCHY taxonomy ON kinds AS child < parent;
CREATE TABLE people AS FROM customers;
DEFINE HIERARCHY ages FOR age ON people AS {18 .. 39} < young {40 .. 99} < older;
DEFINE HIERARCHY bands FOR income ON people AS
  {band(1), ..., band(3)} := cluster(default, income, 3) < all(income);
DEFINE HIERARCHY margins ON products AS
  level1: thin < level0: all IF price - cost < 1 level1: fat < level0: all IF price - cost >= 1;
DEFINE DIMENSION day FROM calendar AS (time_id, date, month, quarter, year);
DEFINE DIMENSION ware FROM products AS (product_id, product, categories(category_id, category));
DEFINE CUBE shop [day, ware] FROM sales:
  takings = sum(revenue), buyers = count(DISTINCT customer_id);
DEFINE WAREHOUSE archive AS 'sqlite:///archive.sqlite';
"""
USES = [
    "COMPUTE CUBE shop BY year, category",
    "COMPUTE CUBE stores BY state",
    "COMPUTE CUBE people BY age AT level1, income AT level1",
    "USE HIERARCHY margins FOR product COMPUTE CUBE products BY product AT level1",
    "USE HIERARCHY goods FOR item COMPUTE CUBE baskets BY item AT department",
    "USE HIERARCHY taxonomy FOR category COMPUTE CUBE categories BY category AT level1",
    *(f"SHOW {kind}" for kind in ("HIERARCHIES", "DIMENSIONS", "CUBES", "WAREHOUSES")),
]


def make(target, examples):
    """`examples` are statements, by their topic's title."""
    Path("archive.sqlite").touch()
    with small_demo(60) as con:
        con.execute(
            "DROP SCHEMA whole CASCADE; ATTACH 'made.duckdb' (BLOCK_SIZE 16384); "
            "COPY FROM DATABASE memory TO made; USE made; CREATE TABLE topics (title TEXT); "
            "CREATE TABLE uses (statement TEXT, rows TEXT)"
        )
        uses = []
        for number, (title, example) in enumerate(examples.items()):
            name, source = f"stored{number}", source_of(example)
            with suppress(dmql.Error):  # Some examples need more rows.
                con.execute(stored_as(name, example))
                con.execute("INSERT INTO topics VALUES (?)", [title])
                uses += [
                    f"APPLY {name} TO {source} LIMIT 20", f"EVALUATE {name} ON {source}",
                    f"EXPORT MODEL {name} AS SQL", f"DRILL THROUGH {name} ROW 1",
                    f"FROM {name} LIMIT 20", f"REFRESH MODEL {name}",
                ]  # fmt: skip
        con.execute(DEFINITIONS)
        for use in [*USES, *uses]:
            con.execute("BEGIN")
            try:
                rows = json.dumps(con.execute(use)[:20].to_pylist(), default=str)
            except dmql.Error:
                assert use not in USES
                rows = None
            con.execute("ROLLBACK")
            if rows:
                con.execute("INSERT INTO uses VALUES (?, ?)", [use, rows])
    target.write_bytes(gzip.compress(Path("made.duckdb").read_bytes(), mtime=0))


if __name__ == "__main__":
    new = Path(__file__).with_name(f"{sys.argv[1]}.duckdb.gz")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        known = set()
        for database in DATABASES:
            with opened(database) as earlier:
                known.update(earlier.execute("FROM topics")["title"].to_pylist())
            Path("made.duckdb").unlink()
        wanted = (own for own in kinds() if own.title not in known and "MINE" in own.example)
        make(new, {topic.title: topic.example for topic in wanted})

"""How soon the shell's prompt appears and completion answers, with many tables.

Both are timed from outside, on a pseudo-terminal: from the start or the key to the screen.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import duckdb

from tests.terminal import TAB, Terminal, pasted

TYPING_SECONDS = 1.5  # from the prompt to the first Tab, which is about six keys
COMPLETIONS = (
    ("MINE ASSOCIATIONS RELATED TO ", "amount_0_0"),
    ("MINE CLASSIF", "CLASSIFICATION"),
    ("MINE CLUSTERS USING dbscan WITH min_p", "min_points"),
    ("MINE ITEMSETS RELATED TO amount_7_3 FROM ", "table_7"),
    ("SELECT * FROM table_7 JOIN table_8 ON ", "amount_7_0"),
    ("SELECT regexp_full", "regexp_full_match"),
    ("HELP dbs", "dbscan"),
)


def create(path, tables, columns):
    with duckdb.connect(path) as database:
        database.begin()
        for table in range(tables):
            listed = ", ".join(f"range % {n + 2} AS amount_{table}_{n}" for n in range(columns))
            database.execute(f"CREATE TABLE table_{table} AS SELECT {listed} FROM range(100)")
        database.commit()


def seconds_to_prompt(*arguments):
    start = time.perf_counter()
    with Terminal(*arguments, DMQL_HISTORY="") as terminal:
        terminal.wait_until(lambda: "dmql>" in terminal.received)
        return time.perf_counter() - start


def completion_seconds(database, first):
    """For each text, starting with the `first`."""
    seconds = []
    with Terminal(database, DMQL_HISTORY="", height=24) as terminal:
        terminal.prompt()
        time.sleep(TYPING_SECONDS)
        for text, word in COMPLETIONS[first:] + COMPLETIONS[:first]:
            terminal.clear()
            terminal.type(pasted(text), until=text.strip())
            start = time.perf_counter()
            terminal.child.send(TAB)
            terminal.wait_until(lambda word=word: word in terminal.cursor_line)
            seconds.append(time.perf_counter() - start)
    return seconds


def show(title, seconds):
    median, worst = (1000 * own(seconds) for own in (statistics.median, max))
    print(f"| {title} | {median:.0f} ms | {worst:.0f} ms |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=10)
    options = parser.parse_args()
    runs = range(len(COMPLETIONS))
    with tempfile.TemporaryDirectory() as folder:
        database, orders = str(Path(folder, "many.duckdb")), Path(folder, "orders.csv")
        create(database, options.tables, options.columns)
        orders.write_text("basket,item\n" + "".join(f"{n // 4},p{n % 97}\n" for n in range(40_000)))
        seconds_to_prompt()  # Python caches its modules, and Lark the grammar.
        print("| | Median | Worst |\n|---|---|---|")
        show("Prompt, no tables", [seconds_to_prompt() for _ in runs])
        show("Prompt, a CSV of 40,000 rows", [seconds_to_prompt(str(orders)) for _ in runs])
        show(f"Prompt, {options.tables:,} tables", [seconds_to_prompt(database) for _ in runs])
        timings = [completion_seconds(database, first) for first in runs]
        show("First completion", [own[0] for own in timings])
        show("Later completions", [seconds for own in timings for seconds in own[1:]])


if __name__ == "__main__":
    main()

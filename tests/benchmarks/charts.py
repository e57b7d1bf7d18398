"""Times charts of large query results against Matplotlib.

Each job is timed warm, from a DuckDB table to SVG text, as the best of the repeats. Matplotlib is
told which picture to draw, and is given the same sample for a scatter plot.
"""

import argparse
import io
import sys

import numpy as np
from matplotlib.figure import Figure

import dmql
from tests.benchmarks.measure import best_time
from tests.benchmarks.report import print_header, print_row, verdict

TARGET = 2
TABLE = """
    CREATE TABLE t AS
    SELECT TIMESTAMP '2020-01-01' + to_seconds(range) AS time, 'shop ' || hash(range) % 6 AS shop,
           -ln(1 - hash(range, 1) % 1000000 / 1e6) AS x, sin(range / 1e5) + x / 9 AS y
    FROM range({})
"""


def boxes(axes, table):
    shops, values = table["shop"].combine_chunks().dictionary_encode(), table["x"].to_numpy()
    codes = shops.indices.to_numpy()
    axes.boxplot([values[codes == code] for code in range(len(shops.dictionary))])


def dots(axes, table):
    sample = table.take(np.random.default_rng(0).choice(len(table), 3000, replace=False))
    axes.scatter(sample["x"].to_numpy(), sample["y"].to_numpy())


JOBS = {
    "histogram": ("x", lambda axes, table: axes.hist(table["x"].to_numpy(), 40)),
    "box plot": ("shop, x", boxes),
    "line": ("time, y", lambda axes, table: axes.plot(*(own.to_numpy() for own in table))),
    "scatter": ("x, y", dots),
}


def by_dmql(con, query, name):
    con.execute(query)
    chart = con.chart()
    assert chart.name == name
    return chart.svg()


def by_matplotlib(con, query, draw):
    figure, svg = Figure(), io.StringIO()
    draw(figure.subplots(), con.execute(query))
    figure.savefig(svg, format="svg")
    return svg.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    print_header("Picture", "dmql (s)", "Matplotlib (s)", "Ratio", f"{TARGET}x")
    missed = False
    with dmql.connect() as con:
        con.execute(TABLE.format(options.rows))
        for name, (columns, draw) in JOBS.items():
            query = f"SELECT {columns} FROM t"
            ours = best_time(options.repeat, by_dmql, con, query, name)
            theirs = best_time(options.repeat, by_matplotlib, con, query, draw)
            holds = theirs >= TARGET * ours
            print_row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x", verdict(holds))
            missed |= not holds
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Times charts of large query results against Matplotlib.

Each job is timed warm, from a DuckDB table to SVG text, as the best of the repeats. Matplotlib is
told which picture to draw, and is given the same sample for a scatter plot.
"""

import io
import sys

import numpy as np
from matplotlib.figure import Figure

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import best_time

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


def races(rows, repeat):
    with dmql.connect() as con:
        con.execute(TABLE.format(rows))
        for name, (columns, draw) in JOBS.items():
            query = f"SELECT {columns} FROM t"
            ours = best_time(repeat, by_dmql, con, query, name)
            yield name, Times(ours, best_time(repeat, by_matplotlib, con, query, draw), TARGET)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    options = parser.parse_args()
    return print_times(races(options.rows, options.repeat), "Picture", peer="Matplotlib")


if __name__ == "__main__":
    sys.exit(main())

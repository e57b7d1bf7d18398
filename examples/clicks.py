"""Takes a click log from raw rows to sessions, frequent paths and a funnel.

python examples/clicks.py                       # the demo's web shop
python examples/clicks.py log.csv / /pricing    # visitor, time and page columns; a funnel's steps
"""

import sys

import dmql
import dmql.demo
from dmql.display import render

path, *steps = sys.argv[1:] or [None, "home", "product", "cart", "pay"]
con = dmql.connect()


def show(title, statement, params=None):
    print(f"\n{title}\n", *render(con.execute(statement, params), "table"), sep="")
    for notice in con.notices:
        print(notice)


if path:
    con.execute("CREATE TABLE clicks AS FROM read_csv(?)", [path])
else:
    dmql.demo.load(con)

# A server also logs the pictures and scripts of each page. Within a second, its order is the best.
con.execute(r"""
    MINE SESSIONS AS visits RELATED TO page FROM clicks
    WHERE NOT regexp_matches(page, '\.(png|jpe?g|gif|svg|ico|css|js|ttf|woff2?)$')
    GROUP BY visitor SEQUENCE BY time, rowid
    WITH timeout = 30 MINUTES
""")
show(
    "Sessions",
    """SELECT count(DISTINCT visitor) AS visitors, max(session) AS sessions, count(*) AS pages,
              max(position) AS longest
       FROM visits""",
)

VISITS = "RELATED TO page FROM visits GROUP BY session SEQUENCE BY position"
show("Common paths", f"MINE CLOSED PATHS {VISITS} WITH min_length = 2 LIMIT 8")
show(
    "The same without reloads and steps back",
    f"MINE CLOSED PATHS {VISITS} WITH counting = references, min_length = 2 LIMIT 8",
)
if steps:
    show("Funnel", f"MINE PATHS MATCHING {' * '.join('?' * len(steps))} {VISITS}", steps)

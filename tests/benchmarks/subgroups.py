"""Runs pysubgroup's exact searches on a CSV file, and prints their times and answers as JSON.

For one class, weighted relative accuracy is the difference in support times a constant.
"""

import json
import signal
import sys
import time

import pandas as pd
import pysubgroup as ps

SEARCHES = {
    "DFS": lambda: ps.DFS(ps.BitSetRepresentation),
    "Apriori": ps.Apriori,
    "BestFirstSearch": ps.BestFirstSearch,
    "SimpleDFS": ps.SimpleDFS,
    "GpGrowth": ps.GpGrowth,
}


def give_up(*_):
    raise TimeoutError


def main(file, best, longest):
    frame = pd.read_csv(file, keep_default_na=False)
    frame = frame.astype(dict.fromkeys(frame.columns.drop("target"), "category"))
    selectors = ps.create_nominal_selectors(frame, ignore=["target"])
    share, runs, limit = frame["target"].mean(), {}, 300
    signal.signal(signal.SIGALRM, give_up)
    for name, search in SEARCHES.items():
        task = ps.SubgroupDiscoveryTask(
            frame, ps.BinaryTarget("target", True), selectors, ps.WRAccQF(), int(best), int(longest)
        )
        signal.setitimer(signal.ITIMER_REAL, limit)
        start = time.perf_counter()
        try:
            found = search().execute(task).results
        except TimeoutError:
            continue
        limit = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
        differences = sorted((row[0] / share / (1 - share) for row in found), reverse=True)
        runs[name] = {"seconds": limit, "differences": differences}
    print(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])

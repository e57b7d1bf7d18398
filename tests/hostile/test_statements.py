"""Whatever is typed, the outcome is a result or a `dmql.Error`.

For a long run: `python -m tests.hostile.test_statements COUNT [SEED]`.
"""

import os
import random
import sys
import tempfile
import traceback
from collections import Counter

import pytest

import dmql
from tests.hostile.outcomes import columns_of, outcome, small_demo
from tests.hostile.statements import Statements

PATIENCE = 3  # seconds; a statement may rightly ask for more work than that


def run(count, seed):
    """Counts the outcomes, and keeps the shortest statement for each place that failed."""
    outcomes, failures = Counter(), {}
    with small_demo(60, threads=1) as con:
        tables = {table: list(own) for table, own in columns_of(con).items()}
        statements = Statements(random.Random(seed), tables)
        for _ in range(count):
            statement = statements.any()
            try:
                result = outcome(con, statement, PATIENCE)
            except Exception as failure:
                frames = traceback.extract_tb(failure.__traceback__)
                frame = next(own for own in reversed(frames) if "/dmql/" in own.filename)
                place = f"{type(failure).__name__} at {frame.filename}:{frame.lineno}"
                found = f"{statement}\n  {str(failure)[:200]}"
                failures[place] = min(failures.get(place, found), found, key=len)
                outcomes["failure"] += 1
            else:
                is_slow = isinstance(result, dmql.InterruptError)
                is_error = isinstance(result, dmql.Error)
                outcomes["stopped" if is_slow else "error" if is_error else "result"] += 1
    return outcomes, failures


@pytest.mark.usefixtures("in_empty_folder")
def test_random_statements():
    outcomes, failures = run(600, seed=0)
    assert failures == {}
    assert min(outcomes["result"], outcomes["error"]) > 60


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        counted, failed = run(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
    print(*(f"{place}\n  {found}" for place, found in failed.items()), dict(counted), sep="\n")
    sys.exit(bool(failed))

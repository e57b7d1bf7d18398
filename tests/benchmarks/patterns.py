"""Times itemsets and rules against pyfim, rusket and mlxtend, and checks that the answers agree."""

import sys

from tests.benchmarks import contest
from tests.benchmarks.cases import CASES
from tests.benchmarks.peers import Mlxtend, Pyfim, Rusket

if __name__ == "__main__":
    sys.exit(contest.main(__doc__, CASES, (Pyfim(), Rusket()), (Mlxtend(),)))

"""Counts of patterns in public data sets, on which independent miners agree."""

import pytest

from tests.benchmarks import public

SOURCE = "RELATED TO item FROM baskets GROUP BY basket"
HALF = "WITH confidence THRESHOLD 50%"


@pytest.mark.parametrize(
    ("data", "kind", "options", "patterns"),
    [
        (public.retail, "ITEMSETS", "WITH count THRESHOLD 89", 7_589),
        (public.retail, "ITEMSETS", "WITH count THRESHOLD 9", 240_852),
        (public.retail, "CLOSED ITEMSETS", "WITH count THRESHOLD 9", 189_077),
        (public.mushroom, "ITEMSETS", "WITH count THRESHOLD 813", 574_431),
        (public.mushroom, "CLOSED ITEMSETS", "WITH count THRESHOLD 813", 4_885),
        (public.chess, "ITEMSETS", "WITH count THRESHOLD 1918", 254_944),
        (public.chess, "CLOSED ITEMSETS", "WITH count THRESHOLD 1918", 98_392),
        (public.t10, "ITEMSETS", "WITH count THRESHOLD 50", 53_385),
        (public.t10, "ASSOCIATIONS", f"WITH count THRESHOLD 50 {HALF}", 761_644),
        (
            public.t10,
            "ASSOCIATIONS",
            f"WITH count THRESHOLD 50 {HALF}, max_consequent = 1",
            135_727,
        ),
        (public.groceries, "ITEMSETS", "WITH support THRESHOLD 1%", 333),
        (public.groceries, "ASSOCIATIONS", f"WITH support THRESHOLD 1% {HALF}", 15),
    ],
)
def test_number_of_patterns(con, data, kind, options, patterns):
    con.register("baskets", data())
    assert len(con.execute(f"MINE {kind} {SOURCE} {options}")) == patterns

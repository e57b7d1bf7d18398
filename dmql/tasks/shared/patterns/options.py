"""The options of every search for patterns."""

from dmql.planner.bins import BINS
from dmql.planner.options import UNLIMITED, Option, listed, positive_whole, share

SHAPE_OPTIONS = (
    Option("min_length", positive_whole, "The fewest items in a pattern.", default=1),
    Option("max_length", positive_whole, "The most items in a pattern.", default=UNLIMITED),
    Option("containing", listed, "Items, of which a pattern must have at least one."),
    Option("excluding", listed, "Items to leave out of every basket."),
    BINS,
    Option("max_patterns", positive_whole, "More patterns than this are an error.", 50_000_000),
)
PATTERN_OPTIONS = (
    Option("support", share, "The share of baskets that must hold a pattern.", takes_for=True),
    Option("count", positive_whole, "How many baskets must hold a pattern.", takes_for=True),
    *SHAPE_OPTIONS,
)

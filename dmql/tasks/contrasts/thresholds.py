"""The options of MINE CONTRASTS, as whole numbers for one class against the rest."""

import math
from fractions import Fraction

from dmql.kernels.contrasts.criteria import Criteria
from dmql.kernels.itemsets.rules import as_small_ratio
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED, Option, number, positive_whole, share
from dmql.planner.task import Request
from dmql.tasks.contrasts.significance import bars

THRESHOLDS = (
    Option("support", share, "The share of its class that must hold a pattern."),
    Option("count", positive_whole, "How many of its class must hold a pattern."),
    Option("growth", number, "Its support in the class over that in the rest."),
    Option("difference", share, "Its support in the class less that in the rest."),
    Option("p_value", share, "Of Pearson's chi-squared, uncorrected. The most allowed."),
    Option("significance", share, "The chance allowed of reporting anything that is only noise."),
)


def criteria_for(request: Request, own: int, other: int, floor: int, log_tests: Array) -> Criteria:
    """`floor` is a count that the engine chose."""
    settings, growth = request.settings, request.settings["growth"]
    counts = (math.ceil((settings[name] or 0) * own) for name in ("support", "difference"))
    ratio = Fraction(max(growth or 0, 0)) * own / other
    is_jumping = "JUMPING" in request.modifiers or ratio > own
    # A growth of 1 or less admits patterns that are no commoner in their class.
    least_score = 1 if growth is None else -own * other
    if "difference" in settings:
        least_score = math.ceil(settings["difference"] * own * other)
    return Criteria(
        own,
        other,
        min(max(settings["count"] or 1, floor, *counts), UNLIMITED),
        least_score,
        (1, 0) if is_jumping else as_small_ratio(ratio, other) if ratio else (0, 1),
        *bars(settings["significance"], settings["p_value"], log_tests),
        "MINIMAL" in request.modifiers,
    )

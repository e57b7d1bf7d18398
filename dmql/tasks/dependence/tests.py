"""How unlikely a dependence must be, given how many were tried."""

from fractions import Fraction

from dmql.planner.options import Option, Settings, share

SIGNIFICANCE = Option(
    "significance",
    share,
    "The chance allowed of reporting anything that is only noise. 5%, unless `p_value` is given.",
)

_USUAL = Fraction(1, 20)


def significance_of(settings: Settings) -> Fraction | None:
    given: Fraction | None = settings["significance"]
    return _USUAL if given is None and "p_value" not in settings else given


def describe_test(settings: Settings) -> str:
    if significance_of(settings) is None:
        return settings.describe("p_value")
    return settings.describe("significance") if "significance" in settings else "significance = 5%"

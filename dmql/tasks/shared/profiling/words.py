"""Values as a result spells them inside text."""

import re
from datetime import UTC, tzinfo

from dmql.planner.features.feature import Feature

_QUOTED = re.compile(r"[A-Z]+ '(.*)'")


def spelled(feature: Feature, number: float, zone: tzinfo = UTC) -> str:
    """A number, or the time that it stands for, with no digit lost."""
    if feature.kind == "number" and isinstance(number, int):
        return str(number)
    text = feature.show(number, zone)
    return quoted[1] if (quoted := _QUOTED.fullmatch(text)) else text

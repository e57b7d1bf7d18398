"""The look that all charts share."""

from typing import Any

WIDTH, HEIGHT = 560, 320
ROW = 22
"""The height of a bar and its gap."""

BLUE, ORANGE, GREEN, RED = "#3b6fb6", "#e8833a", "#3a9d6e", "#d1495b"
GREY, LIGHT, INK, MUTED = "#a9b1bc", "#e8ebef", "#1f2933", "#5f6b7a"
_PALETTE = (
    BLUE, ORANGE, GREEN, RED, "#8661c1", "#3fb0c4", "#d9b430", "#d878b4", "#8c6246", "#6b7785",
    "#9dbbe6", "#f5c092", "#9bd3b4", "#eda4ad", "#c5b2e6", "#a5dde6", "#ecdc96", "#efc1dd",
    "#c9ab96", "#c2c8d0",
)  # fmt: skip
MOST_COLOURS = len(_PALETTE)
RISING = ["#eef4fb", "#9dbbe6", BLUE, "#16305a"]
"""For sizes. `DIVERGING` is for numbers on both sides of zero."""
HEAT = ["#f3cd7a", ORANGE, "#b3263c", "#4a1140"]
"""For dots, which a pale shade would hide."""
DIVERGING = ["#b2402a", "#f0a987", "#f7f7f7", "#9dbbe6", "#24508f"]

TIMES = {
    **dict.fromkeys(("quarter", "month"), "%b %Y"),
    **dict.fromkeys(("week", "date"), "%b %-d"),
    **dict.fromkeys(("hours", "minutes"), "%H:%M"),
    "seconds": "%H:%M:%S",
}

CONFIG: dict[str, Any] = {
    # The renderer measures text in Liberation Sans, whose widths are those of Arial.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "background": "white",
    "padding": 16,
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 16,
        "offset": 14,
        "subtitleColor": MUTED,
        "subtitleFontSize": 12,
        "subtitleLineHeight": 16,
        "subtitlePadding": 6,
    },
    "axis": {
        "domainColor": GREY,
        "gridColor": LIGHT,
        "labelColor": MUTED,
        "labelFontSize": 11,
        "tickColor": GREY,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleLimit": 500,
        "titlePadding": 8,
    },
    "axisQuantitative": {"tickCount": 6, "domain": False, "ticks": False, "labelPadding": 6},
    "axisTemporal": {"tickCount": 8, "grid": False},
    "axisDiscrete": {
        "domain": False,
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 460,
        "labelPadding": 6,
        "ticks": False,
    },
    "legend": {
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 380,
        "symbolOpacity": 1,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
    },
    "mark": {"color": BLUE},
    "text": {"color": INK, "fontSize": 11},
    "rule": {"color": MUTED},
    "line": {"strokeWidth": 2},
    "concat": {"spacing": 28},
    "range": {"ramp": RISING, "heatmap": RISING, "diverging": DIVERGING},
}


def palette(count: int) -> list[str]:
    return list(_PALETTE[: max(count, 1)])


def short_number(digits: int) -> str:
    """A Vega expression that writes 1.5M, and B for the G of physics."""
    plain, short = (f"format(datum.value, '.{digits}~{kind}')" for kind in "gs")
    size = "abs(datum.value)"
    return f"{size} < 1000 || {size} >= 1e15 ? {plain} : replace({short}, 'G', 'B')"

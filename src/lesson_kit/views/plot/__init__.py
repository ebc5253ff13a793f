"""The course's charts. Each returns a `Chart`, and draws on `ax` if given one."""

from lesson_kit.views.plot.background import characters_per_token, quality
from lesson_kit.views.plot.curves import compare, forecast, total
from lesson_kit.views.plot.rankings import calls, remedies, shares, window
from lesson_kit.views.plot.turns import breakdown, cost, guess, input_parts, sizes, task_share

__all__ = [
    "breakdown",
    "calls",
    "characters_per_token",
    "compare",
    "cost",
    "forecast",
    "guess",
    "input_parts",
    "quality",
    "remedies",
    "shares",
    "sizes",
    "task_share",
    "total",
    "window",
]

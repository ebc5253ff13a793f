"""The course's charts. Each returns a `Chart`, and draws on `ax` if given one."""

from lesson_kit.views.plot.turns import breakdown, cost, input_parts, sizes

__all__ = ["breakdown", "cost", "input_parts", "sizes"]

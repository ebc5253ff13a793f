"""Stacked bars as SVG text. A widget redraws these in a millisecond; matplotlib takes a hundred."""

import html
import math
from collections.abc import Iterator, Sequence

from lesson_kit.views.layers import Series
from lesson_kit.views.markup import Markup, swatch, tag

MOST_BARS = 160
_HEIGHT, _PIXELS_PER_TICK = 250, 60
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 14, 28, 36
# On white like the other charts, since some of the colours vanish in a dark theme.
_CARD = "flex:1 1 300px;padding:6px;color:#222;background:#fff"
_GRID = 'stroke="currentColor" stroke-opacity=".2"'
_DASHED = 'fill="none" stroke="currentColor" stroke-dasharray="3 3"'
_KEY_ENTRY = "display:inline-block;margin-right:.9em"


class _Axes:
    """Where a turn and a value fall in the picture. The top is a whole number of grid steps."""

    def __init__(self, width: int, turns: int, lowest: float, highest: float) -> None:
        self.width, self.turns = width, turns
        self.step = _round_step((highest - lowest) / 4)
        top_line = math.ceil(max(highest, self.step) / self.step)
        self.lines = [n * self.step for n in range(math.ceil(lowest / self.step), top_line + 1)]
        self.pixels_per_turn = (width - _LEFT - _RIGHT) / turns
        self._pixels_per_unit = (_HEIGHT - _TOP - _BOTTOM) / (self.lines[-1] - lowest)

    def x(self, turn: float) -> str:
        return f"{_LEFT + (turn - 0.5) * self.pixels_per_turn:.1f}"

    def y(self, value: float) -> str:
        return f"{_TOP + (self.lines[-1] - value) * self._pixels_per_unit:.1f}"


def bars(
    layers: Sequence[Series],
    unit: str,
    *,
    width: int,
    outline: Sequence[float] = (),
    up_to: int | None = None,
) -> Markup:
    """A bar for each turn, with its key. Bars after turn `up_to` are faded.

    `outline` is a dashed staircase to compare with; it also keeps the scale still during a drag.
    """
    columns = list(zip(*(layer.values for layer in layers), strict=True))
    tops = [sum(value for value in column if value > 0) for column in columns]
    lowest = min(sum(value for value in column if value < 0) for column in columns)
    axes = _Axes(width, max(len(tops), len(outline)), lowest, max([*tops, *outline]))
    shapes = [*_grid(axes, unit), *_stacks(axes, layers, tops, up_to)]
    if not all(map(math.isclose, outline, tops)):
        shapes.append(_staircase(axes, outline))
    picture = Markup(
        f'<svg viewBox="0 0 {width} {_HEIGHT}" width="100%" role="img" font-size="13" '
        f'fill="currentColor" aria-label="{html.escape(unit)}, by turn">{"".join(shapes)}</svg>'
    )
    key = (swatch(colour, name, style=_KEY_ENTRY) for name, colour, _ in layers)
    return tag("div", picture, tag("div", *key), style=f"{_CARD};max-width:{width}px")


def _grid(axes: _Axes, unit: str) -> Iterator[str]:
    yield f'<text x="0" y="13">{html.escape(unit)}</text>'
    places = 0 if axes.step >= 1 else max(2, -math.floor(math.log10(axes.step)))
    for value in axes.lines:
        number = f"${value:,.{places}f}" if unit.startswith("dollars") else f"{value:,.12g}"
        yield f'<path d="M{_LEFT} {axes.y(value)}H{axes.width - _RIGHT}" {_GRID}/>'
        yield f'<text x="{_LEFT - 6}" y="{axes.y(value)}" dy="4" text-anchor="end">{number}</text>'
    every = math.ceil(_round_step(axes.turns * _PIXELS_PER_TICK / axes.width))
    ticks = [(turn, _HEIGHT - 20, f"{turn:,}") for turn in range(every, axes.turns + 1, every)]
    for turn, height, text in [*ticks, ((axes.turns + 1) / 2, _HEIGHT - 3, "turn")]:
        yield f'<text x="{axes.x(turn)}" y="{height}" text-anchor="middle">{text}</text>'


def _stacks(
    axes: _Axes, layers: Sequence[Series], tops: Sequence[float], up_to: int | None
) -> Iterator[str]:
    """All the boxes of one colour are one path, which a browser paints fastest."""
    half_gap = 0.08 if axes.pixels_per_turn > 6 else 0
    paths: dict[tuple[str, float], list[str]] = {}
    for start, end, tallest in _groups(tops, axes.turns):
        left, right = axes.x(start + 0.5 + half_gap), axes.x(end + 0.5 - half_gap)
        opacity = 1 if up_to is None or start < up_to else 0.2
        above = below = 0.0
        for _, colour, values in layers:
            value = values[tallest]
            base = above if value > 0 else below
            box = f"M{left} {axes.y(base)}V{axes.y(base + value)}H{right}V{axes.y(base)}z"
            paths.setdefault((colour, opacity), []).append(box)
            above, below = above + max(0, value), below + min(0, value)
    for (colour, opacity), boxes in paths.items():
        yield f'<path d="{"".join(boxes)}" fill="{colour}" opacity="{opacity}"/>'


def _staircase(axes: _Axes, heights: Sequence[float]) -> str:
    steps = "".join(
        f"V{axes.y(heights[tallest])}H{axes.x(end + 0.5)}"
        for _, end, tallest in _groups(heights, axes.turns)
    )
    return f'<path d="M{_LEFT} {axes.y(heights[0])}{steps}" {_DASHED}/>'


def _round_step(rough: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on, or of their fractions."""
    power = 10.0 ** math.floor(math.log10(rough or 1))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)


def _groups(heights: Sequence[float], turns: int) -> Iterator[tuple[int, int, int]]:
    """Turns that share a bar, since a screen has only so many pixels: start, end and tallest."""
    size = math.ceil(turns / MOST_BARS)
    for start in range(0, len(heights), size):
        end = min(start + size, len(heights))
        yield start, end, max(range(start, end), key=heights.__getitem__)

"""Stacked bars as SVG text. A widget redraws these in a millisecond; matplotlib takes a hundred."""

import html
import math
from collections.abc import Iterator, Sequence

from lesson_kit.views.layers import Series
from lesson_kit.views.markup import Markup, block, tag

MOST_BARS = 160
_HEIGHT = 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 14, 28, 36
# On white like the other charts, since some of the colours vanish in a dark theme.
_CARD = "flex:1 1 300px;padding:6px;color:#222;background:#fff"
_GRID = 'stroke="currentColor" stroke-opacity=".2"'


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
    turns = max(len(columns), len(outline))
    step = _round_step((max(*tops, *outline, 0) - lowest) / 4)
    last = math.ceil(max(*tops, *outline, step) / step)
    across = (width - _LEFT - _RIGHT) / turns
    up = (_HEIGHT - _TOP - _BOTTOM) / (last * step - lowest)

    def x(turn: float) -> str:
        return f"{_LEFT + (turn - 0.5) * across:.1f}"

    def y(value: float) -> str:
        return f"{_TOP + (last * step - value) * up:.1f}"

    shapes = [f'<text x="0" y="13">{html.escape(unit)}</text>']
    money = f"${{:,.{0 if step >= 1 else max(2, -math.floor(math.log10(step)))}f}}"
    for value in (line * step for line in range(math.ceil(lowest / step), last + 1)):
        number = (money if unit.startswith("dollars") else "{:,.12g}").format(value)
        shapes.append(f'<path d="M{_LEFT} {y(value)}H{width - _RIGHT}" {_GRID}/>')
        shapes.append(
            f'<text x="{_LEFT - 6}" y="{y(value)}" dy="4" text-anchor="end">{number}</text>'
        )
    every = math.ceil(_round_step(turns * 60 / width))
    marks = [(turn, _HEIGHT - 20, f"{turn:,}") for turn in range(every, turns + 1, every)]
    for turn, height, text in [*marks, ((turns + 1) / 2, _HEIGHT - 3, "turn")]:
        shapes.append(f'<text x="{x(turn)}" y="{height}" text-anchor="middle">{text}</text>')

    half_gap = 0.08 if across > 6 else 0
    paths: dict[tuple[str, bool], list[str]] = {}
    for start, end, tallest in _groups(tops, turns):
        left, right = x(start + 0.5 + half_gap), x(end + 0.5 - half_gap)
        above = below = 0.0
        for layer, value in zip(layers, columns[tallest], strict=True):
            base = above if value > 0 else below
            box = f"M{left} {y(base)}V{y(base + value)}H{right}V{y(base)}z"
            paths.setdefault((layer.colour, up_to is not None and start >= up_to), []).append(box)
            above, below = above + max(0, value), below + min(0, value)
    for (colour, faded), boxes in paths.items():
        shapes.append(
            f'<path d="{"".join(boxes)}" fill="{colour}" opacity="{0.2 if faded else 1}"/>'
        )
    if outline and not all(map(math.isclose, outline, tops)):
        stairs = "".join(
            f"V{y(outline[tallest])}H{x(end + 0.5)}" for _, end, tallest in _groups(outline, turns)
        )
        dashed = 'fill="none" stroke="currentColor" stroke-dasharray="3 3"'
        shapes.append(f'<path d="M{_LEFT} {y(outline[0])}{stairs}" {dashed}/>')

    picture = Markup(
        f'<svg viewBox="0 0 {width} {_HEIGHT}" width="100%" role="img" font-size="13" '
        f'fill="currentColor" aria-label="{html.escape(unit)}, by turn">{"".join(shapes)}</svg>'
    )
    key = (
        tag("span", block(colour, 11), f" {name}", style="display:inline-block;margin-right:.9em")
        for name, colour, _ in layers
    )
    return tag("div", picture, tag("div", *key), style=f"{_CARD};max-width:{width}px")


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

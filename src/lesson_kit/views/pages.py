"""HTML from templates. Every value is escaped, so other people's text stays text."""

import math
import re
from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from lesson_kit.core.text import dollars, printable, several
from lesson_kit.views import style
from lesson_kit.views.bars import Bars, tick_text

MAX_BARS = 160


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value, keep="\n")
    return value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lesson_kit", ""),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"commas": "{:,}".format, "dollars": dollars, "several": several}
_TEMPLATES.policies["json.dumps_kwargs"] = {"default": float, "separators": (",", ":")}
_TEMPLATES.globals |= {"style": style}


def render(template: str, /, **values: object) -> Markup:
    """Fill in a template, named by its path in the package: `views/templates/report.html`."""
    return Markup(_TEMPLATES.get_template(template).render(values))


def without_math(html: str) -> str:
    """HTML for a cell's output, where Jupyter would typeset the text between two dollar signs."""
    return re.sub(r"(<[^>]*>)|[$\\]", lambda found: found[1] or f"<span>{found[0]}</span>", html)


def bars_html(bars: Bars, *, outline: Sequence[float] = (), up_to: float = math.inf) -> Markup:
    """A chart that fits any width, and is redrawn a hundred times as fast as matplotlib's.

    `outline` is a dashed staircase to compare with. Bars after turn `up_to` are faded.
    """
    heights = bars.heights
    turns, highest = max(len(heights), len(outline)), max([*heights, *outline]) or 1
    step = _round_step(highest / 4)
    lines = [step * number for number in range(math.ceil(highest / step) + 1)]
    every = math.ceil(_round_step(turns / 6))

    def y(value: float) -> str:
        return f"{100 - 100 * value / lines[-1]:.2f}"

    # All the boxes of one colour are one path, which a browser paints fastest.
    paths: dict[tuple[str, bool], str] = {}
    gap = 0.08 if turns <= MAX_BARS / 2 else 0
    for start, end, tallest in _neighbours(heights, turns):
        base = 0.0
        for _, colour, values in bars.layers:
            if value := values[tallest]:
                box = f"M{start + gap} {y(base)}V{y(base + value)}H{end - gap}V{y(base)}z"
                paths[colour, start >= up_to] = paths.get((colour, start >= up_to), "") + box
                base += value
    return render(
        "views/templates/bars.html",
        bars=bars,
        turns=turns,
        paths=paths,
        outline="".join(f"V{y(outline[i])}H{end}" for _, end, i in _neighbours(outline, turns)),
        lines={y(value): tick_text(value, bars.unit, step) for value in lines},
        ticks=range(every, turns + 1, every),
    )


def _round_step(rough: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on, or of their fractions."""
    power = 10.0 ** math.floor(math.log10(rough))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)


def _neighbours(heights: Sequence[float], turns: int) -> list[tuple[int, int, int]]:
    """Turns that share a bar, since a screen has only so many pixels: start, end and tallest."""
    size = math.ceil(turns / MAX_BARS)
    groups = (range(len(heights))[start : start + size] for start in range(0, len(heights), size))
    return [(group.start, group.stop, max(group, key=heights.__getitem__)) for group in groups]

"""A matplotlib chart: the pieces that all of them are drawn from, and how one is shown or saved."""

import base64
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, TextArea
from matplotlib.ticker import MaxNLocator
from PIL import Image

from lesson_kit.core.errors import KitError
from lesson_kit.core.files import PathLike, save_file
from lesson_kit.core.text import shorten
from lesson_kit.views.bars import Layer, tick_text
from lesson_kit.views.style import FAINT

WIDTH_INCHES, SCREEN_DPI, IMAGE_DPI = 8.6, 90, 135
MAX_SEPARATE_BARS, MAX_VISIBLE_BARS = 80, 600
_STEPS = (1, 2, 5, 10)
_STYLE = {
    "font.size": 11,
    "text.parse_math": False,
    "text.usetex": False,
    "lines.linewidth": 2.5,
    "lines.solid_capstyle": "butt",
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.1,
    "figure.constrained_layout.h_pad": 0.12,
    "figure.constrained_layout.w_pad": 0.12,
    "svg.hashsalt": "lesson-kit",
}


class End(NamedTuple):
    """Where a line ends, and what to write beside it."""

    y: float
    text: str
    colour: str
    x: float | None = None  # if given, a dotted line leads from there to the text


@contextmanager
def _styled(own_figure: bool) -> Iterator[None]:
    style: Any = ["default", _STYLE] if own_figure else _STYLE
    with matplotlib.style.context(style), warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


@contextmanager
def drawing(ax: Axes | None = None, *, height: float = 4.3) -> Iterator["Chart"]:
    """A chart to draw on: the caller's axes, or a figure that pyplot knows nothing of."""
    if ax is not None and not isinstance(ax, Axes):
        raise KitError(f"ax must be a matplotlib Axes, not a {type(ax).__name__}.")
    with _styled(own_figure=ax is None):
        axes = ax or Figure((WIDTH_INCHES, height), layout="constrained").add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(length=0, pad=5, labelsize=11)
        axes.set_axisbelow(True)
        yield Chart(axes, own_figure=ax is None)


def nothing(ax: Axes | None, title: str, source: str, why: str) -> "Chart":
    """A sentence in place of a chart, where there is nothing to draw."""
    with drawing(ax, height=1.6) as chart:
        chart.ax.set_axis_off()
        chart.ax.text(0, 0.9, "\n".join(chart.wrap([why], 11)), va="top")
        return chart.finish(title, source, why)


class Chart:
    """Shows itself as a cell's last line. Change it through `.ax`; keep it with `.save(path)`."""

    def __init__(self, ax: Axes, own_figure: bool) -> None:
        figure = ax.get_figure(root=True)
        assert figure is not None
        self.ax, self.figure, self._own_figure = ax, figure, own_figure
        self.title = self.alt = ""
        self._inches = ax.bbox.width / figure.dpi

    def by_turn(self, turns: int, unit: str, top: float) -> None:
        """Whole turns along the bottom, and `unit` up the side."""
        self.ax.set(xlabel="turn", xlim=(0.4, turns + 0.6))
        most = int(self._inches * (3.2 if turns <= 20 else 1.4)) or 1
        ticks = MaxNLocator(most, integer=True, min_n_ticks=1, steps=_STEPS)
        self.ax.xaxis.set_major_locator(ticks)
        self.ax.xaxis.set_major_formatter("{x:,.0f}")
        self.scale(unit, top)

    def scale(self, unit: str, top: float) -> None:
        """The vertical axis. A unit that starts with `dollars` or `%` shows in its numbers."""
        self.ax.set_ylim(0, top or 1)
        self.ax.grid(axis="y", color="#888888", alpha=0.3)
        _number_axis(self.ax.yaxis, unit, top or 1)

    def stack(self, layers: Sequence[Layer], unit: str, *, at_least: float = 0) -> None:
        """A bar for each turn, with its layers piled up from zero."""
        turns = np.arange(1, len(layers[0].values) + 1)
        half = 0.42 if len(turns) <= MAX_SEPARATE_BARS else 0.5
        sides, base = np.column_stack([turns - half, turns + half]).ravel(), np.zeros(len(turns))
        # One shape for each layer is far quicker than one for each bar. NaN leaves a gap.
        gaps = np.arange(2, len(sides), 2) if half < 0.5 else np.arange(0)
        for name, colour, values in layers:
            if any(values):
                edges = (sides, base.repeat(2), (base := base + np.array(values)).repeat(2))
                x, low, high = (np.insert(edge, gaps, np.nan) for edge in edges)
                # matplotlib leaves a name that starts with an underscore out of the key.
                name = f" {name}" if name.startswith("_") else name
                self.ax.fill_between(x, low, high, color=colour, linewidth=0, label=name)
        if len(turns) > MAX_VISIBLE_BARS:  # or one tall turn would be too thin to see
            self.ax.step(turns, base, where="mid", color=FAINT, linewidth=0.6)
        self.by_turn(len(turns), unit, 1.18 * max(base.max(), at_least))  # room for `point_out`

    def line(self, values: Sequence[float], colour: str, **look: Any) -> None:
        """A value for each turn, with a dot at each while there is room."""
        look = {"marker": "o" if len(values) <= 30 else "", "markersize": 5, "zorder": 3, **look}
        self.ax.plot(range(1, len(values) + 1), values, color=colour, clip_on=False, **look)

    def point_out(self, x: float, y: float, text: str) -> None:
        """A label along the top, with an arrow down to (x, y)."""
        arrow = {"arrowstyle": "-|>", "color": FAINT, "shrinkA": 0}
        column = "data", "axes fraction"
        self.ax.annotate("", (x, y), (x, 0.92), "data", column, arrow)
        # Sliding the text by how far along it is keeps it inside the axes.
        behind = {"facecolor": self.ax.get_facecolor(), "linewidth": 0}
        look: dict[str, Any] = {"box_alignment": (x / self.ax.get_xlim()[1], 0), "pad": 0.1}
        words = TextArea(shorten(text, int(11.5 * self._inches)), textprops={"weight": "bold"})
        box = AnnotationBbox(words, (x, 0.925), xycoords=column, bboxprops=behind, **look)
        self.ax.add_artist(box).set_in_layout(False)

    def rows(
        self, names: Sequence[str], layers: Sequence[Layer], unit: str, notes: Sequence[str] = ()
    ) -> list[BarContainer]:
        """A horizontal bar for each name, with its layers end to end and its note after them."""
        places, ends, drawn = range(len(names)), np.zeros(len(names)), []
        for name, colour, values in layers:
            drawn.append(self.ax.barh(places, values, 0.46, ends, color=colour, label=name))
            ends = ends + np.array(values)
        width = longest = ends.max() or 1
        for place, name in enumerate(names):
            self.ax.text(longest / 150, place - 0.27, name, va="bottom")
        for place, note in enumerate(notes):
            self.ax.text(ends[place] + longest / 70, place, note, va="center", weight="bold")
            width = max(width, ends[place] / max(0.4, 1 - len(note) / (11 * self._inches)))
        self.ax.set(xlim=(0, width), ylim=(len(names) - 0.6, -0.8), yticks=[])
        self.ax.spines["left"].set_visible(False)
        _number_axis(self.ax.xaxis, unit, width)
        return drawn

    def label_ends(self, ends: Sequence[End]) -> None:
        """Write each text in the right margin, moved apart where they would touch."""
        height_points = 0.85 * self.ax.bbox.height * 72 / self.figure.dpi
        gap = max(end.text.count("\n") + 1.2 for end in ends) * 14 / height_points
        place = -gap / 2
        for rank, end in enumerate(sorted(ends, key=lambda end: end.y), 1):
            highest = 1 - gap * (len(ends) - rank + 0.4)  # leaves room for those above it
            place = min(max(place + gap, end.y / self.ax.get_ylim()[1]), highest)
            self.ax.text(
                1.025, place, end.text, transform=self.ax.transAxes, va="center", color=end.colour
            )
            if end.x is not None:
                dots = {"arrowstyle": "-", "color": end.colour, "linestyle": ":"}
                self.ax.annotate("", (end.x, end.y), (1.025, place), "data", "axes fraction", dots)

    def level(self, height: float, text: str) -> None:
        """A dashed line across the chart."""
        self.ax.axhline(height, color=FAINT, linestyle="--", linewidth=1.5)
        self.label_ends([End(height, text, FAINT)])

    def finish(self, title: str, source: str, details: str = "") -> "Chart":
        """The finding on top, then the source and the key. Later lines of `source` go below."""
        source, *credits = source.split("\n")
        self.title, self.alt = title, " ".join(filter(None, [f"{title}.", details, f"({source})"]))
        key_points = 18 * self._key()
        origin, small = self.wrap([source], 14), self.wrap(credits, 19.5)
        above: dict[str, Any] = {"xycoords": "axes fraction", "va": "bottom", "size": 10.5}
        below: dict[str, Any] = {"xycoords": ("axes fraction", self.ax.xaxis.label), "va": "top"}
        faint: dict[str, Any] = {"textcoords": "offset points", "color": FAINT}
        self.ax.annotate("\n".join(origin), (0, 1), (0, 8 + key_points), **above, **faint)
        self.ax.annotate("\n".join(small), (0, 0), (0, -5), size=7.5, **below, **faint)
        heading, pad = "\n".join(self.wrap([title], 10.2)), 14 + key_points + 13 * len(origin)
        self.ax.set_title(heading, loc="left", size=13.5, weight="bold", pad=pad)
        if self._own_figure:
            added_points = key_points + 10 * len(small)
            self.figure.set_figheight(self.figure.get_figheight() + added_points / 72)
        return self

    def wrap(self, texts: Sequence[str], letters_per_inch: float) -> list[str]:
        width = max(16, int(self._inches * letters_per_inch))
        return [line for text in texts for line in textwrap.wrap(text, width)]

    def _key(self) -> int:
        """Draw the key, if anything has a name, and return how many lines it takes."""
        handles, names = self.ax.get_legend_handles_labels()
        wrapped = [self.wrap([name], 12) for name in names]
        widths = [max(map(len, lines)) + 5 for lines in wrapped]
        for count in range(len(names), 0, -1):
            if count == 1 or sum(map(max, np.array_split(widths, count))) <= 14 * self._inches:
                self.ax.legend(handles, map("\n".join, wrapped), loc=(0, 1.015), ncols=count)
                return math.ceil(sum(map(len, wrapped)) / count)
        return 0

    def _render(self, kind: str, **options: Any) -> io.BytesIO:
        file = io.BytesIO()
        with _styled(self._own_figure):
            self.figure.savefig(file, format=kind, dpi=IMAGE_DPI, **options)
        if self._own_figure:  # a second layout would start from this one, and shift things a little
            self.figure.set_layout_engine("none")
        return file

    @property
    def png(self) -> bytes:
        """On white, so that it reads in a dark theme too. A palette cuts the size to a third."""
        drawn = Image.open(self._render("png", pil_kwargs={"compress_level": 0})).convert("RGB")
        file = io.BytesIO()
        drawn.quantize(128, Image.Quantize.MEDIANCUT).save(file, "png")
        return file.getvalue()

    @property
    def svg(self) -> str:
        return self._render("svg", metadata={"Date": None, "Title": self.alt}).getvalue().decode()

    @property
    def html(self) -> str:
        """An `<img>` that holds the picture and its alt text."""
        data = base64.b64encode(self.png).decode()
        return f'<img alt="{escape(self.alt)}" src="data:image/png;base64,{data}">'

    def save(self, path: PathLike) -> Path:
        """Write a .png or .svg, and return where. It replaces only a chart that nobody changed."""
        kind = Path(path).suffix.lower()
        if kind not in (".png", ".svg"):
            raise KitError(f"A chart's file name must end in .png or .svg, and {path} does not.")
        return save_file(path, self.png if kind == ".png" else self.svg, kind="chart")

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def as_output(self) -> tuple[dict[str, str], dict[str, Any]]:
        """The picture as a notebook stores it: the data, and the metadata."""
        about = {"alt": self.alt, "width": round(self.figure.get_figwidth() * SCREEN_DPI)}
        picture = {"image/png": base64.b64encode(self.png).decode(), "text/plain": self.alt}
        return picture, {"image/png": about}

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        from lesson_kit.views.pages import without_math

        if self._own_figure:  # pyplot shows the caller's figure
            publish: Any = publish_display_data
            publish(*self.as_output())
            # JupyterLab leaves an image's alt text out of the page, so screen readers get it here.
            unseen = f'<div style="height:1px;overflow:hidden;opacity:0">{escape(self.alt)}</div>'
            publish({"text/html": without_math(unseen)})


def _number_axis(axis: Axis, unit: str, top: float) -> None:
    ticks = MaxNLocator(7, integer=top > 1 and not unit.startswith("dollars"), steps=_STEPS)
    step = ticks.tick_values(0, top)[1]
    axis.set_major_locator(ticks)
    axis.set_major_formatter(lambda value, _: tick_text(value, unit, step))
    axis.set_label_text(unit)

"""A chart: the pieces that all of them are drawn from, and how one shows itself."""

import base64
import html
import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, TextArea
from matplotlib.ticker import MaxNLocator
from PIL import Image

from lesson_kit.errors import KitError
from lesson_kit.files import PathLike, write_whole
from lesson_kit.views.markup import tag
from lesson_kit.views.palette import FAINT

WIDTH_INCHES, HEIGHT_INCHES = 8.6, 4.5
SCREEN_DPI, IMAGE_DPI = 90, 135
MOST_SEPARATE_BARS = 80
_LINE_POINTS = 17
_STYLE = {
    "font.size": 12,
    "text.parse_math": False,
    "text.usetex": False,
    "lines.linewidth": 2.5,
    "figure.constrained_layout.h_pad": 0.12,
    "figure.constrained_layout.w_pad": 0.12,
    "svg.hashsalt": "lesson-kit",
}


class Series(NamedTuple):
    name: str
    colour: str
    values: Sequence[float]


@contextmanager
def _styled(*, from_scratch: bool) -> Iterator[None]:
    with (
        matplotlib.style.context(["default", _STYLE] if from_scratch else _STYLE),
        warnings.catch_warnings(),
    ):
        # A letter that the font lacks is drawn as a box, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


@contextmanager
def drawing(ax: Axes | None = None, *, height: float = HEIGHT_INCHES) -> Iterator["Chart"]:
    """A chart to draw on: the caller's axes, or a figure that pyplot knows nothing of."""
    if ax is not None and not isinstance(ax, Axes):
        raise KitError(f"ax must be a matplotlib Axes, not a {type(ax).__name__}.")
    with _styled(from_scratch=ax is None):
        own = ax is None
        ax = ax or Figure((WIDTH_INCHES, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(length=0, pad=5, labelsize=11)
        ax.set_axisbelow(True)
        yield Chart(ax, own)


class Chart:
    """Shows itself as a cell's last line. Change it through `.ax`; keep it with `.save(path)`."""

    def __init__(self, ax: Axes, owns_figure: bool) -> None:
        self.ax = ax
        self.title = self.alt = ""
        self._owns_figure = owns_figure

    @property
    def figure(self) -> Figure:
        figure = self.ax.get_figure(root=True)
        assert figure is not None
        return figure

    def by_turn(self, turns: int, unit: str, top: float, bottom: float = 0) -> None:
        """Whole turns along the bottom, and `unit` up the side."""
        self.ax.set(xlabel="turn", xlim=(0.4, turns + 0.6))
        self.ax.xaxis.set_major_locator(
            MaxNLocator(20 if turns <= 20 else 8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
        )
        self.ax.xaxis.set_major_formatter("{x:,.0f}")
        self.scale(unit, top, bottom)

    def scale(self, unit: str, top: float, bottom: float = 0) -> None:
        """The vertical axis. A unit that starts with `dollars` or `%` shows in the ticks."""
        self.ax.set(ylabel=unit, ylim=(bottom, top or 1))
        money = unit.startswith("dollars")
        self.ax.yaxis.set_major_locator(MaxNLocator(6, integer=not money, steps=[1, 2, 5, 10]))
        places = max(2, 1 - int(np.floor(np.log10(top or 1))))
        ticks = f"${{x:,.{places}f}}" if money else "{x:,.0f}"
        self.ax.yaxis.set_major_formatter(ticks + "%" * unit.startswith("%"))
        self.ax.grid(axis="y", color="#888888", alpha=0.25)

    def stack(self, layers: Sequence[Series], unit: str, *, at_least: float = 0) -> None:
        """A bar for each turn, its layers piled up from zero; negative amounts hang below."""
        turns = np.arange(1, len(layers[0].values) + 1)
        above, below = np.zeros(len(turns)), np.zeros(len(turns))
        for name, colour, values in layers:
            heights = np.asarray(values, dtype=float)
            start = np.where(heights < 0, below, above)
            if heights.any():
                # matplotlib leaves a name that starts with an underscore out of the key.
                self._bars(turns, start, start + heights, colour, re.sub("^_", " _", name))
            above, below = above + heights.clip(min=0), below + heights.clip(max=0)
        # The room above the tallest bar is for `point_out`.
        self.by_turn(len(turns), unit, 1.18 * max(above.max(), at_least), 1.1 * below.min())

    def _bars(self, turns: Any, start: Any, end: Any, colour: str, name: str) -> None:
        if len(turns) > MOST_SEPARATE_BARS:
            edges = np.column_stack([turns - 0.5, turns + 0.5]).ravel()
            self.ax.fill_between(
                edges, start.repeat(2), end.repeat(2), color=colour, linewidth=0, label=name
            )
            return
        boxes = [
            [(turn - 0.42, low), (turn - 0.42, high), (turn + 0.42, high), (turn + 0.42, low)]
            for turn, low, high in zip(turns, start, end, strict=True)
        ]
        self.ax.add_collection(PolyCollection(boxes, facecolor=colour, linewidth=0, label=name))

    def point_out(self, x: float, y: float, text: str) -> None:
        """A label along the top, with an arrow down to (x, y)."""
        left, right = self.ax.get_xlim()
        along = (x - left) / (right - left)
        column = ("data", "axes fraction")
        arrow = {"arrowstyle": "-|>", "color": FAINT, "shrinkA": 0}
        self.ax.annotate("", (x, y), (x, 0.92), textcoords=column, arrowprops=arrow)
        # Sliding the text by how far along it is keeps it inside the axes.
        words = TextArea(text, textprops={"weight": "bold", "size": 11})
        box = AnnotationBbox(
            words, (x, 0.925), xycoords=column, box_alignment=(along, 0), frameon=False
        )
        box.set_in_layout(False)
        self.ax.add_artist(box)

    def label_ends(self, ends: Sequence[tuple[float, str, str]]) -> None:
        """Each (height, text, colour) in the right margin, moved apart where they would touch."""
        bottom, top = self.ax.get_ylim()
        axes_points = 0.85 * self.ax.bbox.height * 72 / self.figure.dpi
        gap = max(text.count("\n") + 1.2 for _, text, _ in ends) * 14 / axes_points
        ordered = sorted(ends)
        places: list[float] = []
        for height, _, _ in ordered:
            lowest = places[-1] + gap if places else gap / 2
            places.append(max(lowest, (height - bottom) / (top - bottom)))
        for index, (_, text, colour) in enumerate(ordered):
            place = min(places[index], 1 - gap * (len(ordered) - index - 1))
            self.ax.text(
                1.015, place, text, transform=self.ax.transAxes, color=colour, va="center", size=11
            )

    def level(self, height: float, text: str) -> None:
        """A dashed line across the chart."""
        self.ax.axhline(height, color=FAINT, linestyle="--", linewidth=1.5)
        self.label_ends([(height, text, FAINT)])

    def finish(self, title: str, source: str, details: str = "") -> "Chart":
        """Put the finding on top, then where the numbers came from, then the key."""
        self.title, self.alt = title, f"{title}. {details} ({source})".replace("?.", "?")
        inches = self.ax.bbox.width / self.figure.dpi
        key_points = self._key(inches)
        source_lines = textwrap.wrap(source, max(20, int(inches * 14)))
        self.ax.annotate(
            "\n".join(source_lines),
            (0, 1),
            (0, 8 + key_points),
            xycoords="axes fraction",
            textcoords="offset points",
            va="bottom",
            color=FAINT,
            size=10.5,
        )
        self.ax.set_title(
            textwrap.fill(title, max(16, int(inches * 9.6))),
            loc="left",
            size=13.5,
            weight="bold",
            pad=14 + key_points + 13 * len(source_lines),
        )
        return self

    def _key(self, inches: float) -> float:
        """Draw the key, if anything is named, and return the height that it takes."""
        handles, names = self.ax.get_legend_handles_labels()
        if not names:
            return 0
        room = inches * 13
        fits = sum(len(name) + 4 for name in names) <= room
        columns = len(names) if fits else max(1, int(room // (max(map(len, names)) + 4)))
        self.ax.legend(
            handles,
            names,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            frameon=False,
            fontsize=11,
            borderpad=0,
            borderaxespad=0.3,
            handlelength=1.1,
            handletextpad=0.4,
            columnspacing=1.1,
        )
        return _LINE_POINTS * -(-len(names) // columns)

    def _render(self, kind: str, **options: Any) -> bytes:
        image = io.BytesIO()
        with _styled(from_scratch=self._owns_figure):
            self.figure.savefig(image, format=kind, dpi=IMAGE_DPI, **options)
        return image.getvalue()

    @property
    def png(self) -> bytes:
        """On white, so that it reads in a dark theme too. A palette cuts the size to a third."""
        drawn = Image.open(io.BytesIO(self._render("png", pil_kwargs={"compress_level": 0})))
        image = io.BytesIO()
        drawn.convert("RGB").quantize(96, Image.Quantize.MAXCOVERAGE).save(image, "png")
        return image.getvalue()

    @property
    def svg(self) -> str:
        return self._render("svg", metadata={"Date": None, "Title": self.alt}).decode()

    @property
    def html(self) -> str:
        """An `<img>` that holds the picture and its alt text."""
        data = base64.b64encode(self.png).decode()
        return f'<img alt="{html.escape(self.alt)}" src="data:image/png;base64,{data}">'

    def save(self, path: PathLike) -> Path:
        kind = Path(path).suffix.lower()
        if kind not in (".png", ".svg"):
            raise KitError(f"A chart is saved as .png or .svg, which {path} is not.")
        return write_whole(path, self.png if kind == ".png" else self.svg)

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def _ipython_display_(self) -> None:
        if not self._owns_figure:
            return  # pyplot shows the caller's figure
        from IPython.display import publish_display_data

        publish: Any = publish_display_data
        about = {"alt": self.alt, "width": round(self.figure.get_figwidth() * SCREEN_DPI)}
        picture = {"image/png": base64.b64encode(self.png).decode(), "text/plain": self.alt}
        publish(picture, {"image/png": about})
        # JupyterLab leaves an image's alt text out of the page, so screen readers get it here.
        publish({"text/html": tag("div", self.alt, style="height:1px;overflow:hidden;opacity:0")})

"""Sliders over an estimate or a recorded session."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import ipywidgets
import traitlets

from lesson_kit.analysis.estimate import Like, estimate, typical
from lesson_kit.analysis.remedies import COMPARED_MODELS
from lesson_kit.analysis.what_if import what_if
from lesson_kit.analysis.window import overflow
from lesson_kit.core import models, prices
from lesson_kit.core.attribution import BYTES_PER_TOKEN
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.session import Session
from lesson_kit.core.settings import UNCHANGED
from lesson_kit.core.text import read_count, read_number
from lesson_kit.views import plot, style
from lesson_kit.views.bars import content_bars, cost_bars, turns_to_show
from lesson_kit.views.chart import Chart
from lesson_kit.views.pages import bars_html, render

CAPS = (50_000, 20_000, 10_000, 5_000, 2_000, 1_000)
BUDGETS = (150_000, 100_000, 75_000, 50_000, 35_000, 20_000, 10_000)
SMALL_AGENT_RESULT = 4_000  # longer than mini's cap, so that the cap has something to cut

type Stops = Mapping[str, Any]  # the places on a slider: what each shows, and its value


class _Slider(ipywidgets.IntSlider):  # type: ignore[misc]
    # The browser knows where it moved the handle, and an echo of that would delay the picture.
    value = traitlets.CInt().tag(sync=True, echo_update=False)


class Control(ipywidgets.HBox, ipywidgets.ValueWidget):  # type: ignore[misc]
    """One setting: a box to type it in, and a slider over its usual values."""

    def __init__(self, label: str, stops: Stops, value: object) -> None:
        self._names, self._values = list(stops), list(stops.values())
        self.box = ipywidgets.Text(description=label, continuous_update=False)
        self.slider = _Slider(max=len(stops) - 1, readout=False)
        super().__init__([self.box, self.slider], value=value)
        self.show()
        self.box.observe(self._typed, "value")
        self.slider.observe(self._slid, "value")

    def _place(self) -> int | None:
        """Where the value stands on the slider. A typed number may lie between two stops."""
        if self.value in self._values:
            return self._values.index(self.value)
        numbers = [value for value in self._values if isinstance(value, int | float)]
        if numbers and isinstance(self.value, int | float):
            return self._values.index(min(numbers, key=lambda stop: abs(stop - self.value)))
        return None

    def _text(self) -> str:
        if self.value in self._values:
            return self._names[self._values.index(self.value)]
        return f"{self.value:,}" if isinstance(self.value, int) else str(self.value)

    def show(self, _: object = None) -> None:
        if (place := self._place()) is not None:
            self.slider.value = place
        with self.box.hold_sync():  # sliders.html gives the placeholder to screen readers
            self.box.value = self.box.placeholder = self._text()

    def step(self, by: int, _: object = None) -> None:
        self.slider.value += by

    def _slid(self, _: object) -> None:
        if self.slider.value != self._place():
            self.value = self._values[self.slider.value]

    def _typed(self, _: object) -> None:
        if self.box.value != self._text():
            self.value = self._read(self.box.value.strip())

    def _read(self, text: str) -> object:
        """Text that cannot be read goes on as it is, and gets the same message as in code."""
        if text.casefold() in self._names:
            return self._values[self._names.index(text.casefold())]
        if isinstance(self._values[-1], float) and (number := read_number(text)) is not None:
            return float(number)
        if isinstance(self._values[-1], int) and (count := read_count(text)) is not None:
            return count
        return text


class Sliders(ipywidgets.VBox):  # type: ignore[misc]
    """`.controls` by name, above a `.view` that is drawn again whenever one of them changes."""

    def __init__(
        self, draw: Callable[..., str], controls: Mapping[str, Control], still: Callable[[], Chart]
    ) -> None:
        self.controls, self.view = controls, ipywidgets.HTML()
        self._draw, self._still = draw, still
        for control in controls.values():
            # The picture goes to the browser first, so that it does not wait for the box.
            control.observe(self._redraw, "value")
            control.observe(control.show, "value")
        self._redraw()
        panel = ipywidgets.Box(list(controls.values()))
        setup = ipywidgets.HTML(render("views/templates/sliders.html"), layout={"display": "none"})
        super().__init__([setup, panel, self.view], layout={"max_width": "900px"})
        self.add_class("lesson-kit")

    def _redraw(self, _: object = None) -> None:
        try:
            self.view.value = self._draw(**{name: one.value for name, one in self.controls.items()})
        except KitError as error:
            self.view.value = render("views/templates/warning.html", warning=str(error))

    @property
    def still(self) -> Chart:
        """A picture of what the sliders can show, for a page with no kernel behind it."""
        return self._still()

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        picture, about = self.still.as_output()
        return super()._repr_mimebundle_(**options) | picture, about


def _stops(numbers: Iterable[float]) -> Stops:
    return {f"{number:,}": number for number in numbers}


def _remedy_controls(first: Stops) -> dict[str, Control]:
    stops = {**first, "off": "off"}
    start = next(iter(stops.values()))
    return {
        "cap": Control("cap (characters)", {**stops, **_stops(CAPS)}, start),
        "cache": Control("cache", {**stops, "5 minutes": "5m", "1 hour": "1h"}, start),
        "budget": Control("budget (tokens)", {**stops, **_stops(BUDGETS)}, start),
    }


class _Comparison:
    """A session, to be replayed with remedies. Its own figures are worked out only once."""

    def __init__(self, name: str, start: Session, replay: Callable[..., Session]) -> None:
        self.name, self.start, self._replay = name, start, replay
        self.cost, self.cost_text = start.cost, start.cost_text
        self._charts = content_bars(start), cost_bars(start)

    def html(self, template: str, remedies: dict[str, Any], **values: object) -> str:
        session = self._replay(**remedies) if remedies else self.start
        charts = (content_bars(session), cost_bars(session)) if remedies else self._charts
        values["charts"] = [
            bars_html(bars, outline=before.heights if remedies and before else ())
            for bars, before in zip(charts, self._charts, strict=True)
            if bars
        ]
        others = {name: value for name, value in remedies.items() if name != "budget"}
        values["same_budget"] = self._replay(**others) if others not in ({}, remedies) else None
        values["warning"] = session.source == "projected" and overflow(session, self.start)
        return render(f"views/templates/{template}", session=session, baseline=self, **values)

    def still(self) -> Chart:
        """The start, and what one move of each remedy's slider does to it."""
        budget = next((one for one in BUDGETS if one < 0.7 * max(self.start.sizes)), BUDGETS[-1])
        sessions = {self.name: self.start, "cache 5 minutes": self._replay(cache="5m")}
        sessions["cap 5,000"] = self._replay(cap=5_000)
        with suppress(KitError):  # the prefix alone can be over the budget
            sessions[f"budget {budget:,}"] = self._replay(budget=budget)
        return plot.compare(sessions)


def _starting_sizes(like: Like) -> dict[str, int]:
    usual = typical(like)
    result = SMALL_AGENT_RESULT if like is None else usual.result
    return {"prefix": usual.prefix, "reply": usual.reply, "result": result}


def _estimated(**numbers: Any) -> _Comparison:
    return _Comparison("the run with no remedy", estimate(**numbers), partial(estimate, **numbers))


def _calculation(**numbers: Any) -> str:
    remedies = {name: numbers.pop(name) for name in ("cap", "cache", "budget")}
    chosen = {name: value for name, value in remedies.items() if value != "off"}
    values = {"usual": typical(numbers["like"]), "rates": prices.rates, **numbers}
    return _estimated(**numbers).html("calculator.html", chosen, **values)


def calculator(like: Like = None, *, characters_per_token: float = BYTES_PER_TOKEN) -> Sliders:
    """Show `kit.estimate` with a slider for each number, and the sum behind the bill.

    It starts from a small agent, or from `like`: "mini", "claude-code" or a Session.

    >>> calculator = kit.calculator(like="claude-code")
    >>> calculator.controls["turns"].value = 50
    >>> "50 requests" in calculator.view.value
    True
    """
    sizes = _starting_sizes(like)
    start = _estimated(like=like, characters_per_token=characters_per_token, **sizes)
    agents: dict[str, Like] = {"small agent": None, "mini": "mini", "claude-code": "claude-code"}
    if isinstance(like, Session):
        agents["your session"] = like
    names = {model.removeprefix("claude-"): model for model in (models.MODEL, *COMPARED_MODELS)}
    densities = _stops(tenths / 10 for tenths in range(10, 51))
    controls = {
        "turns": Control("turns", _stops(range(1, 201)), 20),
        "prefix": Control("prefix (tokens)", _stops(range(500, 50_001, 500)), sizes["prefix"]),
        "reply": Control("reply (tokens)", _stops(range(50, 3_001, 50)), sizes["reply"]),
        "result": Control("result (tokens)", _stops(range(100, 30_001, 100)), sizes["result"]),
        "like": Control("start from", agents, like),
        "model": Control("model", names, models.MODEL),
        **_remedy_controls({}),
        "characters_per_token": Control("characters per token", densities, characters_per_token),
    }

    def start_again(_: object) -> None:
        with suppress(KitError):  # the view shows the message
            for name, tokens in _starting_sizes(controls["like"].value).items():
                controls[name].value = tokens

    controls["like"].observe(start_again, "value")
    return Sliders(_calculation, controls, start.still)


def what_if_sliders(session: Session) -> Sliders:
    """Show `kit.what_if` with sliders for the cap, the cache and the budget.

    >>> sliders = kit.what_if_sliders(kit.load("first-job"))
    >>> sliders.controls["cache"].value = "5m"
    >>> "less than the recording" in sliders.view.value
    True
    """
    recorded = _Comparison("the recording", session, partial(what_if, session))

    def draw(**remedies: Any) -> str:
        chosen = {name: value for name, value in remedies.items() if value is not UNCHANGED}
        return recorded.html("comparison.html", chosen)

    return Sliders(draw, _remedy_controls({"as recorded": UNCHANGED}), recorded.still)


def explore(session: Session, thread: str | None = None) -> Sliders:
    """Step through a session's turns, to see what arrived in each request and what it holds.

    >>> stepper = kit.explore(kit.estimate())
    >>> stepper.controls["turn"].value = 2
    >>> "turn 2: request 2,650 tokens" in stepper.view.value
    True
    """
    turns, bars = turns_to_show(session, thread), content_bars(session, thread=thread)
    fixed = {"bars": bars, "origin": style.source(session, thread)}

    def draw(turn: int) -> str:
        so_far = turns[: whole_number("turn", turn, most=len(turns))]
        chart = bars_html(bars, up_to=turn)
        return render("views/templates/explore.html", turns=so_far, chart=chart, **fixed)

    control = Control("turn", _stops(range(1, len(turns) + 1)), 1)
    for text, by in (("◀ back", -1), ("next ▶", 1)):
        button = ipywidgets.Button(description=text, layout={"width": "90px"})
        button.on_click(partial(control.step, by))
        control.children += (button,)
    return Sliders(draw, {"turn": control}, partial(plot.breakdown, session, thread=thread))

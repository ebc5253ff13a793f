"""What a trial is asked to do, what it measured, and trials side by side."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Literal

import msgspec

from lesson_kit.core.errors import KitError
from lesson_kit.core.text import printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from lesson_kit.views.chart import Chart

MB = 1_000_000
SOURCE = "measured, with a simulated model"

# Each fix, and the fields of `mini.Bounds` that it switches on.
FIXES = {
    "short label": ("label_characters",),
    "rare label": ("label_every",),
    "linear join": (),  # not a figure: see worker.CountingAccumulator
    "bounded queue": ("queue_bytes",),
    "output tail": ("output_characters", "output_every"),
    "event size": ("event_bytes",),
    "replay buffer": ("replay_bytes",),
    "one checkpoint": ("checkpoints",),
}
# A trial ends with one of these exit codes. It may have no memory left to say more.
OUTCOMES = {0: "finished", 3: "queue limit", 4: "memory guard", 5: "time limit", 6: "out of memory"}


class Setup(msgspec.Struct, frozen=True):
    job: str
    size: int
    fixes: tuple[str, ...]
    seconds: int
    memory_limit: int  # bytes, or 0 for none


class Sample(msgspec.Struct, array_like=True):
    """The run at one moment. Sizes are in bytes."""

    seconds: float = 0
    events: int = 0  # streamed by the model
    updates: int = 0  # published to the viewer
    published: int = 0
    delivered: int = 0
    queued: int = 0
    most_queued: int = 0
    memory: int = 0  # resident, above what the process held before the run
    context: int = 0  # the largest request so far, in tokens


class Trial(msgspec.Struct, frozen=True):
    setup: Setup
    outcome: str
    samples: list[Sample]

    @property
    def last(self) -> Sample:
        return self.samples[-1]

    @property
    def most_memory(self) -> int:
        return max(sample.memory for sample in self.samples)

    def __repr__(self) -> str:
        last = self.last
        how = "Finished" if self.outcome == "finished" else f"Stopped ({self.outcome})"
        return (
            f"{how} at event {last.events:,}, after {last.seconds:.1f} s.\n"
            f"Published {last.published / MB:,.1f} MB in {last.updates:,} updates; "
            f"the viewer received {last.delivered / MB:,.1f} MB.\n"
            f"At most {last.most_queued / MB:,.1f} MB was queued, and memory grew by "
            f"{self.most_memory / MB:,.1f} MB ({SOURCE})."
        )


def _named(trials: Mapping[str, Trial] | Trial) -> dict[str, Trial]:
    if isinstance(trials, Trial):
        return {trials.setup.job: trials}
    if not isinstance(trials, Mapping) or not trials:
        raise KitError("Pass a trial from flood.run(), or a dict of them from flood.run_each().")
    return {printable(name): trial for name, trial in trials.items()}


def table(trials: Mapping[str, Trial] | Trial) -> "pd.DataFrame":
    """Make a table with a row for each trial. The queue and the memory are at their largest.

    >>> kit.flood.table(kit.flood.run(size=300))["outcome"].tolist()
    ['finished']
    """
    import pandas as pd

    from lesson_kit.core import frames

    rows = {
        name: {
            "outcome": trial.outcome,
            "context tokens": trial.last.context,
            "events": trial.last.events,
            "updates": trial.last.updates,
            "published MB": round(trial.last.published / MB, 2),
            "queued MB": round(trial.last.most_queued / MB, 2),
            "memory MB": round(trial.most_memory / MB, 1),
        }
        for name, trial in _named(trials).items()
    }
    return frames.table(pd.DataFrame.from_dict(rows, orient="index"), SOURCE, numbered=False)


def plot(
    trials: Mapping[str, Trial] | Trial,
    what: Literal["queued", "memory"] = "queued",
    ax: "Axes | None" = None,
) -> "Chart":
    """Draw the queued bytes, or the memory, against the events that the model has streamed.

    >>> kit.flood.plot(kit.flood.run(size=3_000)).title
    'The queue reached ... MB'
    """
    from lesson_kit.views.chart import End, drawing
    from lesson_kit.views.style import BAD, CURVES

    if what not in ("queued", "memory"):
        raise KitError(f"what must be 'queued' or 'memory', not {what!r}.")
    trials, peaks = _named(trials), []
    ends: list[End] = []
    with drawing(ax) as chart:
        for (name, trial), colour in zip(trials.items(), cycle(CURVES[1:] + CURVES[:1])):
            events = [sample.events for sample in trial.samples]
            values = [getattr(sample, what) / MB for sample in trial.samples]
            # Later lines are thinner, so that one drawn over another does not hide it.
            width = 2 + 1.2 * min(4, len(trials) - 1 - len(ends))
            chart.ax.plot(events, values, color=colour, linewidth=width, clip_on=False, zorder=3)
            peaks.append(round(max(values), 2))
            label = f"{name}: {peaks[-1]:.3g} MB"
            if trial.outcome != "finished":
                chart.ax.plot(events[-1], values[-1], "X", color=BAD, markersize=11, zorder=4)
                label += f"\n{trial.outcome}"
            ends.append(End(values[-1], label, colour, events[-1]))
        most_events = max(trial.last.events for trial in trials.values())
        chart.ax.set(xlabel="events streamed by the model", xlim=(0, 1.02 * most_events or 1))
        chart.ax.xaxis.set_major_formatter("{x:,.0f}")
        is_queue = what == "queued"
        chart.scale(
            f"{'waiting for the viewer' if is_queue else 'memory added'} (MB)", 1.08 * max(peaks)
        )
        chart.label_ends(ends)
        title = f"{'The queue reached' if is_queue else 'Memory grew by'} {max(peaks):.3g} MB"
        if len(peaks) > 1:
            title += f" at worst, and {min(peaks):.3g} MB at best"
        return chart.finish(title, SOURCE, "; ".join(e.text.replace("\n", ", ") for e in ends))

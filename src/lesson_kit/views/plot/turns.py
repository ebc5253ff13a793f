"""Charts with a bar for each request."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from matplotlib.axes import Axes
from msgspec.structs import replace

from lesson_kit.analysis.composition import Grouping, contents, ranked_calls
from lesson_kit.errors import KitError, whole_number
from lesson_kit.session import Session
from lesson_kit.text import dollars
from lesson_kit.turn import KINDS, Part, Turn
from lesson_kit.views.chart import MOST_SEPARATE_BARS, Chart, Series, drawing
from lesson_kit.views.palette import FAINT, LOOKS, REQUEST, TOOL_SHADES
from lesson_kit.views.plot.events import mark_events
from lesson_kit.views.wording import count, label, percent, source, turns_to_show

_TOKENS = "request size (tokens)"
_OTHERS = "other results"


def sizes(
    session: Session,
    ax: Axes | None = None,
    *,
    budget: int | None = None,
    quiz: bool = False,
    thread: str | None = None,
) -> Chart:
    """The staircase. With `quiz`, bare bars to estimate the total from."""
    turns = turns_to_show(session, thread)
    budget = None if budget is None else whole_number("budget", budget, most=10**9)
    heights = [turn.size for turn in turns]
    arrived = [0 if quiz else _new_results(turn) for turn in turns]
    carried = [size - new for size, new in zip(heights, arrived, strict=True)]
    with drawing(ax) as chart:
        layers = [
            Series("the rest of the request" if any(arrived) else "", REQUEST, carried),
            Series("tool results new this turn", LOOKS["tool_result"].colour, arrived),
        ]
        chart.stack(layers, _TOKENS, at_least=budget or 0)
        if budget:
            chart.level(budget, f"budget\n{budget:,}")
        if quiz:
            title = f"{count(len(turns), 'request')}: how many tokens were sent in all?"
            shown = ", ".join(f"{size:,}" for size in heights[:MOST_SEPARATE_BARS])
            details = f"The first bars, in order: {shown}."
        else:
            title, details = _growth(heights, budget), mark_events(chart, turns, heights)
        return chart.finish(title, source(session, thread), details)


def _new_results(turn: Turn) -> int:
    tokens = sum(part.tokens for part in turn.added if part.kind == "tool_result")
    return max(0, min(tokens, turn.size))


def _growth(heights: Sequence[int], budget: int | None) -> str:
    first, last, peak = heights[0], heights[-1], max(heights)
    if budget and peak > budget:
        number = next(number for number, size in enumerate(heights, 1) if size > budget)
        return f"Turn {number:,} passed the budget; the last request was {last:,} tokens"
    if min(heights) == peak:
        return f"{'The one' if len(heights) == 1 else 'Every'} request was {peak:,} tokens"
    if last < peak:
        return f"Requests peaked at {peak:,} tokens and ended at {last:,}"
    return f"Requests grew from {first:,} to {last:,} tokens in {len(heights):,} turns"


def input_parts(session: Session, ax: Axes | None = None, *, thread: str | None = None) -> Chart:
    """Each request as usage reports it: read from the cache, written to it, and neither."""
    turns = turns_to_show(session, thread)
    if any("cache_split" in turn.gaps for turn in turns):
        raise KitError("This session has sizes but no cache split; try kit.plot.sizes.")
    fields = {
        "cache_read": "cache_read_input_tokens",
        "cache_write": "cache_creation_input_tokens",
        "input": "input_tokens",
    }
    layers = [
        Series(field, LOOKS[part].colour, [getattr(turn.usage, field) for turn in turns])
        for part, field in fields.items()
    ]
    largest = max(reversed(turns), key=lambda turn: turn.size)
    uncached = largest.usage.input_tokens
    if all(turn.size == turn.usage.input_tokens for turn in turns):
        title = "Nothing was cached, so input_tokens is the whole request"
    else:
        title = f"input_tokens said {uncached:,} when the request was {largest.size:,} tokens"
    with drawing(ax) as chart:
        chart.stack(layers, _TOKENS)
        if uncached < largest.size:
            # As a layer it is too thin to see, which is the point.
            name, colour, values = layers[-1]
            chart.ax.plot(range(1, len(turns) + 1), values, color=colour, clip_on=False, zorder=4)
            chart.label_ends([(values[-1], f"{name}\n{values[-1]:,}", colour)])
        sums = ", ".join(f"{layer.name} {sum(layer.values):,}" for layer in layers)
        return chart.finish(title, source(session, thread), f"Summed over the turns: {sums}.")


def breakdown(
    session: Session, ax: Axes | None = None, *, by: Grouping = "kind", thread: str | None = None
) -> Chart:
    """What each request held, with tool results together, by `tool` or by `call`."""
    turns = turns_to_show(session, thread)
    layers = holdings(session, by, thread)
    heights = [turn.size for turn in turns]
    sent = {layer.name: sum(layer.values) for layer in layers}
    singled_out = [layer.name for layer in layers if layer.colour in TOOL_SHADES[:-1]]
    most = max(singled_out if by != "kind" and singled_out else sent, key=sent.__getitem__)
    title = f"{percent(sent[most], sum(heights))} of all tokens sent: {most}"
    with drawing(ax, height=4.5 if by == "kind" else 5) as chart:
        chart.stack(layers, _TOKENS)
        if any(min(layer.values) < 0 for layer in layers):
            name = "size, less what hangs below"
            numbers = range(1, len(turns) + 1)
            chart.ax.step(numbers, heights, where="mid", color=FAINT, linewidth=1.2, label=name)
        shares = ", ".join(f"{name} {percent(part, sum(heights))}" for name, part in sent.items())
        details = f"Shares of all tokens sent: {shares}. {mark_events(chart, turns, heights)}"
        return chart.finish(title, source(session, thread), details)


def holdings(session: Session, by: Grouping, thread: str | None) -> list[Series]:
    turns = session.thread(thread)
    looks = {kind: tuple(LOOKS[kind]) for kind in KINDS}
    if by in ("tool", "call"):
        turns, names = _keep_largest(replace(session, turns=turns), by)
        unexplained = looks.pop("unexplained")
        looks |= {name: (name, shade) for name, shade in zip(names, TOOL_SHADES, strict=False)}
        looks |= {_OTHERS: (_OTHERS, TOOL_SHADES[-1]), "unexplained": unexplained}
        by = "tool"
    held = list(contents(turns, by))
    layers = [Series(*look, [row.get(key, 0) for row in held]) for key, look in looks.items()]
    return [layer for layer in layers if any(layer.values)] or layers[:1]


def _keep_largest(session: Session, by: Grouping) -> tuple[list[Turn], list[str]]:
    """The turns with the few largest tools or calls named as tools, and the rest merged."""

    def name(part: Part, number: int) -> str:
        if by == "call":
            return f"{label(part.label, 30)} (turn {number:,})"
        return f"{label(part.tool, 30) or 'tool'} results"

    sent: Counter[str] = Counter()
    for call in ranked_calls(session):
        sent[name(call.part, call.turn)] += call.tokens_sent
    names = [key for key, _ in sent.most_common(len(TOOL_SHADES) - 1)]

    def renamed(part: Part, number: int) -> Part:
        return replace(part, tool=key if (key := name(part, number)) in names else _OTHERS)

    return [
        replace(turn, added=tuple(renamed(part, number) for part in turn.added))
        for number, turn in enumerate(session.turns, 1)
    ], names


def cost(session: Session, ax: Axes | None = None, *, thread: str | None = None) -> Chart:
    """What each request cost, by what the money paid for."""
    turns = turns_to_show(session, thread)
    costs = [session.cost_of(turn) for turn in turns]
    parts = ("cache_read", "cache_write", "input", "output", "web_search")
    amounts = {part: [getattr(one, part, Decimal(0)) for one in costs] for part in parts}
    spent = {LOOKS[part].name: sum(amounts[part], Decimal(0)) for part in parts}
    total, most = sum(spent.values(), Decimal(0)), max(spent, key=spent.__getitem__)
    unpriced = [number for number, one in enumerate(costs, 1) if one is None]
    with drawing(ax) as chart:
        if len(unpriced) == len(turns):
            chart.ax.set_axis_off()
            why = "There is no price for the model, or no cache split.\nSee kit.set_price."
            chart.ax.text(0.5, 0.5, why, ha="center", transform=chart.ax.transAxes)
            return chart.finish("The cost is unknown", source(session, thread), why)
        layers = [Series(*LOOKS[part], list(map(float, amounts[part]))) for part in parts]
        chart.stack(layers, "dollars per request")
        if unpriced:
            chart.ax.plot(
                unpriced, [0] * len(unpriced), "x", color=FAINT, clip_on=False, label="unknown"
            )
        bound = "at least " if unpriced or any("output" in turn.gaps for turn in turns) else ""
        title = (
            f"{count(len(turns), 'request')} cost {bound}{dollars(total)}, "
            f"{percent(float(spent[most]), float(total))} of it for {most}"
        )
        events = mark_events(chart, turns, [float(one.total) if one else 0 for one in costs])
        paid = ", ".join(f"{name} {dollars(amount)}" for name, amount in spent.items() if amount)
        return chart.finish(title, source(session, thread), f"In all: {paid}. {events}")

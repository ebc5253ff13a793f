"""Charts with a bar for each request."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

from matplotlib.axes import Axes

from lesson_kit.analysis.breakdown import Grouping, unbroken_runs
from lesson_kit.analysis.estimate import pencil_rule
from lesson_kit.analysis.forecast import Forecast
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.session import Session
from lesson_kit.core.settings import MAX_TOKENS
from lesson_kit.core.text import several
from lesson_kit.core.turn import Turn
from lesson_kit.views import style
from lesson_kit.views.bars import (
    Bars,
    Layer,
    content_bars,
    cost_bars,
    input_bars,
    size_bars,
    turns_to_show,
)
from lesson_kit.views.chart import MAX_SEPARATE_BARS, Chart, End, drawing, nothing
from lesson_kit.views.style import BAD, FAINT, LOOKS, REQUEST, RESTARTS, SIZE_UNIT, percent, source


def _draw(chart: Chart, bars: Bars, turns: Sequence[Turn], *, at_least: float = 0) -> str:
    """Draw `bars`, with their jump and the restarts marked. Returns the same in words."""
    chart.stack(bars.layers, bars.unit, at_least=at_least)
    heights, words = bars.heights, [bars.details]
    if bars.jump:
        number, cause = bars.jump
        chart.point_out(number, heights[number - 1], cause)
        words.append(f"Turn {number:,} stands out: {cause}.")
    for name, marker in zip(dict.fromkeys(RESTARTS.values()), "vX", strict=True):
        at = [
            n for n, turn in enumerate(turns, 1) if turn.restart and RESTARTS[turn.restart] == name
        ]
        if at:
            tops = [heights[number - 1] + 0.03 * chart.ax.get_ylim()[1] for number in at]
            chart.ax.plot(at, tops, marker, color=FAINT, markersize=8, label=name)
            words.append(f"{name.capitalize()}: {several(len(at), 'time')}, first at turn {at[0]}.")
    return " ".join(filter(None, words))


def sizes(
    session: Session,
    ax: Axes | None = None,
    *,
    budget: int | None = None,
    quiz: bool = False,
    thread: str | None = None,
) -> Chart:
    """Draw the size of each request, and name the biggest jump. `quiz` draws only the bars.

    >>> kit.plot.sizes(kit.estimate(turns=20), budget=30_000)
    <Chart: Turn 19 passed the budget; requests reached 32,350 tokens>
    """
    turns, bars = turns_to_show(session, thread), size_bars(session, thread)
    budget = 0 if budget is None else whole_number("budget", budget, most=MAX_TOKENS)
    if quiz:
        listed = ", ".join(f"{size:,}" for size in bars.heights[:MAX_SEPARATE_BARS])
        plain = [Layer("", REQUEST, bars.heights)]
        bars = Bars("The size of each request", SIZE_UNIT, plain, f"The bars are {listed}.")
    elif 0 < budget < max(bars.heights):
        over = next(number for number, turn in enumerate(turns, 1) if turn.size > budget)
        left = [turn.size for turn in turns[over:] if turn.compacted]
        then = f"compaction left {left[0]:,}" if left else f"requests reached {max(bars.heights):,}"
        bars = bars._replace(title=f"Turn {over:,} passed the budget; {then} tokens")
    with drawing(ax) as chart:
        details = _draw(chart, bars, turns, at_least=budget)
        if budget:
            chart.level(budget, f"budget\n{budget:,}")
        if quiz:
            chart.ax.locator_params("y", nbins=16)  # enough lines to read heights with a pencil
        return chart.finish(bars.title, source(session, thread), details)


def breakdown(
    session: Session, ax: Axes | None = None, *, by: Grouping = "kind", thread: str | None = None
) -> Chart:
    """Draw what each request held: by "kind", or with the largest results by "tool" or "call".

    >>> kit.plot.breakdown(kit.estimate(turns=20))
    <Chart: 85% of all tokens sent came from tool results>
    """
    bars = content_bars(session, by, thread)
    with drawing(ax) as chart:
        details = _draw(chart, bars, session.thread(thread))
        return chart.finish(bars.title, source(session, thread), details)


def cost(session: Session, ax: Axes | None = None, *, thread: str | None = None) -> Chart:
    """Draw what each request cost, and what the money paid for. An unknown cost is a cross.

    >>> kit.plot.cost(kit.estimate(turns=20))
    <Chart: 20 requests cost $1.39, 96% of it for uncached input>
    """
    turns, bars = turns_to_show(session, thread), cost_bars(session, thread)
    if bars is None:
        why = "The model has no known price, or the source does not say what was cached."
        return nothing(ax, "The cost is unknown", source(session, thread), why)
    with drawing(ax) as chart:
        details = _draw(chart, bars, turns)
        if at := [number for number, turn in enumerate(turns, 1) if not session.cost_of(turn)]:
            chart.ax.plot(at, [0] * len(at), "x", color=FAINT, clip_on=False, label="unknown")
        return chart.finish(bars.title, source(session, thread), details)


def input_parts(session: Session, ax: Axes | None = None, *, thread: str | None = None) -> Chart:
    """Draw each request as usage reports it: read from the cache, written to it, and neither.

    >>> kit.plot.input_parts(kit.estimate(turns=20))
    <Chart: Nothing was cached, so input_tokens is the whole request>
    """
    bars = input_bars(session, turns_to_show(session, thread))
    name, colour, uncached = bars.layers[-1]
    with drawing(ax) as chart:
        chart.stack(bars.layers, bars.unit)
        if uncached != bars.heights:  # as a layer it may be too thin to see
            chart.line(uncached, colour)
            chart.label_ends([End(uncached[-1], f"{name}\n{uncached[-1]:,}", colour)])
        return chart.finish(bars.title, source(session, thread), bars.details)


def total(session: Session, ax: Axes | None = None, *, thread: str | None = None) -> Chart:
    """Draw the staircase, whose area is the total, and the pencil rule's rectangle over it.

    >>> kit.plot.total(kit.estimate(turns=40))
    <Chart: 40 turns sent 1,327,000 tokens, 4.0 times as many as the first 20>
    """
    heights = [turn.size for turn in turns_to_show(session, thread)]
    turns, half = len(heights), len(heights) // 2
    early, late = heights[:half] + [0] * (turns - half), [0] * half + heights[half:]
    layers = [
        Layer(f"area of the first {several(half, 'bar')}: {sum(early):,} tokens", FAINT, early),
        Layer(f"area of the last {turns - half:,}: {sum(late):,} tokens", REQUEST, late),
    ]
    title = f"{several(turns, 'turn')} sent {sum(heights):,} tokens"
    if sum(early):
        title += f", {sum(heights) / sum(early):,.1f} times as many as the first {half:,}"
    rule = pencil_rule(turns, heights[0], heights[-1])
    rectangle = f"turns × the average of the first and last bar: {rule:,} tokens"
    with drawing(ax) as chart:
        chart.stack(layers, SIZE_UNIT)
        chart.ax.stairs(
            [rule / turns], [0.5, turns + 0.5], color=BAD, ls="--", lw=2, label=rectangle
        )
        details = "; ".join([*(layer.name for layer in layers), rectangle])
        return chart.finish(title, source(session, thread), f"The {details}.")


def task_share(session: Session, ax: Axes | None = None) -> Chart:
    """Draw the user's first message as a share of each request.

    >>> kit.plot.task_share(kit.load("first-job"))
    <Chart: The task was ...% of the request at first, and ...% by turn 20>
    """
    turns, shares, first = turns_to_show(session), [], 0
    for _, run in unbroken_runs(turns):
        task = sum(p.tokens for p in run[0].added if p.kind == "user" and not p.target)
        first = first or task  # a restart may wrap the task in other words
        shares += [100 * min(task, first, turn.size) / max(1, turn.size) for turn in run]
    if not shares[0]:
        why = "The source does not say which part of the first request was the task."
        return nothing(ax, "The task's share is unknown", source(session), why)
    with drawing(ax) as chart:
        chart.stack([Layer("", LOOKS["user"].colour, shares)], "% of the request")
        least = min(filter(None, shares))
        title = f"The task was {percent(shares[0], 100)} of the request"
        if at := shares.index(least):
            title += f" at first, and {percent(least, 100)} by turn {at + 1:,}"
            chart.point_out(at + 1, least, f"{percent(least, 100)} of {turns[at].size:,} tokens")
        return chart.finish(title, source(session), "There is a bar for each turn.")


def guess(
    sizes: Session | Sequence[int], guesses: Sequence[float], ax: Axes | None = None
) -> Chart:
    """Draw a guess for each request, such as characters ÷ 4 gives, against the real sizes.

    >>> kit.plot.guess([1000, 4000], [50, 400])
    <Chart: The last guess was 400 tokens, 10% of the real 4,000>
    """
    heights, guessed = _token_counts("sizes", sizes), _token_counts("guesses", guesses)
    if len(guessed) != len(heights):
        raise KitError(f"Give one guess for each of {len(heights):,} turns, not {len(guessed):,}.")
    last, real = guessed[-1], heights[-1]
    title = f"The last guess was {last:,.0f} tokens, {percent(last, real)} of the real {real:,.0f}"
    from_a_loop = "sizes from usage: simulated, unless the loop ran live"
    with drawing(ax) as chart:
        chart.stack([Layer("size, from usage", REQUEST, heights)], SIZE_UNIT, at_least=max(guessed))
        chart.line(guessed, BAD, label="characters ÷ 4")
        details = f"The guesses sum to {sum(guessed):,.0f} and the sizes to {sum(heights):,.0f}."
        origin = source(sizes) if isinstance(sizes, Session) else from_a_loop
        return chart.finish(title, origin, details)


def forecast(
    forecast: Forecast, actual: Session | Sequence[int] | None = None, ax: Axes | None = None
) -> Chart:
    """Draw the sizes seen, the sizes expected with their range, and what really followed.

    >>> kit.plot.forecast(kit.forecast([1200, 2900, 4100], turns=20))
    <Chart: 20 turns should send about ... tokens>
    """
    if not isinstance(forecast, Forecast):
        raise KitError(f"Pass what kit.forecast returns, not a {type(forecast).__name__}.")
    turns, seen = len(forecast.sizes), len(forecast.seen)
    origin = f"projected from the first {several(seen, 'request')}"
    if isinstance(actual, Session):
        origin = style.credited(f"{origin} · actual: {actual.provenance}", [actual])
    happened = [] if actual is None else _token_counts("actual", actual)[:turns]
    rounded = int(float(f"{forecast.total:.3g}"))
    title = f"{several(turns, 'turn')} should send about {rounded:,} tokens"
    if len(happened) == turns:
        side = "inside" if forecast.low <= sum(happened) <= forecast.high else "outside"
        title = f"{several(turns, 'turn')} sent {sum(happened):,.0f} tokens, {side} the 80% range"
    expected = f"forecast: {forecast.total:,} tokens in all"
    likely = f"80% range: {forecast.low:,} to {forecast.high:,} in all"
    with drawing(ax) as chart:
        known = Layer("requests seen", REQUEST, [*forecast.seen, *[0] * (turns - seen)])
        chart.stack([known], SIZE_UNIT, at_least=0.9 * max([*forecast.high_sizes, *happened]))
        if happened:
            name = f"actual: {sum(happened):,.0f} tokens in {several(len(happened), 'turn')}"
            chart.line(happened, BAD, label=name)
        to_come, blue = range(seen, turns + 1), style.CURVES[2]
        low, high = forecast.low_sizes[seen - 1 :], forecast.high_sizes[seen - 1 :]
        chart.ax.plot(to_come, forecast.sizes[seen - 1 :], "--", color=blue, label=expected)
        chart.ax.fill_between(to_come, low, high, color=blue, alpha=0.17, linewidth=0, label=likely)
        return chart.finish(title, origin, f"The {expected}; {likely}.")


def _token_counts(name: str, given: object) -> list[float]:
    """A session's sizes, or a list, column or generator of counts."""
    given = given.sizes if isinstance(given, Session) else given
    counts = list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping) else []
    if not counts or not all(isinstance(one, Real) and 0 <= float(one) <= 1e15 for one in counts):
        raise KitError(f"{name} must be a list of token counts, one for each turn.")
    return counts

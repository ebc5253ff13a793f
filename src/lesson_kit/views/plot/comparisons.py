"""Charts that set things side by side: sessions, calls, remedies, limits and models."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from matplotlib.axes import Axes

from lesson_kit.analysis.breakdown import contents, ranked_calls, tokens_sent_by_kind
from lesson_kit.analysis.remedies import ranked_remedies
from lesson_kit.analysis.what_if import ASSUMPTION, assumptions
from lesson_kit.core import models, settings
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.session import Session
from lesson_kit.core.text import dollars, several
from lesson_kit.core.turn import KINDS
from lesson_kit.counting.text import count_text
from lesson_kit.views import style
from lesson_kit.views.bars import NEVER_READ, Layer, input_bars, turns_to_show
from lesson_kit.views.chart import Chart, End, drawing, nothing
from lesson_kit.views.style import BAD, CURVES, FAINT, GOOD, LOOKS, REQUEST, label, percent

type Sessions = Session | Mapping[str, Session] | Sequence[Session]

RULE_OF_THUMB, MAX_TEXTS = 4, 10
# Scores by thousands of tokens. A question with almost no context stands at 0.5.
PUBLISHED: dict[str, dict[float, float]] = {
    "Claude 3.5 Sonnet\n200K window; NoLiMa, 2025": (
        {0.5: 87.6, 1: 85.4, 2: 84.0, 4: 77.6, 8: 61.7, 16: 45.7, 32: 29.8}
    ),
    "GPT-4.1\n1M window; NoLiMa, 2025": (
        {0.5: 97.0, 1: 95.6, 2: 95.2, 4: 91.7, 8: 87.5, 16: 84.9, 32: 79.8, 64: 69.7, 128: 64.7}
    ),
    "Claude Opus 4.6\n1M window; MRCR v2, 2026": {256: 93.0, 1000: 76.0},
}
_PUBLISHED_IN = """published, not measured here; do not compare the two tests' scores
NoLiMa: Modarressi et al., ICML 2025, arXiv:2502.05167
MRCR v2, 8 needles, max effort: Claude Opus 4.6 system card, section 2.18"""


def _named(given: Iterable[Sessions]) -> list[tuple[str, Session]]:
    """Sessions, lists of them or dicts of label to session, as (label, session) pairs."""
    pairs: list[tuple[str, Session]] = []
    for one in given:
        if isinstance(one, Mapping):
            pairs += one.items()
        else:
            pairs += [("", each) for each in (one if isinstance(one, Sequence) else [one])]
    for _, session in pairs:
        turns_to_show(session)
    if not 1 <= len(pairs) <= len(CURVES):
        raise KitError(f"A chart can compare 1 to {len(CURVES)} sessions, not {len(pairs):,}.")
    return [(label(name or session.name, 34), session) for name, session in pairs]


def _sources(named: Sequence[tuple[str, Session]]) -> str:
    names: dict[str, list[str]] = {}
    for name, session in named:
        names.setdefault(style.provenance(session), []).append(name)
    words = [f"{', '.join(of)}: {how}" if len(names) > 1 else how for how, of in names.items()]
    if len(named) == 1:
        words.insert(0, label(named[0][1].name, 90))
    if any(len(session.threads) > 1 for _, session in named):
        words.append("includes every thread")
    return style.credited(" · ".join(words), (session for _, session in named))


def _listed(names: Iterable[str], notes: Iterable[str]) -> str:
    return "; ".join(f"{name}: {note}" for name, note in zip(names, notes, strict=True)) + "."


def _height(rows: int) -> float:
    return 1.6 + 0.56 * rows


def compare(*sessions: Sessions, ax: Axes | None = None) -> Chart:
    """Draw the sizes of up to seven sessions. The title compares the best other with the first.

    >>> kit.plot.compare({"plain": kit.estimate(), "short": kit.estimate(turns=10)})
    <Chart: “short” costs 74% less than “plain”>
    """
    named = _named(sessions)
    names, totals = [name for name, _ in named], [style.totals(one) for _, one in named]
    curves = [session.sizes for _, session in named]
    priced = all(session.cost and not session.cost_is_lower_bound for _, session in named)
    before, *after = (float(one.cost or 0) if priced else one.tokens_sent for _, one in named)
    title = totals[0]
    if after:
        best, change = names[1 + after.index(min(after))], style.change(min(after), before)
        title = f"“{best}” {'costs' if priced else 'sends'} {change} “{names[0]}”"
    with drawing(ax) as chart:
        chart.by_turn(max(map(len, curves)), style.SIZE_UNIT, 1.05 * max(map(max, curves)))
        for index, curve in enumerate(curves):
            # Caching leaves the sizes as they were, so a curve that a later one hides is broad.
            hidden = any(_close(curve, later) for later in curves[index + 1 :])
            look = {"linewidth": 9, "alpha": 0.35} if hidden else {}
            key = f"“{names[index]}”: {totals[index]}"
            chart.line(curve, CURVES[index], marker="o" * (len(curve) == 1), label=key, **look)
        return chart.finish(title, _sources(named), _listed(names, totals))


def _close(one: Sequence[int], other: Sequence[int]) -> bool:
    return all(abs(a - b) <= 0.01 * b for a, b in zip(one, other, strict=False))


def shares(*sessions: Sessions, ax: Axes | None = None) -> Chart:
    """Draw how each session's tokens divide between the prefix, replies and tool results.

    >>> kit.plot.shares({"small": kit.estimate(), "heavy": kit.estimate(prefix=30_000)})
    <Chart: Tool results were 31% to 85% of all tokens sent>
    """
    named = _named(sessions)
    names, sent = [name for name, _ in named], [tokens_sent_by_kind(one) for _, one in named]
    share = {k: [100 * row.get(k, 0) / (sum(row.values()) or 1) for row in sent] for k in KINDS}
    used = [kind for kind in KINDS if any(share[kind])]
    ends = dict.fromkeys(percent(end(share["tool_result"]), 100) for end in (min, max))
    title = f"Tool results were {' to '.join(ends)} of all tokens sent"
    with drawing(ax, height=_height(len(named))) as chart:
        drawn = chart.rows(names, [Layer(*LOOKS[k], share[k]) for k in used], "% of tokens sent")
        for kind, bars in zip(used, drawn, strict=True):
            texts = [percent(one, 100) if one >= 7 else "" for one in share[kind]]
            ink = "white" if kind in ("model", "user") else "black"
            chart.ax.bar_label(bars, texts, label_type="center", color=ink, weight="bold")
        notes = [style.shares_of({LOOKS[k].name: row[k] for k in row}) for row in sent]
        title = title if "tool_result" in used else "No tool results are recorded"
        return chart.finish(title, _sources(named), _listed(names, notes))


def calls(session: Session, ax: Axes | None = None, *, most: int = 5) -> Chart:
    """Draw the most expensive tool results: their size, times how often they were sent.

    >>> kit.plot.calls(kit.estimate(turns=20, big_reads={5: 30_000}))
    <Chart: A result of 30,000 tokens was sent 16 times: 480,000 tokens>
    """
    origin = _sources(_named([session]))
    top = ranked_calls(session)[: whole_number("most", most, most=30)]
    if not top:
        return nothing(ax, "No tool results", origin, "The source records no tool result.")
    with drawing(ax, height=_height(len(top))) as chart:
        layers = [
            Layer("sent the first time", style.TOOL_SHADES[1], [call.part.tokens for call in top]),
            Layer("sent again", style.TOOL_SHADES[0], [c.tokens_sent - c.part.tokens for c in top]),
        ]
        names = [style.call_name(call) for call in top]
        notes = [f"{c.part.tokens:,} × {c.times_sent:,}, cost {dollars(c.cost)}" for c in top]
        chart.rows(names, layers, "tokens sent", notes)
        sent = f"was sent {several(top[0].times_sent, 'time')}: {top[0].tokens_sent:,} tokens"
        title = f"A result of {top[0].part.tokens:,} tokens {sent}"
        return chart.finish(title, origin, _listed(names, notes))


def strips(session: Session, ax: Axes | None = None, *, most: int = 3) -> Chart:
    """Draw the first requests from start to end: read from the cache, written, or at full price.

    >>> kit.plot.strips(kit.estimate(turns=20, cache="5m"))
    <Chart: 20 requests cost $0.28, and read 90% of their tokens from the cache>
    """
    origin, turns = _sources(_named([session])), session.turns
    shown, layers = turns[: whole_number("most", most, most=30)], input_bars(session, turns).layers
    read, written, _ = (sum(layer.values) for layer in layers)
    finding = f"read {percent(read, session.tokens_sent)} of their tokens from the cache"
    if not read:
        finding = f"the cache was {NEVER_READ}" if written else "nothing was cached"
    title = f"{several(len(turns), 'request')} cost {session.cost_text}, and {finding}"
    renamed = zip(("read", "written", "full price"), layers, strict=True)
    layers = [Layer(name, one.colour, one.values[: len(shown)]) for name, one in renamed]
    names = [
        f"request {row + 1}: " + ", ".join(f"{one.values[row]:,} {one.name}" for one in layers)
        for row in range(len(shown))
    ]
    held = {name: contents(thread) for name, thread in session.threads.items()}
    prefixes = [next(held[turn.thread]).get("prefix", 0) for turn in shown]
    with drawing(ax, height=_height(len(shown))) as chart:
        chart.rows(names, layers, "tokens from the start of the request")
        below = [row + 0.31 for row in range(len(shown))]
        chart.ax.plot(prefixes, below, "k^", clip_on=False, label="where the messages begin")
        return chart.finish(title, origin, f"{'; '.join(names)}.")


def remedies(session: Session, ax: Axes | None = None) -> Chart:
    """Draw what the session would cost with each remedy, or its tokens if a price is unknown.

    >>> kit.plot.remedies(kit.load("first-job"))
    <Chart: “...” saves $...>
    """
    ranked = ranked_remedies(session)
    priced = [remedy for remedy in ranked if remedy.saved is not None]
    ranked = priced or ranked
    dollars_before = (ranked[0].cost or 0) + (ranked[0].saved or Decimal(0))
    before = float(dollars_before) if priced else session.tokens_sent
    after = [float(one.cost or 0) if priced else one.tokens_sent for one in ranked]
    colours = [
        BAD if amount > before or not remedy.fits else GOOD if amount < before else REQUEST
        for remedy, amount in zip(ranked, after, strict=True)
    ]
    names = ["no change", *(label(remedy.name, 80) for remedy in ranked)]
    notes = [dollars(dollars_before) if priced else f"{before:,} tokens"]
    notes += [(f"{dollars(one.cost)}: " if priced else "") + style.saving(one) for one in ranked]
    title = f"“{names[1]}” {style.saving(ranked[0])}"
    bound = " · the real costs may be higher" if session.cost_is_lower_bound else ""
    origin = "\n".join([f"{label(session.name)} · {ASSUMPTION}{bound}", *assumptions(session)])
    with drawing(ax, height=_height(len(names))) as chart:
        unit = "dollars for the session" if priced else "tokens sent"
        [bars] = chart.rows(names, [Layer("", REQUEST, [before, *after])], unit, notes)
        for bar, colour in zip(bars[1:], colours, strict=True):
            bar.set_facecolor(colour)
        title = title if colours[0] == GOOD else "None of these would help"
        return chart.finish(title, style.credited(origin, [session]), _listed(names, notes))


def window(session: Session, ax: Axes | None = None, *, budget: int | None = None) -> Chart:
    """Draw the model's window, the budget (by default mini's) and the largest request, to scale.

    >>> kit.plot.window(kit.estimate(turns=20))
    <Chart: The largest request was 3% of the window, and 22% of the budget>
    """
    origin, peak = _sources(_named([session])), session.peak
    model = next(turn.model for turn in session.turns if turn.size == peak)
    if model is None:
        raise KitError("This session does not name its model, so its window is unknown.")
    limit = settings.budget_or_usual(budget)
    names = [f"the window of {label(model)}", "the budget", "the largest request"]
    tokens = [models.window(model), limit, peak]
    notes = [f"{amount:,}" for amount in tokens]
    shares = f"{percent(peak, tokens[0])} of the window, and {percent(peak, limit)} of the budget"
    with drawing(ax, height=_height(len(names))) as chart:
        [bars] = chart.rows(names, [Layer("", REQUEST, tokens)], "tokens", notes)
        bars[0].set_facecolor(style.PALE)
        bars[1].set_facecolor(FAINT)
        return chart.finish(f"The largest request was {shares}", origin, _listed(names, notes))


def characters_per_token(texts: Mapping[str, str], ax: Axes | None = None) -> Chart:
    """Draw the characters per token of up to ten texts, on older and on newer models.

    >>> kit.plot.characters_per_token({"words": "A plain sentence. " * 9, "digits": "1,2 " * 9})
    <Chart: One token was ... to ... characters>
    """
    if not isinstance(texts, Mapping) or not 1 <= len(texts) <= MAX_TEXTS:
        raise KitError(f"texts must be a dict of 1 to {MAX_TEXTS} labels, each with its text.")
    for name, text in texts.items():
        if not isinstance(text, str) or not text.strip():
            raise KitError(f"The text for {label(name)!r} must be a string with something in it.")
    names = [label(name, 70 // len(texts)) for name in texts]
    older, newer = (
        [len(text) / max(1, count_text(text, model)) for text in texts.values()]
        for model in (models.OLDER_MODEL, models.COURSE_MODEL)
    )
    layers = Layer("models up to 4.6", REQUEST, older), Layer("4.7 and later", CURVES[0], newer)
    with drawing(ax) as chart:
        for shift, (name, colour, values) in zip((-0.2, 0.2), layers, strict=True):
            places = [place + shift for place in range(len(names))]
            bars = chart.ax.bar(places, values, 0.38, color=colour, label=name)
            behind = {"facecolor": chart.ax.get_facecolor(), "linewidth": 0, "pad": 0.5}
            chart.ax.bar_label(bars, fmt="{:.1f}", padding=3, bbox=behind)
        chart.ax.set_xticks(range(len(names)), names, parse_math=False)
        chart.scale("characters per token", 1.15 * max(*older, *newer, RULE_OF_THUMB))
        chart.level(RULE_OF_THUMB, f"rule of\nthumb: {RULE_OF_THUMB}")
        title = f"One token was {min(older + newer):.1f} to {max(older + newer):.1f} characters"
        notes = map("{:.1f} on older models, {:.1f} on newer".format, older, newer)
        return chart.finish(title, "simulated: counted offline with ctok", _listed(names, notes))


def quality(ax: Axes | None = None) -> Chart:
    """Draw published test scores against the length of the input.

    >>> kit.plot.quality()
    <Chart: Scores fell by 17 to 58 points as the input grew>
    """
    lengths = {0.5: "short", 2: "2K", 8: "8K", 32: "32K", 128: "128K", 1000: "1M"}
    with drawing(ax, height=4.8) as chart:
        chart.scale("score (out of 100)", 100)
        ends, falls, notes = [], [], []
        for (name, scores), colour in zip(PUBLISHED.items(), (BAD, *CURVES[2:]), strict=False):
            places, values = [math.log2(size) for size in scores], list(scores.values())
            chart.ax.plot(places, values, "o-", color=colour)
            ends.append(End(values[-1], name, colour, places[-1]))
            falls.append(values[0] - values[-1])
            notes.append(f"from {values[0]} to {values[-1]} at {max(scores):,}K tokens")
        chart.ax.set_xticks([math.log2(size) for size in lengths], lengths.values())
        chart.ax.set_xlabel("length of the input (tokens, on a doubling scale)")
        budget = math.log2(settings.CONTEXT_BUDGET / 1000)
        chart.ax.axvline(budget, color=FAINT, linestyle="--", linewidth=1.5)
        chart.ax.text(budget - 0.1, 3, "mini's budget", ha="right", color=FAINT)
        chart.label_ends(ends)
        title = f"Scores fell by {min(falls):.0f} to {max(falls):.0f} points as the input grew"
        return chart.finish(title, _PUBLISHED_IN, _listed(PUBLISHED, notes).replace("\n", ", "))

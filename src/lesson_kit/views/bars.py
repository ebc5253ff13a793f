"""What the charts of turns show and say. matplotlib draws these, and so does a web page."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from lesson_kit.analysis.breakdown import Grouping, contents, ranked_calls
from lesson_kit.analysis.misses import cost_of_misses, find_misses
from lesson_kit.core.errors import KitError
from lesson_kit.core.prices import PAYS_FOR, Cost
from lesson_kit.core.session import Session, checked
from lesson_kit.core.text import dollars, several
from lesson_kit.core.turn import KINDS, Part, Turn
from lesson_kit.views import style
from lesson_kit.views.style import COST_UNIT, LOOKS, REQUEST, SIZE_UNIT, TOOL_SHADES, label, percent

_BILLED = ("cache_read", "cache_write", "input", "output", "web_search")
_OTHER_RESULTS, NEVER_READ = "other results", "written but never read"


class Layer(NamedTuple):
    name: str
    colour: str
    values: Sequence[float]


class Bars(NamedTuple):
    """A bar for each turn, made of layers."""

    title: str
    unit: str
    layers: Sequence[Layer]
    details: str = ""  # for someone who cannot see the bars
    jump: tuple[int, str] | None = None  # a turn to point at, and what happened there

    @property
    def heights(self) -> list[float]:
        return list(map(sum, zip(*(layer.values for layer in self.layers), strict=True)))


def turns_to_show(session: Session, thread: str | None = None) -> list[Turn]:
    """One thread's turns, or an error that says why there is nothing to show."""
    if not checked(session).turns:
        raise KitError(f"The session {label(session.name)!r} has no requests to show yet.")
    return session.thread(thread)


def size_bars(session: Session, thread: str | None = None) -> Bars:
    """The staircase, with each turn's new tool results on top."""
    turns = turns_to_show(session, thread)
    results = [sum(p.tokens for p in turn.added if p.kind == "tool_result") for turn in turns]
    new = [max(0, min(tokens, turn.size)) for tokens, turn in zip(results, turns, strict=True)]
    rest = [turn.size - tokens for tokens, turn in zip(new, turns, strict=True)]
    layers = [
        Layer("the rest of the request" if any(new) else "", REQUEST, rest),
        Layer("new tool results", LOOKS["tool_result"].colour, new),
    ]
    return Bars(growth(turns), SIZE_UNIT, layers, jump=_biggest_jump(turns))


def growth(turns: Sequence[Turn]) -> str:
    """What happened to the size of one thread's requests."""
    sizes = [turn.size for turn in turns]
    peak = max(sizes)
    if min(sizes) == peak:
        return f"{'The one' if len(sizes) == 1 else 'Every'} request was {peak:,} tokens"
    if sizes[-1] < peak:
        return f"Requests reached {peak:,} tokens and ended at {sizes[-1]:,}"
    return f"Requests grew from {sizes[0]:,} to {peak:,} tokens in {len(sizes):,} turns"


def _biggest_jump(turns: Sequence[Turn]) -> tuple[int, str] | None:
    """The turn that grew the most, and what arrived in it. None if no step stands out."""
    steps = [0 if after.restart else after.size - before.size for before, after in pairwise(turns)]
    if not steps or max(steps) <= 0 or (len(steps) > 1 and max(steps) < 1.5 * median(steps)):
        return None
    number = steps.index(max(steps)) + 2
    turn = turns[number - 1]
    part, results = turn.largest_part, [one for one in turn.added if one.kind == "tool_result"]
    if part is None or part.kind == "unexplained":
        return number, f"+{max(steps):,} tokens"
    name, together = style.part_name(part), sum(one.tokens for one in results)
    if part in results and part.tokens < 0.9 * together:
        return number, f"{name} and {len(results) - 1} more: +{together:,} tokens"
    return number, f"{name}: +{part.tokens:,} tokens"


def content_bars(session: Session, by: Grouping = "kind", thread: str | None = None) -> Bars:
    """What each request held. Only the largest few tools or calls get a colour of their own."""
    turns = turns_to_show(session, thread)
    looks: dict[str, tuple[str, str]] = {kind: LOOKS[kind] for kind in KINDS}
    largest: list[str] = []

    def name(part: Part, number: int) -> str:
        if by == "call":
            return f"{label(part.label, 36)} (turn {number:,})"
        return f"{label(part.tool, 28) or 'unnamed tool'} results"

    def layer_of(part: Part, number: int) -> str:
        return name(part, number) if name(part, number) in largest else _OTHER_RESULTS

    if by in ("tool", "call"):
        results: Counter[str] = Counter()
        for call in ranked_calls(replace(session, turns=turns)):
            results[name(call.part, call.turn)] += call.tokens_sent
        largest += [key for key, _ in results.most_common(len(TOOL_SHADES) - 1)]
        looks |= {key: (key, shade) for key, shade in zip(largest, TOOL_SHADES, strict=False)}
        looks[_OTHER_RESULTS] = _OTHER_RESULTS, TOOL_SHADES[-1]
    held = list(contents(turns, layer_of if largest else by))
    layers = [Layer(*look, [row.get(key, 0) for row in held]) for key, look in looks.items()]
    sent = {layer.name: sum(layer.values) for layer in layers}
    most = max(largest or sent, key=sent.__getitem__)
    title = f"{percent(sent[most], sum(sent.values()))} of all tokens sent came from {most}"
    details = f"Shares: {style.shares_of({key: sent[key] for key in sent if sent[key]})}."
    return Bars(title, SIZE_UNIT, layers, details, _biggest_jump(turns))


def input_bars(session: Session, turns: Sequence[Turn]) -> Bars:
    """Each of `turns` as its usage reports it: read from the cache, written to it, and neither."""
    if any("cache_split" in turn.gaps for turn in turns):
        raise KitError("This session does not say what was cached; try kit.plot.sizes.")
    layers = [
        Layer(PAYS_FOR[part], LOOKS[part].colour, [getattr(t.usage, PAYS_FOR[part]) for t in turns])
        for part in _BILLED[:3]
    ]
    peak = max(reversed(turns), key=lambda turn: turn.size).usage
    title = f"input_tokens said {peak.input_tokens:,} when the request was {peak.size:,} tokens"
    if never_read(session, turns):
        title = f"The cache was {NEVER_READ}"
    elif all(turn.size == turn.usage.input_tokens for turn in turns):
        title = "Nothing was cached, so input_tokens is the whole request"
    sums = ", ".join(f"{layer.name} {sum(layer.values):,}" for layer in layers)
    return Bars(title, SIZE_UNIT, layers, f"Summed over the turns: {sums}.")


def never_read(session: Session, turns: Sequence[Turn]) -> bool:
    """Whether `turns` wrote to the cache in vain. Other threads may read what a lone one wrote."""
    readers = turns if len(turns) > 1 else session.turns
    read = any(one.usage.cache_read_input_tokens or "cache_split" in one.gaps for one in readers)
    return not read and any(turn.usage.cache_creation_input_tokens for turn in turns)


def cost_bars(session: Session, thread: str | None = None) -> Bars | None:
    """What each request cost. One of unknown cost has no bar; if all are unknown, None."""
    turns = turns_to_show(session, thread)
    costs = [session.cost_of(turn) for turn in turns]
    if not any(costs):
        return None
    layers = [
        Layer(*LOOKS[part], [float(getattr(cost, part)) if cost else 0 for cost in costs])
        for part in _BILLED
    ]
    paid = sum(filter(None, costs), Cost())
    spent = {LOOKS[part].name: getattr(paid, part) for part in _BILLED}
    details = ", ".join(f"{name} {dollars(amount)}" for name, amount in spent.items() if amount)

    misses = find_misses(replace(session, turns=turns))
    wasted = cost_of_misses(misses)
    cause, amount = max(spent.items(), key=lambda item: item[1])
    if never_read(session, turns):
        cause, amount = f"a cache that was {NEVER_READ}", paid.cache_write
    elif wasted > paid.total / 10:
        cause, amount = "cache misses", wasted
    is_bound = not all(costs) or any("output" in turn.gaps for turn in turns)
    title = (
        f"{several(len(turns), 'request')} cost {dollars(paid.total, at_least=is_bound)}, "
        f"{percent(float(amount), float(paid.total))} of it for {cause}"
    )
    bars = Bars(title, COST_UNIT, layers, f"In all: {details}.", _biggest_jump(turns))

    # With caching on, the tallest bar is more often a miss than a big read.
    tallest = max(enumerate(bars.heights, 1), key=lambda bar: bar[1])[0]
    if missed := sum(miss.tokens for miss in misses if miss.turn == tallest):
        return bars._replace(jump=(tallest, f"cache miss: {missed:,} tokens paid for again"))
    return bars


def tick_text(value: float, unit: str, step: float) -> str:
    """A number on an axis whose lines are `step` apart."""
    if unit.startswith("dollars"):
        return f"${value:,.{0 if step >= 1 else max(2, len(f'{step:f}'.rstrip('0')) - 2)}f}"
    return f"{value:,.12g}{'%' if unit.startswith('%') else ''}"

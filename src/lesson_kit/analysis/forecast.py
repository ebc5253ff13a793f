"""The total of a session, from its first few requests.

Even steps are expected to go on. Uneven ones say little about those to come, so the more uneven
they are, the nearer the next step is to a typical session's.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from statistics import fmean, median, variance
from typing import NamedTuple

from msgspec.structs import replace

from lesson_kit.analysis.billing import cached_to_its_end, lifetime_of
from lesson_kit.analysis.estimate import SMALL_AGENT, turn_ends
from lesson_kit.analysis.misses import find_misses
from lesson_kit.analysis.replay import budget_of, replay
from lesson_kit.analysis.what_if import assumptions, with_gaps_filled
from lesson_kit.analysis.window import flagged
from lesson_kit.core.cache import Block, PromptCache
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.models import smallest_cacheable
from lesson_kit.core.session import Session
from lesson_kit.core.settings import MAX_TOKENS, MAX_TURNS, Changes, priced_model
from lesson_kit.core.text import several
from lesson_kit.core.turn import Part, Turn, pauses
from lesson_kit.core.usage import Usage

# Past this, there were too few sessions to check a forecast against.
LONGEST_CHECKED = 80
# Unevenness is the variance of the steps' logarithms. It takes this many steps of unevenness 1 to
# count for as much as the typical step.
DOUBT = 100


class Fit(NamedTuple):
    typical_step: float
    low: float  # the ends of the range, as multiples of the expected step
    high: float


# `benchmarks/run.py forecast` fits these again, and scores them on sessions left out.
FITTED = Fit(typical_step=1300, low=0.45, high=4)


@dataclass(frozen=True, repr=False)
class Forecast:
    """Tokens sent over all the turns, with a range that holds the truth four times in five."""

    total: int
    low: int
    high: int
    seen: tuple[int, ...]
    # A size for each request: those seen, then those to come.
    sizes: tuple[int, ...]
    low_sizes: tuple[int, ...]
    high_sizes: tuple[int, ...]
    step: int
    notes: tuple[str, ...]
    session: Session = field(compare=False)  # `sizes` as a Session, which has a cost and remedies

    def __repr__(self) -> str:
        line = (
            f"{len(self.sizes):,} requests send about {self.total:,} tokens; 80% range "
            f"{self.low:,} to {self.high:,} (projected from the first {len(self.seen):,})"
        )
        return "\n".join([line, *self.notes])


def forecast(
    sizes: Iterable[int] | Session, turns: int = 20, *, model: str | None = None, fit: Fit = FITTED
) -> Forecast:
    """What `turns` requests will send in all, given the `sizes` of the first few.

    The result has a `total`, an 80% range from `low` to `high`, and a `session` with a cost.
    A Session goes on with its own model, replies, pauses, cache and budget. Plain sizes are
    priced on `model` (by default `kit.MODEL`), with no cache.

    >>> ahead = kit.forecast([1000, 1100, 1200, 1300, 1400], turns=20)
    >>> ahead.total, ahead.session.cost_text
    (39000, '$0.20')
    """
    turns = whole_number("turns", turns, most=MAX_TURNS)
    model = None if model is None else priced_model(model)
    start = sizes if isinstance(sizes, Session) else _from_sizes(sizes)
    if not start.turns:
        raise KitError("sizes is empty; give the size of at least the first request.")
    if model and start.thread()[-1].model not in (None, model):
        raise KitError("model is for plain sizes; use kit.what_if(forecast.session, model=...).")
    thread = with_gaps_filled(start, model).thread()
    ends = turn_ends(thread)[:turns]
    known, to_come = thread[: ends[-1]], turns - len(ends)
    origin = f"It goes on from {start.name} ({start.provenance})."
    notes = (*assumptions(start, model), *([origin] if start is sizes else start.notes))
    so_far = Session("forecast", "projected", known, start.started, notes=notes)
    so_far = replace(so_far, credit=start.credit, agent=start.agent, limits=start.limits)
    steps = next_steps([thread[end - 1].size for end in ends], fit)
    expected, *extremes = (_carried_on(so_far, step, to_come) for step in steps)

    # Compactions fall on other turns in each of the three, so any of them can be the highest.
    totals = [one.tokens_sent for one in (expected, *extremes)]
    columns = list(zip(expected.sizes, *(one.sizes for one in extremes), strict=False))
    columns += [(size,) for size in expected.sizes[len(columns) :]]
    return Forecast(
        total=expected.tokens_sent,
        low=min(totals),
        high=max(totals),
        seen=tuple(so_far.sizes),
        sizes=tuple(expected.sizes),
        low_sizes=tuple(map(min, columns)),
        high_sizes=tuple(map(max, columns)),
        step=steps[0],
        notes=tuple(_notes(start, so_far, expected, turns)),
        session=flagged(expected),
    )


def next_steps(seen: Sequence[int], fit: Fit) -> tuple[int, int, int]:
    """The step to expect, and the low and high ones. The range always holds the usual step."""
    # An average of logarithms is hardly moved by one big read. A fall is not a step.
    logs = [math.log1p(after - before) for before, after in pairwise(seen) if after >= before]
    typical = math.log1p(fit.typical_step)
    usual = fmean(logs) if logs else typical
    unevenness = variance(logs) if len(logs) > 1 else 1
    trust = len(logs) / (len(logs) + DOUBT * unevenness**2)
    step, own = math.expm1(trust * usual + (1 - trust) * typical), math.expm1(usual)
    return round(step), round(min(own, step * fit.low)), round(max(own, step * fit.high))


def _from_sizes(sizes: Iterable[int]) -> Session:
    not_a_list = isinstance(sizes, str | bytes | Mapping | set) or hasattr(sizes, "columns")
    if not_a_list or not isinstance(sizes, Iterable):
        raise KitError(
            "sizes must be a list or column of request sizes, such as [1200, 2900, 4100], "
            f"not a {type(sizes).__name__}."
        )
    checked = [
        whole_number(f"Entry {number} of sizes", size, most=MAX_TOKENS)
        for number, size in enumerate(islice(sizes, MAX_TURNS), 1)
    ]
    steps = [after - before for before, after in pairwise(checked)]
    reply = min([SMALL_AGENT.reply, *(step for step in steps if step > 0)])
    turns = [
        Turn(Usage(size, 0, 0, reply), _step_parts(size - last, reply), gaps=("cache_split",))
        for last, size in pairwise([0, *checked])
    ]
    turns[:1] = [replace(first, added=(Part("prefix", first.size),)) for first in turns[:1]]
    note = f"Each step is taken to be a reply of {reply:,} tokens and a tool result."
    return Session("sizes", "projected", turns, notes=(note,))


def _step_parts(step: int, reply: int) -> tuple[Part, ...]:
    return Part("model", reply), Part("tool_result" if step >= reply else "model", step - reply)


def _carried_on(session: Session, step: int, more: int) -> Session:
    """With `more` turns like its own: the same model, replies, pauses, cache and budget."""
    known, last = session.turns, session.turns[-1]
    reply = round(fmean(known[end - 1].usage.output_tokens for end in turn_ends(known)))
    pause = median(pauses(known) or [0])
    lifetime, smallest = lifetime_of(known), smallest_cacheable(last.model)
    only_a_prefix = sum(map(cached_to_its_end, known)) < len(known) / 2
    mostly_misses = len(find_misses(session)) > (len(known) - 1) / 2

    def blocks(number: int, size: int) -> list[Block]:
        if only_a_prefix:
            return [Block("start", last.size - last.usage.input_tokens, lifetime)]
        if mostly_misses:  # only as much stays the same as the last request found
            start = Block("start", last.usage.cache_read_input_tokens, lifetime)
            return [start, Block(number, size, lifetime)]
        return [Block(number - 1, size - step), Block(number, size, lifetime)]

    cache, turns, added = PromptCache(), [], _step_parts(step, reply)
    usage = Usage(output_tokens=reply, fast=last.usage.fast, us_only=last.usage.us_only)
    changed = last.changed if mostly_misses else None
    cache.send(blocks(0, last.size), size=last.size, smallest=smallest, now=0)
    for number in range(1, more + 1):
        size, now = last.size + number * step, number * pause
        split = cache.send(blocks(number, size), size=size, smallest=smallest, now=now)
        turn = Turn(
            usage.with_input_of(split),
            added,
            last.model,
            last.thread,
            None if last.seconds is None else last.seconds + now,
            run=last.run,
            changed=changed,
            wanted_cache=lifetime if size < smallest else None,
        )
        turns.append(turn)
    longer = replace(session, turns=[*known, *turns])
    budget = budget_of(session)
    compacts = more and budget and longer.peak > budget
    return replay(longer, Changes(budget=budget)) if compacts else longer


def _notes(start: Session, so_far: Session, expected: Session, turns: int) -> Iterator[str]:
    sizes = start.sizes
    if others := len(start.turns) - len(sizes):
        yield f"It leaves out {several(others, 'request')} in other threads."
    if later := sizes[len(so_far.turns) :]:
        yield f"It leaves out {several(len(later), 'later size')}: {sum(later):,} more tokens."
    if summaries := len(expected.turns) - turns:
        yield f"That is {turns:,} turns, and {several(summaries, 'request')} for a summary."
    if len(expected.turns) == len(so_far.turns):
        yield f"All {turns:,} turns were given, so this is their sum."
        return
    if len(sizes) == 1:
        yield "One size shows no growth, so the steps are a typical session's."
    if (budget := budget_of(so_far)) and expected.peak > budget:
        yield f"It compacts above the session's own budget of {budget:,} tokens."
    elif any(after < before for before, after in pairwise(sizes)):
        yield "Where the size fell, the fall is not expected to happen again."
    if turns > LONGEST_CHECKED:
        yield f"It has been checked only up to {LONGEST_CHECKED} turns."

"""What each request was made of, and what each tool result cost."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from lesson_kit.core.errors import KitError
from lesson_kit.core.session import Session, checked
from lesson_kit.core.text import printable
from lesson_kit.core.turn import KINDS, Kind, Part, Turn

if TYPE_CHECKING:
    import pandas as pd

type Grouping = Literal["kind", "tool", "call"]
type Namer = Callable[[Part, int], str]  # the group of a tool result, given the turn it arrived in

_RESULT_NAMES: dict[str, Namer] = {
    "kind": lambda part, number: part.kind,
    "tool": lambda part, number: printable(part.tool) or part.kind,
    "call": lambda part, number: f"{part.label} (turn {number})",
}
# Agents and the server clear old tool results before anything else.
_CLEARED_FIRST: tuple[Kind, ...] = ("tool_result", "thinking", "model", "user", "unexplained")


class Held(msgspec.Struct, eq=False, gc=False):
    """A part that is in the context."""

    part: Part
    turn: int  # the number of the request that first held it
    left: int  # its tokens that have not been cleared


def movements(turns: Sequence[Turn]) -> Iterator[list[tuple[Held, int]]]:
    """For each request of one thread: what entered the context (+ tokens) and what left it (-).

    A fall comes out of the oldest parts of its own kind, and then out of the oldest tool results.
    """
    held: dict[Kind, deque[Held]] = {}
    for number, turn in enumerate(turns, 1):
        if turn.restart or not held:
            held = {kind: deque() for kind in KINDS}
        moved = [(Held(p, number, p.tokens), p.tokens) for p in turn.added if p.tokens >= 0]
        for entered, _ in moved:
            held[entered.part.kind].append(entered)
        for fall in (part for part in turn.added if part.tokens < 0):
            to_clear = -fall.tokens
            for queue in map(held.__getitem__, (fall.kind, *_CLEARED_FIRST, "prefix")):
                while queue and to_clear:
                    oldest = queue[0]
                    cleared = min(to_clear, oldest.left)
                    moved.append((oldest, -cleared))
                    oldest.left, to_clear = oldest.left - cleared, to_clear - cleared
                    if not oldest.left:
                        queue.popleft()
        yield moved


def contents(turns: Sequence[Turn], by: Grouping | Namer = "kind") -> Iterator[dict[str, int]]:
    """For each request of one thread, its tokens by group. They sum to its size."""
    name_of = by if callable(by) else _RESULT_NAMES.get(str(by))
    if name_of is None:
        raise KitError(f"by must be 'kind', 'tool' or 'call', not {by!r}.")
    groups: dict[str, int] = {}
    for turn, moved in zip(turns, movements(turns), strict=True):
        groups = {} if turn.restart else groups.copy()
        for held, tokens in moved:
            kind = held.part.kind
            name = name_of(held.part, held.turn) if kind == "tool_result" else kind
            groups[name] = groups.get(name, 0) + tokens
        yield groups


def tokens_sent_by_kind(session: Session) -> dict[str, int]:
    """How `session.tokens_sent` divides between the kinds."""
    sent: dict[str, int] = dict.fromkeys(KINDS, 0)
    for turns in session.threads.values():
        for held in contents(turns):
            for kind, tokens in held.items():
                sent[kind] += tokens
    return {kind: tokens for kind, tokens in sent.items() if tokens}


def breakdown(session: Session, by: Grouping = "kind", thread: str | None = None) -> "pd.DataFrame":
    """A row for each request, and a column for each "kind", "tool" or "call" that it held.

    Each row sums to the request's size. Tools and calls come last, the largest first.

    >>> kit.breakdown(kit.estimate(turns=2)).loc[2].to_dict()
    {'prefix': 1000, 'model': 150, 'tool_result': 1500}
    """
    from lesson_kit.core.frames import table

    rows = list(contents(checked(session).thread(thread), by))
    tokens = table(rows, f"tokens, {session.provenance}").fillna(0).astype(int)
    kinds = [kind for kind in KINDS if kind in tokens]
    results = tokens.drop(columns=kinds).sum().sort_values(ascending=False, kind="stable")
    return tokens[[*kinds, *results.index]].rename_axis(index="turn")


class Call(NamedTuple):
    """One tool result, from the request it arrived in to the last one that held it."""

    thread: str
    turn: int
    part: Part
    times_sent: int
    tokens_sent: int
    cost: Decimal | None


def ranked_calls(session: Session) -> list[Call]:
    """Every tool result, the most expensive first; by tokens sent where a price is unknown."""
    calls = [
        call
        for turns in checked(session).threads.values()
        for first, run in unbroken_runs(turns)
        if any(part.kind == "tool_result" for turn in run for part in turn.added)
        for call in _calls_in(session, run, first)
    ]
    priced = all(call.cost is not None for call in calls)
    return sorted(calls, key=lambda call: -((call.cost or 0) if priced else call.tokens_sent))


def unbroken_runs(turns: Sequence[Turn]) -> Iterator[tuple[int, Sequence[Turn]]]:
    """A thread cut at its restarts: each run's first turn number, and its turns."""
    starts = [index for index, turn in enumerate(turns) if index == 0 or turn.restart]
    for start, end in zip(starts, [*starts[1:], len(turns)], strict=False):
        yield start + 1, turns[start:end]


def _calls_in(session: Session, run: Sequence[Turn], first: int) -> Iterator[Call]:
    totals: dict[Held, tuple[int, Decimal, int]] = {}  # tokens sent, dollars, last movement
    # Walking backwards keeps a running price for carrying one token to the end of the run.
    to_carry, last_unpriced = Decimal(0), -1
    for index, moved in reversed(list(enumerate(movements(run)))):
        rates = _token_prices(session, run[index], run[index - 1].size if index else 0)
        last_unpriced = max(last_unpriced, -1 if rates else index)
        old, new = rates or (0, 0)
        for held, tokens in moved:
            if held.part.kind == "tool_result" and tokens:
                price = to_carry + (new if held.turn == index + 1 else old)
                sent, paid, last = totals.get(held) or (0, Decimal(0), index)
                totals[held] = sent + tokens * (len(run) - index), paid + tokens * price, last
        to_carry += old
    for held, (sent, paid, last) in totals.items():
        start = held.turn - 1
        times = (len(run) if held.left else last) - start
        cost = paid if start > last_unpriced else None
        yield Call(run[0].thread, first + start, held.part, times, sent, cost)


def _token_prices(session: Session, turn: Turn, old_tokens: int) -> tuple[Decimal, Decimal] | None:
    """What this request paid on average for a token it had sent before, and for a new one."""
    cost = session.cost_of(turn)
    if cost is None:
        return None
    read = turn.usage.cache_read_input_tokens
    read_price = cost.cache_read / max(1, read)
    other_price = (cost.input + cost.cache_write) / max(1, turn.size - read)

    def average(start: int, end: int) -> Decimal:
        # The cache serves the start of a request.
        from_cache = max(0, min(read, end) - start)
        paid = from_cache * read_price + (end - start - from_cache) * other_price
        return paid / (end - start) if end > start else other_price

    old_tokens = min(old_tokens, turn.size)
    return average(0, old_tokens), average(old_tokens, turn.size)


def calls(session: Session) -> "pd.DataFrame":
    """Every tool result with what it cost over the rest of the session, the most expensive first.

    >>> top = kit.calls(kit.estimate(turns=20, big_reads={4: 30_000})).iloc[0]
    >>> print(top["call"], top["times_sent"], top["tokens_sent"])
    big read 17 510000
    """
    from lesson_kit.core.frames import table

    rows = [
        (c.thread, c.turn, c.part.label, c.part.tokens, c.times_sent, c.tokens_sent, c.cost)
        for c in ranked_calls(session)
    ]
    columns = ["thread", "turn", "call", "tokens", "times_sent", "tokens_sent", "cost"]
    return table(rows, session.provenance, columns)

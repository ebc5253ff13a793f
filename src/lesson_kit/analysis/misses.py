"""Where a request did not find the one before it in the cache, why, and what that cost."""

from collections.abc import Sequence
from decimal import Decimal
from enum import StrEnum
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from lesson_kit.core import cache, prices
from lesson_kit.core.session import Session, checked
from lesson_kit.core.turn import Turn
from lesson_kit.core.usage import Usage

if TYPE_CHECKING:
    import pandas as pd

# Less than the shortest prefix that any model caches is a breakpoint that moved, not a miss.
SMALLEST_MISS = 512


class Cause(StrEnum):
    """Why a request missed the cache. The first five are the `Change`s."""

    MODEL = "model changed"
    TOOLS = "tools changed"
    SYSTEM = "system prompt changed"
    SETTINGS = "settings changed"
    HISTORY = "earlier messages changed"
    EDITED = "prefix or history changed"  # the first release's recordings do not say which
    EXPIRED = "expired"
    NOT_SHOWN = "earlier content changed, or the API dropped it"
    NO_TIMES = "unknown"


class Miss(NamedTuple):
    """A request that paid again for what the one before it had put in the cache."""

    thread: str
    turn: int
    tokens: int  # were in the cache, and were not read from it
    pause: float | None  # seconds since the request before
    cause: Cause
    cost: Decimal | None  # beyond what reading them would have cost


def find_misses(session: Session) -> list[Miss]:
    """Every cache miss, the most expensive first. A restart has new history, so it is not one."""
    misses = []
    for thread, turns in checked(session).threads.items():
        lifetime = cache.SECONDS["5m"]
        for number, (last, turn) in enumerate(pairwise(turns), 2):
            if last.usage.cache_creation_input_tokens:
                lifetime = cache.SECONDS["1h" if ends_with_an_hour(last.usage) else "5m"]
            cached = min(last.size - last.usage.input_tokens, turn.size)
            tokens = cached - turn.usage.cache_read_input_tokens
            if tokens < SMALLEST_MISS or turn.restart or {*last.gaps, *turn.gaps} - {"output"}:
                continue
            pause = None
            if last.seconds is not None and turn.seconds is not None:
                pause = max(0, round(turn.seconds - last.seconds, 3))
            cause = _cause(last, turn, pause, lifetime)
            misses.append(Miss(thread, number, tokens, pause, cause, _extra(session, turn, tokens)))
    return sorted(misses, key=lambda miss: (-(miss.cost or 0), -miss.tokens))


def cost_of_misses(misses: Sequence[Miss]) -> Decimal:
    """The extra dollars, as far as they are known."""
    return sum((miss.cost for miss in misses if miss.cost), Decimal(0))


def ends_with_an_hour(usage: Usage) -> bool:
    """Whether its last breakpoint wrote for an hour. Those with the longer lifetime come first."""
    return 0 < usage.cache_creation_1h_tokens == usage.cache_creation_input_tokens


def unexplained_misses(session: Session) -> list[Miss]:
    return [one for one in find_misses(session) if one.cause in (Cause.NOT_SHOWN, Cause.NO_TIMES)]


def edit_in(turn: Turn) -> Cause | None:
    """What the source says that this request changed in the one before it."""
    if turn.changed:
        return Cause[turn.changed.upper()]
    return None if turn.builds_on else Cause.EDITED


def _cause(last: Turn, turn: Turn, pause: float | None, lifetime: int) -> Cause:
    if turn.changed or not turn.builds_on or turn.model != last.model:
        return edit_in(turn) or Cause.MODEL
    if pause is None:
        return Cause.NO_TIMES
    return Cause.EXPIRED if pause > lifetime else Cause.NOT_SHOWN


def as_a_hit(usage: Usage, tokens: int) -> Usage:
    """The usage, had the request found `tokens` more in the cache."""
    # A request is laid out as read, written for an hour, written for five minutes, uncached.
    written = min(tokens, usage.cache_creation_input_tokens)
    return replace(
        usage,
        input_tokens=usage.input_tokens - (tokens - written),
        cache_read_input_tokens=usage.cache_read_input_tokens + tokens,
        cache_creation_input_tokens=usage.cache_creation_input_tokens - written,
        cache_creation_1h_tokens=max(0, usage.cache_creation_1h_tokens - written),
    )


def _extra(session: Session, turn: Turn, missed: int) -> Decimal | None:
    usage = replace(turn.usage, passes=())
    both = usage, as_a_hit(usage, missed)
    paid, on_a_hit = (session.cost_of(replace(turn, usage=one)) for one in both)
    return prices.tidy_amount(paid.total - on_a_hit.total) if paid and on_a_hit else None


def cache_misses(session: Session) -> "pd.DataFrame":
    """Every request that did not find the one before it in the cache: the cause, and the cost.

    >>> kit.cache_misses(kit.estimate(turns=3, cache="5m", gap=600))["cause"].tolist()
    ['expired', 'expired']
    """
    from lesson_kit.core.frames import table

    rows = [(*miss[:4], miss.cause.value, miss.cost) for miss in find_misses(session)]
    misses = table(rows, session.provenance, list(Miss._fields))
    return misses.astype({"turn": int, "tokens": int, "pause": float})

"""The second half of a replay: how each request would have split between cache and input.

A recording that used the cache keeps its own hits and misses, moved to fit the new sizes.
The cache's rules decide only what the recording cannot show.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache

from msgspec.structs import replace

from lesson_kit import models
from lesson_kit.analysis.changes import UNCHANGED, Changes
from lesson_kit.analysis.replay_history import Request
from lesson_kit.cache import SECONDS, Block, Lifetime, PromptCache
from lesson_kit.errors import UnknownModel
from lesson_kit.turn import Part, Turn
from lesson_kit.usage import Usage

USUAL_SMALLEST_CACHEABLE = 1024


def recorded_lifetime(turns: Iterable[Turn]) -> Lifetime | None:
    lifetime: Lifetime | None = None
    for turn in turns:
        if turn.usage.cache_creation_1h_tokens:
            return "1h"
        if turn.usage.cache_read_input_tokens or turn.usage.cache_creation_input_tokens:
            lifetime = "5m"
    return lifetime


@cache
def smallest_cacheable(model: str | None) -> int:
    try:
        return models.claude(model or "").smallest_cacheable
    except UnknownModel:
        return USUAL_SMALLEST_CACHEABLE


def carried_over(
    usage: Usage, move: Callable[[int], int], changes: Changes, model: str | None
) -> Usage:
    """The recorded split, with its boundaries where `move` says they would now fall."""

    def boundary(recorded: int) -> int:
        moved = move(recorded)
        differs = moved != recorded or changes.model not in (None, model)
        too_short = differs and moved < smallest_cacheable(changes.model or model)
        return 0 if changes.cache is None or too_short else moved

    read = boundary(usage.cache_read_input_tokens)
    cached = max(read, boundary(usage.size - usage.input_tokens))
    if changes.cache is UNCHANGED and usage.cache_creation_1h_tokens:
        hour_ends = boundary(usage.cache_read_input_tokens + usage.cache_creation_1h_tokens)
        for_an_hour = max(0, hour_ends - read)
    else:
        for_an_hour = cached - read if changes.cache == "1h" else 0
    return replace(
        usage,
        input_tokens=move(usage.size) - cached,
        cache_read_input_tokens=read,
        cache_creation_input_tokens=cached - read,
        cache_creation_1h_tokens=for_an_hour,
    )


class Places:
    """Where a place in the recorded history, counted in tokens, falls in the replayed one."""

    def __init__(self) -> None:
        self._recorded, self._replayed = [0], [0]

    def note(self, recorded: int, replayed: int) -> None:
        """End both histories here, forgetting whatever lay beyond."""
        while len(self._recorded) > 1 and (
            self._recorded[-1] >= recorded or self._replayed[-1] > replayed
        ):
            del self._recorded[-1], self._replayed[-1]
        self._recorded.append(recorded)
        self._replayed.append(replayed)

    def move(self, place: int) -> int:
        recorded, replayed = self._recorded, self._replayed
        if place >= recorded[-1]:
            return replayed[-1] + place - recorded[-1]
        after = bisect_left(recorded, place, 1)
        share = (place - recorded[after - 1]) * (replayed[after] - replayed[after - 1])
        return replayed[after - 1] + share // (recorded[after] - recorded[after - 1])


def _prefix(added: tuple[Part, ...]) -> int:
    return added[0].tokens if added and added[0].kind == "prefix" else 0


class ThreadCache:
    """The cache as one thread meets it."""

    def __init__(self, changes: Changes, recorded: Lifetime | None) -> None:
        self._changes, self._recorded = changes, recorded
        self._lifetime = recorded if changes.cache is UNCHANGED else changes.cache
        self._rules = PromptCache()
        self.places = Places()
        self._prefix = self._requests = 0
        self._last: Request | None = None
        self._now = 0.0

    def split(self, request: Request) -> Usage:
        turn, last = request.recorded, self._last
        self._last = request
        if last is None or request.restart or turn.restart:
            self.places = Places()
            if last is None or request.restart:
                self._prefix = min(_prefix(request.added), request.size)
            if 0 < _prefix(turn.added) < turn.size:
                self.places.note(_prefix(turn.added), self._prefix)
            elif last and 0 < self._prefix < min(request.size, turn.size):
                self.places.note(self._prefix, self._prefix)
        self.places.note(turn.size, request.size)

        if self._lifetime is None:
            return Usage(request.size)
        before, self._now = self._now, max(self._now, turn.seconds or 0)
        by_the_rules = self._send(request, last)
        if self._recorded is None or request.summary or request.restart != turn.restart:
            return by_the_rules
        gap = self._now - before
        if last and (gap > SECONDS[self._recorded]) != (gap > SECONDS[self._lifetime]):
            return by_the_rules
        return carried_over(turn.usage, self.places.move, self._changes, turn.model)

    def _send(self, request: Request, last: Request | None) -> Usage:
        """As mini does it: one breakpoint after the prefix, and one at the end."""
        model = self._changes.model or request.recorded.model
        self._requests += 1
        blocks = [Block((model, "prefix", self._prefix), self._prefix, self._lifetime)]
        if last and not request.restart and last.size <= request.size:
            blocks.append(Block((model, self._requests - 1), last.size))
        blocks.append(Block((model, self._requests), request.size, self._lifetime))
        return self._rules.send(
            blocks, size=request.size, smallest=smallest_cacheable(model), now=self._now
        )

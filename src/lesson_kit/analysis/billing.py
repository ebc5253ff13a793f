"""How each request of a replay divides into tokens read, written and sent at the full price."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import takewhile

import msgspec

from lesson_kit.analysis.misses import edit_in, ends_with_an_hour
from lesson_kit.analysis.openings import LAST_REPLY, Opening, opening_of
from lesson_kit.core import models
from lesson_kit.core.attribution import MOST_FRAMING
from lesson_kit.core.cache import SECONDS, Block, Lifetime, PromptCache
from lesson_kit.core.settings import UNCHANGED, Changes
from lesson_kit.core.turn import Parts, Restart, Turn, prefix_in
from lesson_kit.core.usage import Usage

AFTER_THE_END = 20  # at most this many tokens of framing follow a breakpoint on the last block


class Replayed(msgspec.Struct, gc=False):
    """A request as it would have been, beside the recorded one that it comes from."""

    recorded: Turn
    added: Parts
    size: int
    restart: Restart | None
    summary: int | None = None  # the reply's size, if the replay added this request to compact
    end: Block | None = None  # its place in the cache, once the cache's rules have seen it


def lifetime_of(turns: Sequence[Turn]) -> Lifetime | None:
    """The cache that these requests used or asked for at their last breakpoints, if any."""
    usages = [turn.usage for turn in turns]
    if any(map(ends_with_an_hour, usages)):
        return "1h"
    return "5m" if any(one.input_tokens < one.size for one in usages) else turns[-1].wanted_cache


def cached_to_its_end(turn: Turn) -> bool:
    """Whether a request had a breakpoint on its last block, even if it was too small to count."""
    return turn.usage.input_tokens <= AFTER_THE_END or bool(turn.wanted_cache)


class ThreadCache:
    """The cache as one thread meets it, request by request.

    A recording that used the cache keeps its own hits and misses, moved to fit the new sizes.
    The cache's rules decide only what the recording cannot show.
    """

    def __init__(
        self,
        turns: Sequence[Turn],
        changes: Changes,
        opening: Opening,
        rules: PromptCache,
        *,
        own_code: bool,
    ) -> None:
        """Only one's `own_code` can put a breakpoint in the wrong place."""
        self._changes, self._first_opening, self._rules = changes, opening, rules
        self._recorded = self._lifetime = lifetime_of(turns)
        self._placed_anew = own_code and changes.cache is not UNCHANGED
        self._marks = dict(changes.breakpoints or ())
        if changes.cache is not UNCHANGED:
            self._lifetime = changes.cache
        elif self._recorded:
            self._marks = {place.spot: place.marked for place in opening if place.marked}
            if own_code and not all(map(cached_to_its_end, turns)):
                self._lifetime = None
        self._sent: list[Replayed] = []
        self._marked: list[Block] = []  # the breakpoints in the opening
        self._last_reply: Block | None = None
        self._prefix = (0, 0)
        self._places = [self._prefix]  # pairs of a recorded size and its size in the replay

    def split(self, request: Replayed) -> Usage:
        """The three kinds of input; the rest of the usage is left empty."""
        self._note_places(request)
        if self._marks:
            self._note_opening(request)
        if self._recorded and self._recording_shows(request):
            turn = request.recorded
            split = moved_split(turn.usage, self.move, self._changes, turn.model)
            if self._marks or len(self._sent) < 2 or request.restart == "summary":
                self._by_the_rules(request)  # to write or renew what a later request may find
        elif self._lifetime or self._marks:
            split = self._by_the_rules(request)
        else:
            split = Usage(request.size)
        self._sent.append(request)
        return split

    def _note_places(self, request: Replayed) -> None:
        turn, first = request.recorded, not self._sent
        if first or (turn.restart and turn.restart == request.restart):
            self._prefix = prefix_in(turn.added), prefix_in(request.added)
        if first or request.restart or turn.restart:
            self._places = [(0, 0), self._prefix]
            if self._changes.without_tools and (cut := self._prefix[0] - self._prefix[1]) > 0:
                self._places.insert(1, (cut, 0))  # tools stand first, so all the rest moves up
        if self._recorded or turn.usage.passes:
            places, size = self._places, turn.usage.size
            while len(places) > 1 and (places[-1][0] >= size or places[-1][1] > request.size):
                places.pop()
            places.append((size, request.size))

    def _note_opening(self, request: Replayed) -> None:
        turn, opening = request.recorded, self._first_opening
        if self._sent:
            if self._changes.steady or not (turn.opening or edit_in(turn)):
                return
            opening = opening_of(turn)
        model = self._changes.model or turn.model
        # A passage's count is not exact, so one that only just reaches the minimum may not.
        enough = models.smallest_cacheable(model) + MOST_FRAMING
        self._marked = [
            Block((model, place.key), tokens, self._marks[place.spot])
            for place in opening
            if place.spot in self._marks and (tokens := self.move(place.tokens)) >= enough
        ]

    def move(self, place: int) -> int:
        """Where a place in the recorded request, counted in tokens, falls in the replayed one."""
        old_end, new_end = self._places[-1]
        if place >= old_end:
            return new_end + place - old_end
        if place == self._places[-2][0]:  # the usual hit: all of the request before
            return self._places[-2][1]
        after = bisect_left(self._places, (place + 1, 0))
        (old_start, new_start), (old_end, new_end) = self._places[after - 1 : after + 1]
        return new_end - (old_end - place) * (new_end - new_start) // (old_end - old_start)

    def _recording_shows(self, request: Replayed) -> bool:
        """Whether the changes leave this request with the hit or the miss that it had."""
        turn, changes = request.recorded, self._changes
        before = self._sent[-1] if self._sent else request
        if request.summary or request.restart != turn.restart:
            return False  # a compaction has moved
        for one in (before, request):
            if one.recorded.wanted_cache and not is_too_small(one, changes):
                return False
        if changes.cache is UNCHANGED:
            return True
        if changes.cache is None or (changes.steady and edit_in(turn)):
            return False
        pause = (turn.seconds or 0) - (before.recorded.seconds or 0)
        if self._placed_anew:
            starts_cold = before is request or turn.changed or turn.restart or pause > SECONDS["5m"]
            if self._marks and starts_cold:
                return False
            if not (cached_to_its_end(before.recorded) and cached_to_its_end(turn)):
                return False
        return changes.cache == self._recorded or not SECONDS["5m"] < pause <= SECONDS["1h"]

    def _extended_by(self, request: Replayed) -> Replayed | None:
        """The earlier request that this one starts with, if any."""
        turn = request.recorded
        if not self._sent or not self._lifetime:
            return None
        if request.restart == "summary":
            # mini starts again with its first message unchanged. Other agents rewrite it.
            return None if self._changes.reread else self._sent[0]
        if edit_in(turn) and not self._changes.steady:
            return None
        if 1 < turn.builds_on <= len(self._sent):
            return self._sent[-turn.builds_on]
        return None if request.restart else self._sent[-1]

    def _by_the_rules(self, request: Replayed) -> Usage:
        base, model = self._extended_by(request), self._changes.model or request.recorded.model
        if not base or base.size > request.size:
            return self._send(request, None)
        if base.end is None:
            self._send(base, None)
        same_model = self._changes.model or base.recorded.model == model
        return self._send(request, base.end if same_model else None)

    def _send(self, request: Replayed, earlier: Block | None) -> Usage:
        turn, place = request.recorded, object()
        request.end = Block(place, request.size)
        blocks = [block for block in self._marked if block.tokens <= request.size]
        if LAST_REPLY in self._marks and self._sent:
            blocks += self._replies(request)
        blocks += filter(None, [earlier, Block(place, request.size, self._lifetime)])
        smallest = models.smallest_cacheable(self._changes.model or turn.model)
        return self._rules.send(blocks, size=request.size, smallest=smallest, now=turn.seconds or 0)

    def _replies(self, request: Replayed) -> list[Block]:
        """The breakpoint on the last reply, after the one before if the request still holds it."""
        turn, before = request.recorded, self._last_reply
        newest = takewhile(lambda part: part.kind != "model", reversed(request.added))
        asked = sum(part.tokens for part in newest if part.kind in ("user", "tool_result"))
        self._last_reply = Block(object(), request.size - asked, self._marks[LAST_REPLY])
        is_held = turn.reworded or not (edit_in(turn) or request.restart)
        if before and is_held and before.tokens <= self._last_reply.tokens:
            return [Block(before.prefix, before.tokens), self._last_reply]
        return [self._last_reply]


def is_too_small(request: Replayed, changes: Changes) -> bool:
    return request.size < models.smallest_cacheable(changes.model or request.recorded.model)


def moved_split(
    usage: Usage, move: Callable[[int], int], changes: Changes, model: str | None
) -> Usage:
    """The recorded input, with its boundaries where `move` says they would now fall."""
    was_read = usage.cache_read_input_tokens
    was_cached = was_read + usage.cache_creation_input_tokens
    size = move(was_cached + usage.input_tokens)
    if changes.cache is None:
        return Usage(size)
    read, cached = move(was_read), move(was_cached) if usage.input_tokens else size
    if cached != was_cached or changes.model not in (None, model):
        smallest = models.smallest_cacheable(changes.model or model)
        read, cached = read * (read >= smallest), cached * (cached >= smallest)
    for_an_hour = cached - read if changes.cache == "1h" else 0
    if changes.cache is UNCHANGED and usage.cache_creation_1h_tokens:
        for_an_hour = min(cached, move(was_read + usage.cache_creation_1h_tokens)) - read
    return Usage(size - cached, read, cached - read, 0, for_an_hour)

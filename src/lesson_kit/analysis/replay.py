"""Replay a session under other settings. Estimates, what-ifs and advice are all made this way.

`_History` works out what each request would have held, and `_Cache` how it would have been billed.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise, takewhile
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lesson_kit.analysis.breakdown import movements
from lesson_kit.core import models
from lesson_kit.core.attribution import BYTES_PER_TOKEN, FRAMING
from lesson_kit.core.cache import SECONDS, Block, Lifetime, PromptCache
from lesson_kit.core.errors import KitError
from lesson_kit.core.models import tokenizer_scale
from lesson_kit.core.session import Session
from lesson_kit.core.settings import UNCHANGED, Changes
from lesson_kit.core.turn import Part, Parts, Restart, Turn, tokens_of
from lesson_kit.core.usage import Usage

# Under this many characters a token, text is digits or another script, which both split alike.
DENSE_TEXT, NEWER_TOKENIZER_ON_DENSE_TEXT = 1.85, 1.05
# What mini writes to ask for a summary, and above the summary when it starts again.
ASKING, HEADING = Part("user", 55), Part("user", 20)


class Compaction(NamedTuple):
    """What a thread starts again with, on top of its first request."""

    summary: int
    reread: int = 0


SMALL_COMPACTION = Compaction(summary=1000)
# The mean of three in Claude Code sessions, which restarted 8,100 to 19,700 tokens higher.
REAL_COMPACTION = Compaction(summary=4000, reread=8000)


def compaction_of(session: Session, changes: Changes) -> Compaction:
    """The one that `changes` give, else the session's own, else its agent's usual one."""
    usual = REAL_COMPACTION if session.agent in ("claude-code", "pi") else SMALL_COMPACTION
    if changes.summary:
        return Compaction(changes.summary, changes.reread or 0)
    own = recorded_compaction(session.thread()) or usual
    return own if changes.reread is None else own._replace(reread=changes.reread)


def recorded_compaction(turns: Sequence[Turn]) -> Compaction | None:
    for before, after in pairwise(turns):
        if after.restart in ("summary", "compaction"):
            above = after.size - turns[0].size - HEADING.tokens
            if after.restart == "summary":
                summary = before.usage.output_tokens
                return Compaction(summary or 1, max(0, above - summary))
            if above > 0:  # the log gives only the sum of the summary and what was read again
                summary = min(above, REAL_COMPACTION.summary)
                return Compaction(summary, above - summary)
    return None


def replay(session: Session, changes: Changes) -> Session:
    """The session as `changes` would have made it, with each change carried through."""
    resizes = changes._replace(cache=UNCHANGED) != Changes()
    asked_budget, compaction = changes.budget, compaction_of(session, changes)
    changes = changes._replace(reread=compaction.reread)
    if asked_budget is UNCHANGED and resizes and session.limits and session.limits.budget:
        changes = changes._replace(budget=session.limits.budget)
    main, used_cache = session.thread(), lifetime_of(session.turns)
    rules, shared = PromptCache(), shared_prefixes(session)

    def replayed(turns: list[Turn]) -> Iterator[list[Turn]]:
        has_main_prefix = prefix_of(turns[0]) == prefix_of(main[0])
        own_changes = changes if has_main_prefix else changes._replace(prefix=None)
        history = _History(turns, own_changes, compaction)
        too_small = turns[0] is main[0] and not history.budget
        if too_small and isinstance(asked_budget, int) and max(session.sizes) > asked_budget:
            raise KitError(
                f"budget must be at least {history.smallest_budget:,}, which is the first request "
                f"and what a compaction adds to it, not {asked_budget:,}."
            )
        lifetime = (lifetime_of(turns) or "5m") if used_cache else None
        billing = _Cache(turns, changes, lifetime, rules, shared)
        for index in range(len(turns)):
            yield [_turn(request, billing, changes) for request in history.requests(index)]

    # Threads share the cache, so they take turns in the recorded order.
    threads = {name: replayed(turns) for name, turns in session.threads.items()}
    return replace(
        session,
        source="projected",
        turns=[new for turn in session.turns for new in next(threads[turn.thread])],
        unattributed=tuple(_side_bill(usage, changes, None) for usage in session.unattributed),
        subagent_surplus=tuple(_side_bill(one, changes, None) for one in session.subagent_surplus),
        answer=None,
    )


class _Request(msgspec.Struct, gc=False):
    """A request as it would have been, beside the recorded one that it comes from."""

    recorded: Turn
    added: Parts
    size: int
    restart: Restart | None
    summary: int | None = None  # the reply's size, if the replay added this request to compact
    end: Block | None = None  # its place in the cache, once the cache's rules have seen it


class _History:
    """One thread's context, to be walked through once and in order.

    It compacts as mini does: after a request passes the budget, the next asks for a summary,
    and the one after that holds only the thread's opening and what the compaction adds.
    """

    def __init__(self, turns: Sequence[Turn], changes: Changes, compaction: Compaction) -> None:
        self._turns, self._changes, self._size = turns, changes, 0
        self._added = _resized(turns, changes)
        self._postponed: Parts | None = None
        scale = 1 if changes.summary else self._scale(turns[0])
        self._summary, reread = (round(tokens * scale) for tokens in compaction)
        self._fresh_start = (
            *self._added[0],
            HEADING,
            Part("model", self._summary, target="summary"),
            *([Part("user", reread, target="read again")] if reread else []),
        )
        self.smallest_budget = tokens_of(self._fresh_start)
        wanted = changes.budget
        self.budget = wanted if isinstance(wanted, int) and wanted >= self.smallest_budget else None
        self._moves_compactions = self.budget is not None or wanted is None

    def requests(self, index: int) -> list[_Request]:
        """What takes the place of a recorded turn: one request, unless a compaction moves."""
        turns = self._turns
        added, restart = self._added[index], turns[index].restart
        if self._changes.append_only and turns[index].changed == "history":
            restart = None
        due = self.budget is not None and self._size > self.budget

        if self._moves_compactions and index:
            if not restart and index + 1 < len(turns) and turns[index + 1].restart == "summary":
                if due and not self._changes.summary:
                    return [self._send(index, added, None)]
                # This request for a summary is undone. What it brought, apart from the question,
                # arrives with the next request, in place of the restart.
                self._postponed = added[:-1] if added and added[-1].kind == "user" else added
                return []
            if self._postponed is not None:
                added, restart, self._postponed = self._postponed, None, None
            elif restart == "compaction" and not due:
                reply = turns[index - 1].usage.output_tokens * self._scale(turns[index - 1])
                added, restart = (Part("model", round(reply)),), None

        if due and not restart:
            asking = self._send(index, (*added, ASKING), None)
            asking.summary = self._summary
            return [asking, self._send(index, self._fresh_start, "summary")]
        return [self._send(index, added, restart)]

    def _send(self, index: int, added: Parts, restart: Restart | None) -> _Request:
        turn, last = self._turns[index], self._size
        self._size = size = tokens_of(added) + (0 if restart else last)
        if restart == "drop" and index and any(part.kind == "unexplained" for part in added):
            # What was dropped may be just what the replay had cut, so only the rest stays saved.
            fall = round((self._turns[index - 1].size - turn.size) * self._scale(turn))
            self._size = max(last - fall, min(size, last))
        elif size < last and not restart:
            # What was cleared may already have gone in a compaction that the replay added.
            floor = min(tokens_of(self._added[0]), last, round(turn.size * self._scale(turn)))
            self._size = max(size, floor)
        if self._size != size:
            added = (*added, Part("unexplained", self._size - size))
        return _Request(turn, added, self._size, restart)

    def _scale(self, turn: Turn) -> float:
        return tokenizer_scale(turn.model, self._changes.model)


def _resized(turns: Sequence[Turn], changes: Changes) -> list[Parts]:
    """What each turn would have added, were there no budget."""
    added = [turn.added for turn in turns]
    if isinstance(changes.cap, int):
        added = _capped(turns, changes.cap)
    for index, turn in enumerate(turns):
        if changes.append_only and turn.changed == "history":
            added[index] = _without_the_edit(added[index], turn, turns[index - 1])
        if changes.model and (scale := tokenizer_scale(turn.model, changes.model)) != 1:
            added[index] = tuple(_recounted(part, scale) for part in added[index])
        if changes.prefix is not None and (index == 0 or turn.restart):
            rest = (part for part in added[index] if part.kind != "prefix")
            added[index] = (Part("prefix", changes.prefix), *rest)
    return added


def _without_the_edit(added: Parts, turn: Turn, before: Turn) -> Parts:
    """What a turn would have added, had it taken nothing out of the history."""
    entered = [part for part in added if part.tokens > 0]
    if not turn.restart:
        return tuple(entered)
    # A restart lists the whole history. Only the last reply and what follows it are new.
    after_reply = [*takewhile(lambda part: part.kind != "model", reversed(entered))]
    return Part("model", before.usage.output_tokens), *reversed(after_reply)


def _capped(turns: Sequence[Turn], cap: int) -> list[Parts]:
    @cache
    def cut(part: Part) -> Part:
        if part.kind != "tool_result" or part.tokens <= FRAMING or characters_of(part) <= cap:
            return part
        kept = FRAMING + (part.tokens - FRAMING) * cap // characters_of(part)
        return replace(part, tokens=kept, characters=cap, text=None, cut=True)

    added = [tuple(map(cut, turn.added)) for turn in turns]
    if any(part.tokens < 0 for parts in added for part in parts):
        for index, moved in enumerate(movements(turns)):
            # Clearing a result that the cap has shortened frees fewer tokens.
            cleared = [(held.part, -tokens) for held, tokens in moved if tokens < 0]
            if spared := sum(n - n * cut(part).tokens // part.tokens for part, n in cleared):
                fall, *others = sorted(added[index], key=lambda part: part.tokens >= 0)
                added[index] = (*others, replace(fall, tokens=fall.tokens + spared))
    return added


def _recounted(part: Part, scale: float) -> Part:
    if part.kind == "tool_result" and 0 < characters_of(part) < DENSE_TEXT * part.tokens:
        scale = NEWER_TOKENIZER_ON_DENSE_TEXT ** (1 if scale > 1 else -1)
    return replace(part, tokens=round(part.tokens * scale))


def characters_of(part: Part) -> int:
    return round(part.tokens * BYTES_PER_TOKEN) if part.characters is None else part.characters


def prefix_of(request: Turn | _Request) -> int:
    added = request.added
    return added[0].tokens if added and added[0].kind == "prefix" else 0


def shared_prefixes(session: Session) -> set[int]:
    """The sizes of prefixes that open several threads. Equal sizes are taken for equal text."""
    openings = Counter(prefix_of(turns[0]) for turns in session.threads.values())
    return {tokens for tokens, threads in openings.items() if tokens and threads > 1}


def lifetime_of(turns: Sequence[Turn]) -> Lifetime | None:
    """The cache that these requests used or asked for, if any."""
    if any(turn.usage.cache_creation_1h_tokens for turn in turns):
        return "1h"
    if any(turn.usage.input_tokens < turn.usage.size for turn in turns):
        return "5m"
    return turns[-1].wanted_cache


def resends_history(turns: Sequence[Turn]) -> bool:
    """Whether most of a thread's history was sent at the full price, outside the cache."""
    opening = turns[0].size
    history = sum(max(0, turn.usage.size - opening) for turn in turns)
    resent = sum(turn.usage.input_tokens for turn in turns[1:] if not turn.wanted_cache)
    return resent > history / 2 > 0


class _Cache:
    """The cache as one thread meets it, request by request.

    A recording that used the cache keeps its own hits and misses, moved to fit the new sizes.
    The cache's rules decide only what the recording cannot show.
    """

    def __init__(
        self,
        turns: Sequence[Turn],
        changes: Changes,
        recorded: Lifetime | None,
        rules: PromptCache,
        shared: set[int],
    ) -> None:
        self._lifetime = recorded if changes.cache is UNCHANGED else changes.cache
        if recorded and changes.cache is not UNCHANGED and resends_history(turns):
            recorded = None  # it cached only its prefix, which says nothing about the history
        self._changes, self._recorded, self._rules, self._shared = changes, recorded, rules, shared
        self._sent: list[_Request] = []
        self._prefix = (0, 0)
        self._places = [self._prefix]  # pairs of a recorded size and its size in the replay

    def split(self, request: _Request) -> Usage:
        """The three kinds of input; the rest of the usage is left empty."""
        self._note_places(request)
        if self._lifetime is None:
            split = Usage(request.size)
        elif self._recorded is None or self._recording_is_silent(request):
            split = self._by_the_rules(request)
        else:
            turn = request.recorded
            split = _moved_split(turn.usage, self.move, self._changes, turn.model)
            if self._changes.append_only:
                ruled = self._by_the_rules(request)
                split = max(split, ruled, key=attrgetter("cache_read_input_tokens"))
            elif len(self._sent) < 2 or request.restart == "summary":
                # These write and renew the opening, which a compaction may still find.
                self._by_the_rules(request)
        self._sent.append(request)
        return split

    def _note_places(self, request: _Request) -> None:
        turn, first = request.recorded, not self._sent
        if first or (turn.restart and turn.restart == request.restart):
            self._prefix = prefix_of(turn), prefix_of(request)
        if first or request.restart or turn.restart:
            self._places = [(0, 0), self._prefix]
        if self._recorded or turn.usage.passes:
            places, size = self._places, turn.usage.size
            while len(places) > 1 and (places[-1][0] >= size or places[-1][1] > request.size):
                places.pop()
            places.append((size, request.size))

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

    def _recording_is_silent(self, request: _Request) -> bool:
        """True after a moved compaction, a request now large enough, or a pause of 5m to 1h."""
        if request.summary or request.restart != request.recorded.restart:
            return True
        for one in (request, *self._sent[-1:]):
            if one.recorded.wanted_cache and not _is_too_small(one, self._changes):
                return True
        if self._lifetime == self._recorded or not self._sent:
            return False
        pause = (request.recorded.seconds or 0) - (self._sent[-1].recorded.seconds or 0)
        return SECONDS["5m"] < pause <= SECONDS["1h"]

    def _extended_by(self, request: _Request) -> _Request | None:
        """The earlier request that this one starts with, if any."""
        turn = request.recorded
        if request.restart == "summary":
            # mini starts again with its first message unchanged. Other agents rewrite it.
            return None if self._changes.reread else self._sent[0]
        if (turn.changed or not turn.builds_on) and not self._changes.append_only:
            return None
        if 1 < turn.builds_on <= len(self._sent):
            return self._sent[-turn.builds_on]
        return None if request.restart else self._sent[-1]

    def _by_the_rules(self, request: _Request) -> Usage:
        model = self._changes.model or request.recorded.model
        if not self._sent:
            prefix = Block((model, self._prefix), self._prefix[1], self._lifetime)
            return self._send(request, [prefix] if self._prefix[0] in self._shared else [])
        base = self._extended_by(request)
        if not base or base.size > request.size:
            return self._send(request, [])
        if base.end is None:
            self._send(base, [])
        same_model = self._changes.model or base.recorded.model == model
        return self._send(request, [base.end] if base.end and same_model else [])

    def _send(self, request: _Request, blocks: list[Block]) -> Usage:
        """Send it to the cache as mini does, with a breakpoint at the end."""
        turn, place = request.recorded, object()
        request.end = Block(place, request.size)
        blocks.append(Block(place, request.size, self._lifetime))
        smallest = models.smallest_cacheable(self._changes.model or turn.model)
        return self._rules.send(blocks, size=request.size, smallest=smallest, now=turn.seconds or 0)


def _is_too_small(request: _Request, changes: Changes) -> bool:
    return request.size < models.smallest_cacheable(changes.model or request.recorded.model)


def _moved_split(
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


def _turn(request: _Request, billing: _Cache, changes: Changes) -> Turn:
    turn, split = request.recorded, billing.split(request)
    usage, model = turn.usage, turn.model
    if request.summary:
        usage = Usage(output_tokens=request.summary, batch=usage.batch, us_only=usage.us_only)
        gaps = tuple(gap for gap in turn.gaps if gap == "size")
        turn = replace(turn, stop_reason="end_turn", gaps=gaps, id="", called=())
    elif changes.model not in (None, model):
        usage = _on_another_model(usage, tokenizer_scale(model, changes.model))
    if usage.passes:
        passes = (_side_bill(one, changes, model, billing.move) for one in usage.passes)
        usage = replace(usage, passes=tuple(passes))
    if turn.prefix and changes.prefix is not None:
        turn = replace(turn, prefix=())  # it is not known which of its parts were cut
    wanted = turn.wanted_cache if changes.cache is UNCHANGED else changes.cache
    turn = replace(turn, wanted_cache=wanted if _is_too_small(request, changes) else None)
    usage, model = usage.with_input_of(split), changes.model or model
    return replace(turn, usage=usage, added=request.added, model=model, restart=request.restart)


def _on_another_model(usage: Usage, scale: float) -> Usage:
    output = round(usage.output_tokens * scale)
    thinking = usage.thinking_tokens and round(usage.thinking_tokens * scale)
    # Few models have a fast mode, so the new one is priced at its standard speed.
    return replace(usage, output_tokens=output, thinking_tokens=thinking, fast=False, model=None)


def _side_bill(
    usage: Usage, changes: Changes, model: str | None, move: Callable[[int], int] | None = None
) -> Usage:
    """Tokens billed beside a request's own: a server's passes, or a log's unattributed total."""
    model = usage.model or model
    scale = tokenizer_scale(model, changes.model)
    split = _moved_split(usage, move or (lambda place: round(place * scale)), changes, model)
    if changes.model not in (None, model):
        usage = replace(_on_another_model(usage, scale), model=changes.model)
    return usage.with_input_of(split)

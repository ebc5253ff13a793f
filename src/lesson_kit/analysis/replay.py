"""Replay a session under other settings. Estimates, what-ifs and advice are all made this way.

`_Context` works out what each request would have held, and `ThreadCache` how it would be billed.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from lesson_kit.analysis.billing import (
    Replayed,
    ThreadCache,
    is_too_small,
    lifetime_of,
    moved_split,
)
from lesson_kit.analysis.openings import Opening, first_openings, repeated_spots
from lesson_kit.analysis.resizing import is_an_edit, resized
from lesson_kit.core.cache import PromptCache
from lesson_kit.core.errors import KitError
from lesson_kit.core.models import tokenizer_scale
from lesson_kit.core.session import Session
from lesson_kit.core.settings import UNCHANGED, Breakpoints, Changes, usable_budget
from lesson_kit.core.turn import Part, Parts, Restart, Turn, prefix_in, tokens_of
from lesson_kit.core.usage import Usage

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
        if after.compacted:
            above = after.size - turns[0].size - HEADING.tokens
            if after.restart == "summary":
                summary = before.usage.output_tokens
                return Compaction(summary or 1, max(0, above - summary))
            if above > 0:  # the log gives only the sum of the summary and what was read again
                summary = min(above, REAL_COMPACTION.summary)
                return Compaction(summary, above - summary)
    return None


def replay(session: Session, changes: Changes, openings: list[Opening] | None = None) -> Session:
    """The session as `changes` would have made it, with each change carried through.

    A caller who has the threads' `openings` already can save the time of finding them.
    """
    threads, main = session.threads, session.thread()
    asked_budget, compaction = changes.budget, compaction_of(session, changes)
    changes = with_own_budget(session, changes)._replace(reread=compaction.reread)
    openings = openings or first_openings(threads.values(), steady=changes.steady)
    changes = changes._replace(breakpoints=breakpoints_of(session, changes, openings))
    rules, subagents_cache = PromptCache(), UNCHANGED if lifetime_of(main) else changes.cache

    def start(turns: list[Turn], opening: Opening) -> tuple["_Context", ThreadCache, Changes]:
        own = changes
        if own.prefix is not None and prefix_in(turns[0].added) != prefix_in(main[0].added):
            own = own._replace(prefix=None)
        if turns[0].subagent and not main[0].subagent:  # its budget and lifetime are not the user's
            own = own._replace(budget=UNCHANGED, cache=own.cache and subagents_cache)
        history = _Context(turns, own, compaction)
        too_small = turns[0] is main[0] and not history.budget
        if too_small and isinstance(asked_budget, int) and max(session.sizes) > asked_budget:
            raise KitError(
                f"budget must be at least {tokens_of(history.fresh_start):,}, which is the first "
                f"request and what a compaction adds to it, not {asked_budget:,}."
            )
        return history, ThreadCache(turns, own, opening, rules, own_code=not session.agent), own

    # Threads share the cache, so they take turns in the recorded order.
    waiting, running, replayed = dict(zip(threads, openings, strict=True)), {}, []
    for turn in session.turns:
        if (name := turn.thread) not in running:
            running[name] = start(threads[name], waiting.pop(name))
        history, billing, own = running[name]
        for request in history.next_requests():
            replayed.append(_turn(request, billing, own))
        if history.is_over:
            del running[name]
    return replace(
        session,
        source="projected",
        turns=replayed,
        unattributed=tuple(_side_bill(usage, changes, None) for usage in session.unattributed),
        subagent_surplus=tuple(_side_bill(one, changes, None) for one in session.subagent_surplus),
        answer=None,
    )


def budget_of(session: Session) -> int | None:
    """The recorded one. For one's own loop, a size that it always compacted above, never below."""
    if session.limits or session.agent or not any(t.restart == "summary" for t in session.turns):
        return session.limits.budget if session.limits else None
    passed, within = [], [0]
    for turns in session.threads.values():
        for turn, following, later in zip(turns, turns[1:], turns[2:], strict=False):
            if later.restart == "summary":
                passed.append(turn.size)
            elif not following.restart:
                within.append(turn.size)
    return (min(passed) + max(within)) // 2 if passed and min(passed) > max(within) else None


def with_own_budget(session: Session, changes: Changes) -> Changes:
    """If sizes change, a session whose budget is known compacts at other turns."""
    if changes.model and all(turn.model == changes.model for turn in session.turns):
        changes = changes._replace(model=None)
    resizes = changes._replace(cache=UNCHANGED, breakpoints=None) != Changes()
    if changes.budget is UNCHANGED and resizes and (budget := budget_of(session)):
        changes = changes._replace(budget=budget)
    if session.agent == "mini" and isinstance(changes.budget, int):
        model = changes.model or session.turns[0].model
        changes = changes._replace(budget=usable_budget(changes.budget, model))
    return changes


def breakpoints_of(session: Session, changes: Changes, openings: list[Opening]) -> Breakpoints:
    """Those that `changes` give, else one after what the threads share. mini has none there."""
    if changes.breakpoints is not None or not isinstance(changes.cache, str):
        return changes.breakpoints or ()
    spots = [] if session.agent == "mini" else repeated_spots(openings)
    return tuple((spot, changes.cache) for spot in spots)


class _Context:
    """One thread's context, to be walked through once and in order.

    It compacts as mini does: after a request passes the budget, the next asks for a summary,
    and the one after that holds only the thread's opening and what the compaction adds.
    """

    def __init__(self, turns: Sequence[Turn], changes: Changes, compaction: Compaction) -> None:
        self._turns, self._changes, self._size = list(turns), changes, 0
        self._added, self._index, self.is_over = resized(turns, changes), -1, False
        self._postponed: Parts | None = None
        self._compaction, self.budget = compaction, None
        if isinstance(changes.budget, int) and changes.budget >= tokens_of(self.fresh_start):
            self.budget = changes.budget
        self._moves_compactions = self.budget is not None or changes.budget is None

    @property
    def fresh_start(self) -> Parts:
        """A request after a compaction. No budget can be smaller."""
        summary, reread = map(self._on_the_new_model, self._compaction)
        again = [Part("user", reread, target="read again")] if reread else []
        return *self._added[0], HEADING, Part("model", summary, target="summary"), *again

    def _on_the_new_model(self, tokens: int) -> int:
        return tokens if self._changes.summary else round(tokens * self._scale(self._turns[0]))

    def next_requests(self) -> list[Replayed]:
        """What takes the place of the next recorded turn: one request, unless a compaction moves.

        Say the recording was A, B, a request for a summary, and C after the restart.
        If A now passes the budget, B becomes two: a request for a summary, and a restart.
        If no request passes it, the recorded one for a summary becomes none, and C extends B.
        """
        index = self._index = self._index + 1
        self.is_over = index + 1 == len(self._turns)
        due = self.budget is not None and self._size > self.budget
        if self._moves_compactions and self._asked_for_a_summary(index):
            added = self._added[index]
            if due and not self._changes.summary:
                return [self._send(index, added, None)]
            # What it brought, apart from the question, arrives with the next request instead.
            self._postponed = added[:-1] if added and added[-1].kind == "user" else added
            return []

        if self._postponed is not None and not self._turns[index].changed:
            # The request for a summary is gone, so this one is the first to make its edit.
            self._turns[index] = replace(self._turns[index], changed=self._turns[index - 1].changed)
        added, restart = self._arrivals(index, due=due)
        if due and not restart:
            asking = self._send(index, (*added, ASKING), None)
            asking.summary = self._on_the_new_model(self._compaction.summary)
            return [asking, self._send(index, self.fresh_start, "summary")]
        return [self._send(index, added, restart)]

    def _asked_for_a_summary(self, index: int) -> bool:
        turns = self._turns
        in_the_middle = 0 < index < len(turns) - 1
        return in_the_middle and turns[index + 1].restart == "summary" and not turns[index].restart

    def _arrivals(self, index: int, *, due: bool) -> tuple[Parts, Restart | None]:
        """What a turn adds, and its restart, unless the replay undoes that restart."""
        turn, before = self._turns[index], self._turns[index - 1]
        if (postponed := self._postponed) is not None:
            self._postponed = None
            return postponed, None
        if turn.restart == "compaction" and index and self._moves_compactions and not due:
            return (Part("model", round(before.usage.output_tokens * self._scale(before))),), None
        if self._changes.steady and is_an_edit(turn):
            return self._added[index], None
        return self._added[index], turn.restart

    def _send(self, index: int, added: Parts, restart: Restart | None) -> Replayed:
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
        return Replayed(turn, added, self._size, restart)

    def _scale(self, turn: Turn) -> float:
        return tokenizer_scale(turn.model, self._changes.model)


def _turn(request: Replayed, billing: ThreadCache, changes: Changes) -> Turn:
    turn, split = request.recorded, billing.split(request)
    usage, model = turn.usage, turn.model
    if request.summary:
        usage = Usage(output_tokens=request.summary, batch=usage.batch, us_only=usage.us_only)
        gaps = tuple(gap for gap in turn.gaps if gap == "size")
        turn = replace(turn, stop_reason="end_turn", gaps=gaps, id="", called=(), opening=())
    elif changes.model not in (None, model):
        usage = _on_another_model(usage, tokenizer_scale(model, changes.model))
    if usage.passes:
        passes = (_side_bill(one, changes, model, billing.move) for one in usage.passes)
        usage = replace(usage, passes=tuple(passes))
    if turn.prefix and changes.prefix is not None:
        turn = replace(turn, prefix=(), opening=())  # it is not known which parts were cut
    wanted = turn.wanted_cache if changes.cache is UNCHANGED else changes.cache
    return replace(
        turn,
        usage=usage.with_input_of(split),
        added=request.added,
        model=changes.model or model,
        restart=request.restart,
        wanted_cache=wanted if wanted and is_too_small(request, changes) else None,
    )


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
    split = moved_split(usage, move or (lambda place: round(place * scale)), changes, model)
    if changes.model not in (None, model):
        usage = replace(_on_another_model(usage, scale), model=changes.model)
    return usage.with_input_of(split)

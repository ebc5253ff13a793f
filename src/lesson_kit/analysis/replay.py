"""Replay a session under other settings. Estimates and what-ifs are both made this way."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lesson_kit import models
from lesson_kit.analysis.changes import Changes
from lesson_kit.analysis.replay_cache import ThreadCache, carried_over, recorded_lifetime
from lesson_kit.analysis.replay_history import histories, tokenizer_scale
from lesson_kit.cache import Lifetime
from lesson_kit.errors import UnknownModel
from lesson_kit.session import Session
from lesson_kit.turn import MAIN, Turn
from lesson_kit.usage import Usage


def replay(session: Session, changes: Changes) -> Session:
    """The session as `changes` would have made it, with each change carried through."""
    lifetime = recorded_lifetime(session.turns)
    threads = {
        name: _replay_thread(turns, changes, lifetime and (recorded_lifetime(turns) or "5m"))
        for name, turns in session.threads.items()
    }
    return replace(
        session,
        source="projected",
        turns=[new for turn in session.turns for new in next(threads[turn.thread])],
        unattributed=tuple(_side_bill(usage, changes, None) for usage in session.unattributed),
        answer=None,
    )


def _replay_thread(
    turns: Sequence[Turn], changes: Changes, lifetime: Lifetime | None
) -> Iterator[list[Turn]]:
    cache = ThreadCache(changes, lifetime)
    for requests in histories(turns, changes):
        replayed = []
        for request in requests:
            turn, split = request.recorded, cache.split(request)
            usage = turn.usage
            if request.summary:
                usage = Usage(0, 0, 0, request.summary, batch=usage.batch, us_only=usage.us_only)
                turn = replace(turn, stop_reason="end_turn", gaps=())
            elif changes.model not in (None, turn.model):
                usage = _on_another_model(usage, request.scale)
            if usage.passes:
                bill = (
                    _side_bill(one, changes, turn.model, cache.places.move) for one in usage.passes
                )
                usage = replace(usage, passes=tuple(bill))
            usage = replace(
                usage,
                input_tokens=split.input_tokens,
                cache_read_input_tokens=split.cache_read_input_tokens,
                cache_creation_input_tokens=split.cache_creation_input_tokens,
                cache_creation_1h_tokens=split.cache_creation_1h_tokens,
            )
            replayed.append(
                Turn(
                    usage,
                    request.added,
                    changes.model or turn.model,
                    turn.thread,
                    turn.seconds,
                    turn.stop_reason,
                    request.restart,
                    turn.gaps,
                )
            )
        yield replayed


def _on_another_model(usage: Usage, scale: float) -> Usage:
    return replace(
        usage,
        output_tokens=round(usage.output_tokens * scale),
        thinking_tokens=usage.thinking_tokens and round(usage.thinking_tokens * scale),
        fast=False,
        model=None,
    )


def _side_bill(
    usage: Usage, changes: Changes, model: str | None, move: Callable[[int], int] | None = None
) -> Usage:
    """Tokens billed beside a request's own: a server's passes, or a log's unattributed total."""
    model = usage.model or model
    scale = tokenizer_scale(model, changes.model)
    moved = carried_over(usage, move or (lambda place: round(place * scale)), changes, model)
    if changes.model in (None, model):
        return moved
    return replace(_on_another_model(moved, scale), model=changes.model)


class Overflow(NamedTuple):
    """The first request that the API would refuse."""

    thread: str
    turn: int
    size: int
    window: int
    model: str

    @property
    def where(self) -> str:
        return f"turn {self.turn:,}" + ("" if self.thread == MAIN else f" of {self.thread}")

    def __str__(self) -> str:
        return (
            f"This cannot run: {self.where} is {self.size:,} tokens and the window of {self.model} "
            f"holds {self.window:,}. The figures price it as if the window had no limit."
        )


def overflow(session: Session) -> Overflow | None:
    """The first request that is over its model's window, where that window is known."""
    windows: dict[str | None, int | None] = {None: None}
    for thread, turns in session.threads.items():
        for number, turn in enumerate(turns, 1):
            if turn.model not in windows:
                windows[turn.model] = _window(turn.model or "")
            window = windows[turn.model]
            if window and turn.size > window and "size" not in turn.gaps:
                return Overflow(thread, number, turn.size, window, turn.model or "")
    return None


def _window(model: str) -> int | None:
    try:
        return models.window(model)
    except UnknownModel:
        return None


def flagged(session: Session) -> Session:
    """Say in the name, which every table and chart shows, if the session could not be sent."""
    too_long = overflow(session)
    if too_long is None:
        return session
    name = f"{session.name} (over the window from {too_long.where})"
    return replace(session, name=name, notes=(str(too_long), *session.notes))

"""Whether a projected session fits its model's window."""

from typing import NamedTuple

from msgspec.structs import replace

from lesson_kit.core import models
from lesson_kit.core.session import Session
from lesson_kit.core.turn import MAIN


class Overflow(NamedTuple):
    """A request over its model's window."""

    thread: str
    turn: int
    size: int
    window: int
    model: str

    @property
    def label(self) -> str:
        thread = "" if self.thread == MAIN else f" of {self.thread}"
        return f"over the window from turn {self.turn:,}{thread}"

    def __str__(self) -> str:
        return (
            f"This cannot run: it is {self.label}, a request of {self.size:,} tokens where "
            f"{self.model} holds {self.window:,}. It is priced as if the window had no limit; "
            "a budget would keep it inside."
        )


def overflow(session: Session, recorded: Session | None = None) -> Overflow | None:
    """The first request that is over its model's window, where that window is known."""
    windows = {model: models.known_window(model) for model in {t.model for t in session.turns}}
    for turn in recorded.turns if recorded and recorded.source == "reported" else ():
        # The API took this request, so its sender had a larger window than the listed one.
        if turn.size > (windows.get(turn.model) or turn.size) and "size" not in turn.gaps:
            windows[turn.model] = None
    for index, turn in enumerate(session.turns):
        window = windows[turn.model]
        if window and turn.usage.size > window and "size" not in turn.gaps:
            number = 1 + sum(earlier.thread == turn.thread for earlier in session.turns[:index])
            return Overflow(turn.thread, number, turn.size, window, turn.model or "")
    return None


def flagged(session: Session, recorded: Session | None = None) -> Session:
    """Put any overflow in the session's name, which every table and chart shows."""
    if too_long := overflow(session, recorded):
        name, notes = f"{session.name} ({too_long.label})", (str(too_long), *session.notes)
        return replace(session, name=name, plain_name=session.name, notes=notes)
    return session

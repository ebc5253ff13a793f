"""Phrases that tables, charts and reports share."""

from lesson_kit.errors import KitError
from lesson_kit.session import Session
from lesson_kit.text import printable, shorten
from lesson_kit.turn import Turn


def label(text: object, most: int = 48) -> str:
    """Someone else's text, fit for one short line."""
    return shorten(printable(str(text)), most)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(part: float, whole: float) -> str:
    """Whole percents, but never rounding a little to none or most to all."""
    share = 100 * part / whole if whole else 0
    if 0 < abs(share) < 0.1:
        return "under 0.1%"
    if 99.9 < share < 100:
        return "over 99.9%"
    return f"{share:,.{1 if 0 < abs(share) < 1 or 99 < share < 100 else 0}f}%"


def bill(session: Session) -> str:
    cost = session.cost_text
    return "cost unknown" if cost == "unknown" else cost


def totals(session: Session) -> str:
    """`20 requests, 612,345 tokens sent, $2.51`."""
    requests = count(len(session.turns), "request")
    return f"{requests}, {session.tokens_sent:,} tokens sent, {bill(session)}"


def source(session: Session, thread: str | None = None) -> str:
    """Where a view of one thread got its numbers."""
    words = [label(session.name), session.provenance]
    if len(session.threads) > 1:
        words.insert(1, f"thread {label(session.thread(thread)[0].thread, 24)}")
    return " · ".join(words)


def turns_to_show(session: Session, thread: str | None = None) -> list[Turn]:
    """One thread's turns, or an error that says why there is nothing to show."""
    if not isinstance(session, Session):
        raise KitError(f"Pass a Session, as kit.load gives, not a {type(session).__name__}.")
    if not session.turns:
        raise KitError(f"The session {label(session.name)!r} has no requests to show yet.")
    return session.thread(thread)

"""Phrases that tables, charts and reports share."""

from decimal import Decimal

from lesson_kit.analysis.composition import Call
from lesson_kit.analysis.remedies import Remedy
from lesson_kit.analysis.what_if import SAME_AGENT
from lesson_kit.session import Session
from lesson_kit.text import dollars, printable, shorten
from lesson_kit.turn import MAIN

AS_IF = "projected, assuming that the agent would act the same"


def label(text: object, most: int = 48) -> str:
    """Someone else's text, fit for one short line."""
    return shorten(printable(str(text)), most)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(part: float, whole: float) -> str:
    """Whole percents, but never rounding a little to none or most to all."""
    share = 100 * part / whole if whole else 0
    if 0 < abs(share) < 0.01:
        return "under 0.01%"
    if 0 < abs(share) < 1:
        return f"{share:.1g}%"
    if 99.9 < share < 100:
        return "over 99.9%"
    return f"{share:,.{1 if 99 < share < 100 else 0}f}%"


def bill(session: Session) -> str:
    cost = session.cost_text
    return "cost unknown" if cost == "unknown" else cost


def totals(session: Session) -> str:
    """`20 requests, 612,345 tokens sent, $2.51`."""
    requests = count(len(session.turns), "request")
    return f"{requests}, {session.tokens_sent:,} tokens sent, {bill(session)}"


def provenance(session: Session) -> str:
    return AS_IF if SAME_AGENT in session.notes else session.provenance


def source(session: Session, thread: str | None = None) -> str:
    """Where a view of one thread got its numbers."""
    words = [label(session.name, 90), provenance(session)]
    if len(session.threads) > 1:
        words.insert(1, f"thread {label(session.thread(thread)[0].thread, 24)}")
    return " · ".join(words)


def change(new: float, old: float) -> str:
    """`40% less than`, `2.5 times as much as`, `the same as`."""
    if new == old:
        return "the same as"
    if not old:
        return "more than"
    if new >= 2 * old:
        return f"{new / old:,.1f} times as much as"
    return f"{percent(abs(new - old), old)} {'less' if new < old else 'more'} than"


def call_name(call: Call) -> str:
    where = "" if call.thread == MAIN else f" of {label(call.thread, 20)}"
    return f"{label(call.part.label)} (turn {call.turn:,}{where})"


def saving(remedy: Remedy, cost: Decimal | None, tokens_sent: int) -> str:
    """`saves $1.20 (40%)`, against a session of this cost and size."""
    if not remedy.fits:
        return "would not fit the window"
    if remedy.saved is None or cost is None:
        saved, whole = float(remedy.tokens_saved), float(tokens_sent)
        amount, none = f"{abs(remedy.tokens_saved):,} tokens", "saves no tokens"
    else:
        saved, whole = float(remedy.saved), float(cost)
        amount, none = dollars(abs(remedy.saved)), "saves nothing"
    verb = "saves" if saved > 0 else "adds"
    return f"{verb} {amount} ({percent(abs(saved), whole)})" if saved else none

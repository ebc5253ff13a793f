"""The colours, names and phrases that tables, charts and reports share."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lesson_kit.analysis.breakdown import Call
from lesson_kit.analysis.remedies import Remedy
from lesson_kit.analysis.what_if import ASSUMPTION
from lesson_kit.core.session import Session
from lesson_kit.core.text import dollars, printable, several, shorten
from lesson_kit.core.turn import MAIN, Part, Restart


class Look(NamedTuple):
    name: str
    colour: str


# The colours come from Okabe and Ito's set and Paul Tol's, both made for colour-blind readers.
LOOKS = {
    # What a request holds.
    "prefix": Look("prefix", "#cc79a7"),
    "user": Look("user", "#009e73"),
    "model": Look("model's replies", "#0072b2"),
    "thinking": Look("thinking", "#56b4e9"),
    "tool_result": Look("tool results", "#e69f00"),
    "unexplained": Look("unexplained", "#bbbbbb"),
    # How it is billed.
    "cache_read": Look("cache read", "#88ccbb"),
    "cache_write": Look("cache write", "#332288"),
    "input": Look("uncached input", "#aa3344"),
    "output": Look("output", "#0072b2"),
    "web_search": Look("web search", "#999933"),
}
REQUEST = "#93a5b8"  # a whole request, whatever it holds
GOOD, BAD = "#117733", "#aa3344"
FAINT, PALE = "#5f6670", "#dde2e8"
# Single tools and calls are all tool results, so they are all shades of that colour.
TOOL_SHADES = ("#e69f00", "#8c4a00", "#d55e00", "#f3d9a4")
CURVES = ("#444444", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#b07c00", "#56b4e9")

SIZE_UNIT, COST_UNIT = "request size (tokens)", "dollars per request"
RESTARTS: dict[Restart, str] = {
    "summary": "compaction",
    "compaction": "compaction",
    "drop": "history got shorter",
}


def label(text: object, most: int = 48) -> str:
    """Someone else's text, fit for one short line."""
    return shorten(printable(str(text)), most)


def percent(part: float, whole: float) -> str:
    """Whole percents, but never rounding a little to none or most to all."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 1:
        return "under 0.01%" if share < 0.01 else f"{share:.1g}%"
    if 99 < share < 100:
        return "over 99.9%" if share > 99.9 else f"{share:.1f}%"
    return f"{share:,.0f}%"


def shares_of(tokens: Mapping[str, float]) -> str:
    """`prefix 3%, tool results 97%`."""
    whole = sum(tokens.values())
    return ", ".join(f"{name} {percent(part, whole)}" for name, part in tokens.items())


def totals(session: Session) -> str:
    """`20 requests, 612,345 tokens sent, $2.51`."""
    cost = session.cost_text.replace("unknown", "cost unknown")
    return f"{several(len(session.turns), 'request')}, {session.tokens_sent:,} tokens sent, {cost}"


def provenance(session: Session) -> str:
    if session.stand_in:
        return f"{session.provenance} with no script: no model chose anything"
    return ASSUMPTION if session.what_if else session.provenance


def source(session: Session, thread: str | None = None) -> str:
    """Where a chart of one thread got its numbers, and then whom to credit."""
    words = [label(session.name, 90), provenance(session)]
    if len(session.threads) > 1:
        words.insert(1, f"only the thread “{label(session.thread(thread)[0].thread, 24)}”")
    return credited(" · ".join(words), [session])


def credited(origin: str, sessions: Iterable[Session]) -> str:
    """`origin`, with a line below it for each party that the sessions credit."""
    lines = dict.fromkeys(label(one.credit, 200) for one in sessions if one.credit)
    return "\n".join([origin, *lines])


def change(new: float, old: float) -> str:
    """`40% less than`, `2.5 times as much as`, `the same as`."""
    if new == old:
        return "the same as"
    if new >= 2 * old:
        return f"{new / old:,.1f} times as much as" if old else "more than"
    return f"{percent(abs(new - old), old)} {'less' if new < old else 'more'} than"


def part_name(part: Part) -> str:
    """`read_file src/rates.py`, and whether the cap cut it."""
    name = "model's reply" if part.kind == "model" else label(part.label, 40)
    return f"{name} (cut by the cap)" if part.cut else name


def call_name(call: Call) -> str:
    where = "" if call.thread == MAIN else f" of {label(call.thread, 20)}"
    return f"{label(call.part.label)} (turn {call.turn:,}{where})"


def saving(remedy: Remedy) -> str:
    """`saves $1.20 (40%)`, or the same in tokens where a price is unknown."""
    if not remedy.fits:
        return "would not fit the window"
    if remedy.saved is None or remedy.cost is None:
        saved, left = float(remedy.tokens_saved), float(remedy.tokens_sent)
        amount, none = f"{abs(remedy.tokens_saved):,} tokens", "saves no tokens"
    else:
        saved, left = float(remedy.saved), float(remedy.cost)
        amount, none = dollars(abs(remedy.saved)), "saves nothing"
    verb = "saves" if saved > 0 else "adds"
    return f"{verb} {amount} ({percent(abs(saved), left + saved)})" if saved else none

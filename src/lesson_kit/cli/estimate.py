"""`lesson-kit estimate`: what a session will send and cost, and what would save the most."""

import re
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lesson_kit.cli.options import number, option, print_json
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.terminal import text_table
from lesson_kit.core.text import dollars, printable, read_number, several

if TYPE_CHECKING:
    from lesson_kit.analysis.forecast import Forecast
    from lesson_kit.core.session import Session

app = typer.Typer()
Text = str | None
WHAT_IF_OPTIONS = {"cap", "cache", "budget", "summary", "model", "prefix"}
MOST_ROWS, ROWS_AT_EACH_END, BAR_WIDTH, PAGE_WIDTH, DAYS_A_MONTH = 30, 5, 40, 100, 30


@app.command(
    "estimate",
    epilog="Example: lesson-kit estimate --like claude-code --cache 5m --per-day 10\n\n"
    "Example: lesson-kit estimate --sizes 16400,18100,26400,31000,32500",
)
def estimate(
    turns: Annotated[Text, option("Requests in the session. Default: 20.", "N")] = None,
    like: Annotated[Text, option("Use its sizes: mini, claude-code or a log.", "AGENT")] = None,
    prefix: Annotated[Text, option("The first request. Default: 1,000.")] = None,
    reply: Annotated[Text, option("Each reply. Default: 150.")] = None,
    result: Annotated[Text, option("Each tool result. Default: 1,500.")] = None,
    big_read: Annotated[list[str] | None, option("One more result.", "TURN:TOKENS")] = None,
    cap: Annotated[Text, option("Cut each result to this length.", "CHARACTERS")] = None,
    characters_per_token: Annotated[Text, option("For --cap. Default: 3.4.", "N")] = None,
    cache: Annotated[Text, option("Use the prompt cache.", "5m|1h|none")] = None,
    budget: Annotated[Text, option("Compact after a request passes this size.")] = None,
    summary: Annotated[Text, option("What a compaction writes. Default: 1,000.")] = None,
    gap: Annotated[Text, option("Time between requests. Default: 60.", "SECONDS")] = None,
    model: Annotated[Text, option("Default: the course's model.", "ID")] = None,
    sizes: Annotated[Text, option("Forecast from a session's first sizes.", "A,B,C")] = None,
    session: Annotated[Text, option("Replay a log; with --turns, forecast it.", "PATH")] = None,
    per_day: Annotated[Text, option("Also price this many sessions a day.", "N")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Rank models, not remedies.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Work out what a session will send and cost, and which change would save the most."""
    import lesson_kit as kit

    counts = {"turns": turns, "prefix": prefix, "reply": reply, "result": result, "gap": gap}
    counts |= {"cap": cap, "budget": budget, "summary": summary}
    given = {name: number(text) for name, text in counts.items() if text is not None}
    words = {"cache": cache, "model": model, "like": like}
    given |= {name: text for name, text in words.items() if text is not None}
    if characters_per_token is not None:
        read = read_number(characters_per_token)
        given["characters_per_token"] = characters_per_token if read is None else float(read)
    if big_read:
        given["big_reads"] = _big_reads(big_read)
    daily = None if per_day is None else whole_number("--per-day", number(per_day), most=10**9)

    ahead = None
    if sizes is None and session is None:
        if like not in (None, "mini", "claude-code"):
            given["like"] = _load_like(given["like"])
        shown = kit.estimate(**given)
    else:
        if sizes is not None and session is not None:
            raise KitError("--session does not go with --sizes; leave one of them out.")
        if others := given.keys() - {"turns", *WHAT_IF_OPTIONS}:
            flag = min(others).replace("big_reads", "big_read").replace("_", "-")
            raise KitError(f"--{flag} does not go with --sizes or --session; leave it out.")
        if sizes is not None:
            ahead = kit.forecast(_sizes(sizes), given.pop("turns", 20), model=model)
            given.pop("model", None)
        elif turns is not None:
            ahead = kit.forecast(kit.load(str(session)), given.pop("turns"))
        shown = ahead.session if ahead else kit.load(str(session))
        shown = kit.what_if(shown, **given) if given else shown
    _show(shown, ahead, daily, compare=compare, as_json=as_json)


def _load_like(name: str) -> "Session":
    from lesson_kit.loading import load

    try:
        return load(name)
    except KitError as error:
        raise KitError(f"--like takes mini, claude-code or a log. {error}") from None


def _sizes(text: str) -> list[Any]:
    entries = [entry.rstrip(",") for entry in text.strip("[] ").replace(";", " ").split()]
    if len(entries) == 1 and re.search(r",\d{3}\b", entries[0]):
        raise KitError(
            f"The commas in --sizes {text} could mark thousands or separate sizes; "
            'put spaces between the sizes, as in --sizes "1,200 2,900".'
        )
    return [number(entry) for entry in (entries[0].split(",") if len(entries) == 1 else entries)]


def _big_reads(entries: list[str]) -> dict[Any, Any]:
    reads = {}
    for entry in entries:
        turn, colon, tokens = entry.replace("=", ":").partition(":")
        if not colon:
            raise KitError(f"--big-read takes TURN:TOKENS, as in 4:30000, not {entry!r}.")
        if number(turn) in reads:
            raise KitError(f"--big-read names turn {turn} twice; give their sum once.")
        reads[number(turn)] = number(tokens)
    return reads


def _show(
    session: "Session", ahead: "Forecast | None", daily: int | None, *, compare: bool, as_json: bool
) -> None:
    from msgspec.structs import asdict

    from lesson_kit.analysis.estimate import pencil_rule
    from lesson_kit.analysis.what_if import (
        ASSUMPTION,
        assumptions,
        overflow,
        ranked_models,
        ranked_remedies,
    )

    ranked = (ranked_models if compare else ranked_remedies)(session)
    sizes, bill, too_long = session.sizes, session.cost_parts(), overflow(session, session)
    notes = [*session.notes, *assumptions(session), *filter(None, [session.credit])]
    model = session.thread()[0].model
    day = bill.total * daily if bill and daily else None
    month = day and day * DAYS_A_MONTH
    if as_json:
        figures = session.summary() | {
            "model": model,
            "pencil_rule": pencil_rule(len(sizes), sizes[0], sizes[-1]),
            "cost_parts": bill and asdict(bill),
            "over_the_window": too_long and too_long._asdict(),
            "sizes": sizes,
            "notes": [*(ahead.notes if ahead else ()), *notes],
            "models" if compare else "remedies": [remedy._asdict() for remedy in ranked],
        }
        if ahead:
            figures |= {
                key: getattr(ahead, key) for key in ("total", "low", "high", "step", "seen")
            }
        print_json(figures | ({"cost_per_day": day, "cost_per_month": month} if daily else {}))
        return

    print(_bars(session, len(ahead.seen) if ahead else len(sizes)), end="\n\n")
    amounts = asdict(bill).items() if bill else ()
    parts = ", ".join(f"{name.replace('_', ' ')} {dollars(paid)}" for name, paid in amounts if paid)
    lines = [
        f"{session.name} ({session.provenance}): {several(len(session.turns), 'request')} "
        f"to {model or 'an unnamed model'}, "
        f"{session.tokens_sent:,} tokens sent, cost {session.cost_text}{parts and f' ({parts})'}."
    ]
    if daily:
        bound = "at least " * session.cost_is_lower_bound
        bills = f"{dollars(day)} a day, and {dollars(month)} in a month of {DAYS_A_MONTH} days"
        lines.append(f"At {several(daily, 'session')} a day: {bound}{bills}.")
    for line in [*(repr(ahead).splitlines() if ahead else ()), *lines, *notes]:
        print(textwrap.fill(printable(line), PAGE_WIDTH, break_on_hyphens=False), end="\n\n")
    print(f"{'Models' if compare else 'Remedies'} by dollars saved ({ASSUMPTION})")
    rows = [
        (r.name, f"{r.tokens_sent:,}", dollars(r.cost), dollars(r.saved), r.note) for r in ranked
    ]
    print(text_table(("", "tokens sent", "cost", "saved", ""), rows, "<>>><"))


def _bars(session: "Session", given: int) -> str:
    """A row for each turn. Those after the `given` ones are drawn with dots."""
    turns, tallest, rows = list(enumerate(session.thread(), 1)), max(session.sizes), []
    abridged = len(turns) > MOST_ROWS
    for count, turn in turns[:ROWS_AT_EACH_END] + turns[-ROWS_AT_EACH_END:] if abridged else turns:
        cost, mark = session.cost_of(turn), "#" if count <= given else "."
        bar = mark * max(1, round(BAR_WIDTH * turn.size / max(1, tallest)))
        rows.append((f"{count:,}", f"{turn.size:,}", dollars(cost.total if cost else None), bar))
    if abridged:
        rows.insert(ROWS_AT_EACH_END, ("...", "", "", ""))
    return text_table(("turn", "request", "cost", ""), rows, ">>><")

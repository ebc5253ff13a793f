"""The work of `lesson-kit estimate`, apart from its options so that `--help` need not load it."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from msgspec.structs import asdict

import lesson_kit as kit
from lesson_kit.analysis.estimate import pencil_rule, typical, with_shared_prefix
from lesson_kit.analysis.forecast import Forecast
from lesson_kit.analysis.remedies import ranked_models, ranked_remedies
from lesson_kit.analysis.what_if import ASSUMPTION, all_notes
from lesson_kit.analysis.window import overflow
from lesson_kit.cli.options import is_printed, number, print_json, wrote
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.files import save_file
from lesson_kit.core.session import Session
from lesson_kit.core.terminal import paragraphs, text_table
from lesson_kit.core.text import dollars, several
from lesson_kit.views.plan import MOST_PER_DAY, Plan

Text = str | None
WHAT_IF_OPTIONS = {"cap", "cache", "budget", "summary", "model", "prefix"}
MOST_ROWS, ROWS_AT_EACH_END, BAR_WIDTH = 30, 5, 40

# A session, the forecast that it came from if any, and a way to get it with more turns.
type Projection = tuple[Session, Forecast | None, Callable[[int], Session]]


def project(given: dict[str, Any], sizes: Text, log: Text) -> Projection:
    return _estimated(given) if sizes is None and log is None else _replayed(given, sizes, log)


def deliver(
    projected: Projection,
    per_day: Text,
    csv: Text,
    html: Text,
    *,
    shared_prefix: bool,
    compare: bool,
    as_json: bool,
) -> None:
    """Print the projection, and write the files that were asked for."""
    daily = 0 if per_day is None else whole_number("--per-day", number(per_day), most=MOST_PER_DAY)
    prints_csv = is_printed(csv, as_json=as_json)

    alone, ahead, longer = projected
    shown, plan = alone, Plan(alone, daily or 1, longer)
    if shared_prefix:
        shown, plan.first_shown = with_shared_prefix(alone), f"{plan.cache} shared"
    if html is not None:
        wrote(plan.save(html or "plan.html"))
    if csv and not prints_csv:
        wrote(save_file(csv, plan.csv, kind="estimate table"))
    if prints_csv:
        sys.stdout.buffer.write(plan.csv.encode())
    elif as_json:
        print_json(_figures(shown, ahead, plan, daily, compare=compare))
    else:
        _show(shown, ahead, plan.bills() if daily else [])
        print(plan.text if compare or csv or html is not None else _remedies(shown))


def _estimated(given: dict[str, Any]) -> Projection:
    if given.get("like") not in (None, "mini", "claude-code"):
        try:
            given["like"] = kit.load(given["like"])
        except KitError as error:
            raise KitError(f"--like takes mini, claude-code or a log. {error}") from None
    session = kit.estimate(**given)
    # A log's usual sizes depend on how many of its turns are read, so they are settled here.
    usual = typical(given.get("like"), given.pop("turns", 20))
    settled: dict[str, Any] = {"reply": usual.reply, "result": usual.result} | given
    return session, None, partial(kit.estimate, **settled)


def _replayed(given: dict[str, Any], sizes: Text, log: Text) -> Projection:
    if sizes is not None and log is not None:
        raise KitError("--session does not go with --sizes; leave one of them out.")
    if others := given.keys() - {"turns", *WHAT_IF_OPTIONS}:
        name = min(others).replace("big_reads", "big_read").replace("_", "-")
        raise KitError(f"--{name} does not go with --sizes or --session; leave it out.")
    start: Any = kit.load(str(log)) if sizes is None else _sizes(sizes)
    forecast = partial(kit.forecast, start, model=given.pop("model", None) if sizes else None)
    ahead = forecast(given.pop("turns", 20)) if sizes is not None or "turns" in given else None

    def changed(session: Session) -> Session:
        return kit.what_if(session, **given) if given else session

    return changed(ahead.session if ahead else start), ahead, lambda n: changed(forecast(n).session)


def _sizes(text: str) -> list[Any]:
    entries = [entry.rstrip(",") for entry in text.strip("[] ").replace(";", " ").split()]
    if len(entries) == 1 and re.search(r",\d{3}\b", entries[0]):
        raise KitError(
            f"The commas in --sizes {text} could mark thousands or separate sizes; "
            'put spaces between the sizes, as in --sizes "1,200 2,900".'
        )
    return [number(entry) for entry in (entries[0].split(",") if len(entries) == 1 else entries)]


def _figures(
    session: Session, ahead: Forecast | None, plan: Plan, daily: int, *, compare: bool
) -> dict[str, Any]:
    ranked = (ranked_models if compare else ranked_remedies)(session)
    sizes, bill, too_long = session.sizes, session.cost_parts(), overflow(session, session)
    figures = session.summary() | {
        "model": session.thread()[0].model,
        "pencil_rule": pencil_rule(len(sizes), sizes[0], sizes[-1]),
        "cost_parts": bill and asdict(bill),
        "over_the_window": too_long and too_long._asdict(),
        "sizes": sizes,
        "notes": [*(ahead.notes if ahead else ()), *all_notes(session)],
        "models" if compare else "remedies": [remedy._asdict() for remedy in ranked],
    }
    if ahead:
        figures |= {key: getattr(ahead, key) for key in ("total", "low", "high", "step", "seen")}
    if daily:
        figures["cost_per_day"], figures["cost_per_month"] = plan.day_and_month(session.cost)
    if daily and plan.cache:
        day, month = plan.day_and_month(with_shared_prefix(session).cost)
        figures["shared_prefix"] = {"cost_per_day": day, "cost_per_month": month}
    return figures | ({"plan": plan.rows} if compare else {})


def _show(session: Session, ahead: Forecast | None, bills: Iterable[str]) -> None:
    print(_bars(session, len(ahead.seen if ahead else session.sizes)), end="\n\n")
    amounts = asdict(bill).items() if (bill := session.cost_parts()) else ()
    parts = ", ".join(f"{name.replace('_', ' ')} {dollars(paid)}" for name, paid in amounts if paid)
    totals = (
        f"{session.name} ({session.provenance}): {several(len(session.turns), 'request')} "
        f"to {session.thread()[0].model or 'an unnamed model'}, "
        f"{session.tokens_sent:,} tokens sent, cost {session.cost_text}{parts and f' ({parts})'}."
    )
    forecast = repr(ahead).splitlines() if ahead else ()
    print(paragraphs(*forecast, totals, *bills, *all_notes(session)), end="\n\n")


def _remedies(session: Session) -> str:
    rows = [
        (one.name, f"{one.tokens_sent:,}", dollars(one.cost), dollars(one.saved), one.note)
        for one in ranked_remedies(session)
    ]
    table = text_table(("", "tokens sent", "cost", "saved", ""), rows, "<>>><")
    return f"Remedies by dollars saved ({ASSUMPTION})\n{table}"


def _bars(session: Session, given: int) -> str:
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

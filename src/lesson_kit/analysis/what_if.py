"""A session under another cap, cache, budget, model or prefix, and the usual changes ranked."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from lesson_kit.analysis.billing import lifetime_of
from lesson_kit.analysis.floor import Floor
from lesson_kit.analysis.replay import (
    REAL_COMPACTION,
    budget_of,
    characters_of,
    compaction_of,
    recorded_compaction,
    replay,
)
from lesson_kit.analysis.window import flagged, overflow
from lesson_kit.core import models, settings
from lesson_kit.core.attribution import BYTES_PER_TOKEN
from lesson_kit.core.cache import Lifetime
from lesson_kit.core.errors import KitError
from lesson_kit.core.session import Limits, Session, checked
from lesson_kit.core.settings import UNCHANGED, CacheSetting, Changes, Limit, Unchanged
from lesson_kit.core.text import printable
from lesson_kit.core.turn import Part

if TYPE_CHECKING:
    import pandas as pd

ASSUMPTION = "projected, if the agent acts the same"
SAME_AGENT = "This assumes that the agent would act the same: the same calls, in the same order."
CHEAPER_MODEL = "claude-sonnet-5-6"
COMPARED_MODELS = (
    models.COURSE_MODEL,
    CHEAPER_MODEL,
    "claude-haiku-5-5",
    models.OLDER_MODEL,
    "claude-haiku-4-5",
)
_CACHES: dict[Lifetime | None, str] = {
    "5m": "cache for 5 minutes",
    "1h": "cache for 1 hour",
    None: "no cache",
}


def what_if(
    session: Session,
    *,
    cap: Limit | Unchanged = UNCHANGED,
    cache: CacheSetting | Unchanged = UNCHANGED,
    budget: Limit | Unchanged = UNCHANGED,
    model: str | None = None,
    summary: int | None = None,
    reread: int | None = None,
    prefix: int | None = None,
) -> Session:
    """Replay a session with a change. A setting left out stays as recorded; `None` turns it off.

    cap      characters kept of each tool result
    cache    "5m" or "1h", with a breakpoint at the end of each request
    budget   compact after a request passes this many tokens. A compaction writes `summary`
             tokens, and then `reread` tokens are read again
    model    its prices, window and tokenizer
    prefix   tokens of system prompt and tools, in each thread that had the main thread's prefix

    The result's `notes` say what it assumes.

    >>> kit.what_if(kit.estimate(turns=3, prefix=9000), prefix=5000).sizes
    [5000, 6650, 8300]
    """
    changes = settings.read_changes(cap, cache, budget, model, summary, reread, prefix)
    known = with_gaps_filled(session, changes.model)
    assumed = assumptions(session, changes.model)
    if changes == Changes():
        known, assumed = session, []
    replayed = replay(known, _real_changes(session, changes))
    name = f"{session.plain_name or session.name}, {changes}"
    limits = session.limits
    if limits:
        new_cap = limits.cap if changes.cap is UNCHANGED else changes.cap
        was_cut = any(result.cut for result in tool_results(session))
        if was_cut and limits.cap and (new_cap is None or new_cap > limits.cap):
            name += f" (at least: it ran with a cap of {limits.cap:,})"
            new_cap = limits.cap
        limits = Limits(new_cap, limits.budget if changes.budget is UNCHANGED else changes.budget)
    notes = (SAME_AGENT, *assumed, *_notes(session, replayed, changes))
    named = replace(replayed, name=name, plain_name="", notes=notes, limits=limits, what_if=True)
    return flagged(named, session)


def _real_changes(session: Session, changes: Changes) -> Changes:
    """Without the settings that the agent ran with anyway, so that they move no compaction."""
    if limits := session.limits:
        model, budget = session.turns[0].model, changes.budget
        if isinstance(budget, int):
            budget = settings.usable_budget(budget, changes.model or model)
        changes = changes._replace(
            cap=UNCHANGED if changes.cap == limits.cap else changes.cap,
            budget=UNCHANGED if budget == limits.budget else changes.budget,
        )
    return changes


def assumptions(session: Session, model: str | None = None) -> list[str]:
    """What has to be assumed to price this session."""
    notes = []
    if any(turn.model is None for turn in session.turns):
        notes.append(f"The source names no model, so {model or models.MODEL} is assumed.")
    if any("cache_split" in turn.gaps for turn in session.turns):
        notes.append("The source has no cache figures, so no cache is assumed.")
    return notes


def all_notes(session: Session) -> list[str]:
    return [*session.notes, *assumptions(session), *filter(None, [session.credit])]


def with_gaps_filled(session: Session, model: str | None = None) -> Session:
    """The session with its `assumptions` made, ready to replay."""
    if not checked(session).turns:
        raise KitError("This session has no requests to replay.")
    if not assumptions(session):
        return session
    turns = [
        replace(
            turn,
            model=turn.model or model or models.MODEL,
            gaps=tuple(gap for gap in turn.gaps if gap != "cache_split"),
        )
        for turn in session.turns
    ]
    return replace(session, turns=turns)


def tool_results(session: Session) -> list[Part]:
    parts = (part for turn in session.turns for part in turn.added)
    return [part for part in parts if part.kind == "tool_result" and part.tokens > 0]


def _notes(session: Session, replayed: Session, changes: Changes) -> Iterator[str]:
    if changes.cap is not UNCHANGED:
        results = tool_results(session)
        if not results:
            yield "The source does not say which tokens were tool results, so nothing is cut."
        elif changes.cap and any(part.characters is None for part in results):
            yield f"A result of unknown length is taken as {BYTES_PER_TOKEN} characters a token."
        if replayed.tokens_sent == session.tokens_sent:
            yield "Nothing more is cut, and what was cut before the recording cannot be put back."
    if changes.cache not in (UNCHANGED, None) and any(t.seconds is None for t in session.turns):
        yield "The source has no times, so the cache is assumed never to expire."
    sets_either = isinstance(changes.cache, str) or changes.budget is not UNCHANGED
    if sets_either and session.subagents.turns and not session.thread()[0].subagent:
        yield "Subagents keep their own budget and cache lifetime."

    before, after = (sum(turn.compacted for turn in one.turns) for one in (session, replayed))
    if before and changes.budget is UNCHANGED and not session.limits:
        if budget := budget_of(session):
            yield f"The budget is taken to be {budget:,} tokens, from where the loop compacted."
        else:
            yield "Compactions stay where they were recorded; give a budget to move them."
    elif before:
        yield f"Compactions: {before:,} recorded, {after:,} replayed."
    if after and isinstance(changes.budget, int):
        summary, reread = compaction_of(session, changes)
        yield (
            f"Each compaction is billed. It writes a summary of {summary:,} tokens (summary=), "
            f"and then {reread:,} tokens are read again (reread=)."
        )

    if changes.model:
        for recorded in sorted({t.model for t in session.turns if t.model} - {changes.model}):
            if (scale := models.tokenizer_scale(recorded, changes.model)) != 1:
                yield f"Counts from {recorded} are multiplied by {scale:.2f} for the tokenizer."
            elif not (models.known(recorded) and models.known(changes.model)):
                yield f"Counts from {recorded} are kept, though the tokenizers may differ."
        if models.known_window(changes.model) is None:
            yield f"The window of {changes.model} is unknown, so the requests may not fit."


class Remedy(NamedTuple):
    name: str
    tokens_sent: int
    cost: Decimal | None
    tokens_saved: int
    saved: Decimal | None  # negative where the change costs more than it saves
    fits: bool  # every request is within the window
    note: str
    kind: str  # "cap", "cache", "budget", "model" or "combination"


class Baseline:
    """A session to measure changes against."""

    def __init__(self, session: Session) -> None:
        self.session = with_gaps_filled(session)
        self.sent, self.cost = self.session.tokens_sent, self.session.cost

    def after(self, changes: Changes, name: str = "", kind: str = "", note: str = "") -> Remedy:
        changed = self.session if changes == Changes() else replay(self.session, changes)
        sent, cost, too_long = changed.tokens_sent, changed.cost, overflow(changed, self.session)
        saved = None if cost is None or self.cost is None else self.cost - cost
        if too_long:
            note = too_long.label
        elif saved is not None and saved < 0 and kind != "model":
            no_cache = changes.cache is None
            note = "the cache pays for itself" if no_cache else "costs more than it saves"
        return Remedy(name, sent, cost, self.sent - sent, saved, not too_long, note, kind)


def usual_compaction(session: Session) -> tuple[int, int, int] | None:
    """A budget, a summary and the tokens read again; None if there is too little history.

    The budget is halfway up the main thread's growth, or mini's if that is lower and leaves room.
    """
    turns = session.thread()
    summary, reread = max(recorded_compaction(turns) or REAL_COMPACTION, REAL_COMPACTION, key=sum)
    floor = turns[0].size + summary + reread
    # The last request is followed by none, so its size sets off no compaction.
    peak = max((turn.size for turn in turns[:-1]), default=0)
    budget = min(round((floor + peak) // 2, -3), max(settings.CONTEXT_BUDGET, 2 * floor))
    return (budget, summary, reread) if floor + 1000 <= budget < peak else None


def ranked_remedies(session: Session) -> list[Remedy]:
    """The usual remedies by dollars saved. Those that would not fit the window come last."""
    baseline, main = Baseline(session), session.thread()
    rows: list[Remedy] = []
    helpful: dict[str, tuple[Decimal, dict[str, Any]]] = {}  # the best of each kind

    def attempt(
        name: str, kind: str, note: str = "", least: Decimal | None = None, **changes: Any
    ) -> None:
        row = baseline.after(Changes(**changes), name, kind, note)
        if least is None or (row.saved or 0) > least:
            rows.append(row)
            if row.saved and row.saved > helpful.get(kind, (0,))[0]:
                helpful[kind] = row.saved, changes

    cap, results = settings.OUTPUT_CAP, tool_results(session)
    name = f"cap results at {cap:,} characters"
    if any(characters_of(result) > cap for result in results):
        attempt(name, "cap", cap=cap)
    elif results:
        attempt(name, "cap", "no result is longer")
    else:
        note = "the source names no tool results"
        rows.append(baseline.after(Changes(), name, "cap", note)._replace(cost=None, saved=None))

    # The cache that it already has is a remedy only if its breakpoints are in the wrong places.
    recorded, noticeable = lifetime_of(main), (baseline.cost or Decimal(0)) / 100
    for lifetime, name in _CACHES.items():
        attempt(name, "cache", least=noticeable if lifetime == recorded else None, cache=lifetime)
    if baseline.cost and not session.agent and session.source != "projected":
        best = Floor(baseline.session, baseline.cost).best.changes
        if best.breakpoints:  # only if they save more than each cache above
            name, better = "cache with the best breakpoints", helpful.get("cache", (noticeable,))[0]
            attempt(name, "cache", least=better, cache=best.cache, breakpoints=best.breakpoints)

    if compaction := usual_compaction(session):
        budget, summary, reread = compaction
        name = f"compact above {budget:,} tokens"
        note = f"if a restart adds {summary + reread:,} tokens"
        attempt(name, "budget", note, budget=budget, summary=summary, reread=reread)
    else:
        attempt("compact", "budget", "too little history to summarise")

    if len(helpful) > 1:  # savings overlap, so these are replayed together instead of added up
        together = {key: one[key] for _, one in helpful.values() for key in one}
        note = str(Changes(**together)._replace(summary=None, reread=None))
        attempt(" + ".join(helpful), "combination", note, **together)
    if any(turn.model != CHEAPER_MODEL for turn in baseline.session.turns):
        note = "if it does the job as well"
        attempt(f"switch to {CHEAPER_MODEL}", "model", note, model=CHEAPER_MODEL)
    return sorted(rows, key=lambda r: (not r.fits, r.saved is None, -(r.saved or 0), r.tokens_sent))


def ranked_models(session: Session, models: Iterable[str] = COMPARED_MODELS) -> list[Remedy]:
    """The session on each model, cheapest first, counted with that model's tokenizer."""
    listed = [models] if isinstance(models, str) else models
    names = dict.fromkeys(map(settings.priced_model, listed))
    if not names:
        raise KitError("models is empty; name at least one model to compare.")
    baseline = Baseline(session)
    rows = [baseline.after(Changes(model=name), printable(name), "model") for name in names]
    return sorted(rows, key=lambda row: (not row.fits, row.cost is None, row.cost or 0))


def remedies(session: Session) -> "pd.DataFrame":
    """A cap, each other cache, a budget, the best of them together, and a cheaper model.

    `saved` is in dollars, and is negative where the change costs more than it saves.

    >>> kit.remedies(kit.estimate(turns=10))["remedy"].iloc[0]
    'cache for 5 minutes'
    """
    return _table(session, ranked_remedies(session), "remedy")


def compare_models(session: Session, models: Iterable[str] = COMPARED_MODELS) -> "pd.DataFrame":
    """What the session would cost on each model, cheapest first.

    >>> models = ["claude-opus-5-5", "claude-sonnet-5-6"]
    >>> kit.compare_models(kit.estimate(), models)["cost"].tolist()
    [0.697, 1.394]
    """
    return _table(session, ranked_models(session, models), "model")


def _table(session: Session, rows: list[Remedy], first_column: str) -> "pd.DataFrame":
    from lesson_kit.core.frames import table

    source = " ".join([f"{ASSUMPTION}.", *assumptions(session)]).rstrip(".")
    return table(rows, source, [first_column, *Remedy._fields[1:]]).drop(columns=["fits", "kind"])

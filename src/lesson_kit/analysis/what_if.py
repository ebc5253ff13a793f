"""A session under another cap, cache, budget, model or prefix."""

from collections.abc import Iterator

from msgspec.structs import replace

from lesson_kit.analysis.replay import budget_of, compaction_of, replay
from lesson_kit.analysis.window import flagged
from lesson_kit.core import models, settings
from lesson_kit.core.attribution import BYTES_PER_TOKEN
from lesson_kit.core.errors import KitError
from lesson_kit.core.session import Limits, Session, checked
from lesson_kit.core.settings import UNCHANGED, CacheSetting, Changes, Limit, Unchanged
from lesson_kit.core.turn import Part

ASSUMPTION = "projected, if the agent acts the same"
SAME_AGENT = "This assumes that the agent would act the same: the same calls, in the same order."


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
        again = f", and then {reread:,} tokens are read again" if reread else ""
        yield f"Each compaction is billed. It writes a summary of {summary:,} tokens{again}."

    if changes.model:
        for recorded in sorted({t.model for t in session.turns if t.model} - {changes.model}):
            if (scale := models.tokenizer_scale(recorded, changes.model)) != 1:
                yield f"Counts from {recorded} are multiplied by {scale:.2f} for the tokenizer."
            elif not (models.known(recorded) and models.known(changes.model)):
                yield f"Counts from {recorded} are kept, though the tokenizers may differ."
        if models.known_window(changes.model) is None:
            yield f"The window of {changes.model} is unknown, so the requests may not fit."

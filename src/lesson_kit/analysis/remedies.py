"""The usual changes to a session, and the usual models, ranked by what each would cost."""

from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from lesson_kit.analysis.billing import lifetime_of
from lesson_kit.analysis.floor import Floor
from lesson_kit.analysis.replay import REAL_COMPACTION, recorded_compaction, replay
from lesson_kit.analysis.resizing import characters_of
from lesson_kit.analysis.what_if import ASSUMPTION, assumptions, tool_results, with_gaps_filled
from lesson_kit.analysis.window import overflow
from lesson_kit.core import models, settings
from lesson_kit.core.cache import Lifetime
from lesson_kit.core.errors import KitError
from lesson_kit.core.session import Session
from lesson_kit.core.settings import Changes
from lesson_kit.core.text import printable

if TYPE_CHECKING:
    import pandas as pd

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

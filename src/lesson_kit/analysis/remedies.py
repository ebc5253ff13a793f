"""Which change would save the most, and what the session would cost on other models."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from lesson_kit import models
from lesson_kit.analysis.changes import Changes, priced_model
from lesson_kit.analysis.replay import replay
from lesson_kit.analysis.replay_cache import recorded_lifetime
from lesson_kit.analysis.replay_history import History, characters_of
from lesson_kit.analysis.what_if import NO_RESULTS, check_session, tool_results, with_gaps_filled
from lesson_kit.analysis.window import overflow
from lesson_kit.errors import KitError
from lesson_kit.session import Session
from lesson_kit.text import printable

if TYPE_CHECKING:
    import pandas as pd

CHEAPER_MODEL = "claude-sonnet-5-5"
COMPARED_MODELS = (
    models.COURSE_MODEL,
    CHEAPER_MODEL,
    "claude-haiku-5-5",
    "claude-sonnet-4-6",
    "claude-haiku-4-5",
)
ASSUMPTION = "projected, if the agent acts the same"
_CACHE_NAMES = {"5m": "cache for 5 minutes", "1h": "cache for 1 hour", None: "no cache"}


class Remedy(NamedTuple):
    name: str
    tokens_sent: int
    cost: Decimal | None
    tokens_saved: int
    saved: Decimal | None  # negative where the change costs more than it saves
    fits: bool  # every request is within the window
    note: str


class _Trials:
    """Changes tried on one session, each measured against it."""

    def __init__(self, session: Session) -> None:
        check_session(session)
        self.session = with_gaps_filled(session)[0]
        self._sent, self._cost = self.session.tokens_sent, self.session.cost
        self._too_long = overflow(self.session)

    def of(self, name: str, changes: Changes, note: str = "") -> Remedy:
        changed = replay(self.session, changes)
        sent, cost, too_long = changed.tokens_sent, changed.cost, overflow(changed)
        saved = None if cost is None or self._cost is None else self._cost - cost
        if too_long:
            note = too_long.label
        elif saved is not None and saved < 0:
            note = "costs more than it saves"
        return Remedy(name, sent, cost, self._sent - sent, saved, not too_long, note)

    def idle(self, name: str, note: str) -> Remedy:
        """A change that has nothing to work on."""
        saved = None if self._cost is None else Decimal(0)
        return Remedy(name, self._sent, self._cost, 0, saved, not self._too_long, note)


def ranked_remedies(session: Session) -> list[Remedy]:
    """The usual remedies by dollars saved. Those that would not fit the window come last."""
    trials = _Trials(session)
    cap, cap_changes = _cap(trials)
    caches = {changes: trials.of(name, changes) for name, changes in _other_caches(trials.session)}
    budget, budget_changes = _budget(trials)
    tried = [cap, *caches.values(), budget]

    # Savings overlap, so those that help are replayed together instead of being added up.
    best_cache = min(caches, key=lambda changes: _rank(caches[changes]))
    helpful = {
        setting: getattr(changes, setting)
        for setting, remedy, changes in (
            ("cap", cap, cap_changes),
            ("cache", caches[best_cache], best_cache),
            ("budget", budget, budget_changes),
        )
        if (remedy.saved or 0) > 0
    }
    if len(helpful) > 1:
        together = Changes(**helpful)
        tried.append(trials.of(" + ".join(helpful), together, str(together)))
    if any(turn.model != CHEAPER_MODEL for turn in trials.session.turns):
        cheaper = Changes(model=CHEAPER_MODEL)
        tried.append(trials.of(f"switch to {CHEAPER_MODEL}", cheaper, "if it does the job as well"))
    return sorted(tried, key=_rank)


def _rank(remedy: Remedy) -> tuple[bool, bool, Decimal, int]:
    return (
        not remedy.fits,
        remedy.saved is None,
        -(remedy.saved or Decimal(0)),
        -remedy.tokens_saved,
    )


def _cap(trials: _Trials) -> tuple[Remedy, Changes]:
    name, changes = f"cap results at {models.OUTPUT_CAP:,} characters", Changes(models.OUTPUT_CAP)
    results = tool_results(trials.session)
    if not results:
        return trials.idle(name, NO_RESULTS)._replace(cost=None, saved=None), changes
    if max(map(characters_of, results)) <= models.OUTPUT_CAP:
        return trials.idle(name, "no result is that long"), changes
    return trials.of(name, changes), changes


def _other_caches(session: Session) -> Iterator[tuple[str, Changes]]:
    recorded = recorded_lifetime(session.thread())
    for lifetime in ("5m", "1h", None):
        if lifetime != recorded:
            yield _CACHE_NAMES[lifetime], Changes(cache=lifetime)


def _budget(trials: _Trials) -> tuple[Remedy, Changes]:
    """mini's budget, or one halfway up the session's growth if that is lower."""
    floor = History(trials.session.thread(), Changes()).smallest_budget
    peak = max(trials.session.sizes)
    halfway = round((floor + peak) // 2, -3)
    budget = min(halfway, models.CONTEXT_BUDGET) if floor < models.CONTEXT_BUDGET else halfway
    if not floor <= budget < peak:
        return trials.idle("compact", "too little history to summarise"), Changes()
    changes = Changes(budget=budget)
    name = f"compact above {budget:,} tokens"
    return trials.of(name, changes, "if nothing has to be read again"), changes


def ranked_models(session: Session, models: Iterable[str] = COMPARED_MODELS) -> list[Remedy]:
    """The session on each model, cheapest first, counted with that model's tokenizer."""
    if isinstance(models, str):
        models = [models]
    names = list(dict.fromkeys(map(priced_model, models)))
    if not names:
        raise KitError("models is empty; name at least one model to compare.")
    trials = _Trials(session)
    tried = [trials.of(printable(name), Changes(model=name)) for name in names]
    tried = [row._replace(note="") if row.fits else row for row in tried]
    return sorted(tried, key=lambda row: (not row.fits, row.cost is None, row.cost or 0))


def remedies(session: Session) -> "pd.DataFrame":
    """`ranked_remedies` as a table; `cost` and `saved` are in dollars."""
    return _table(session, ranked_remedies(session), "remedy")


def compare_models(session: Session, models: Iterable[str] = COMPARED_MODELS) -> "pd.DataFrame":
    """`ranked_models` as a table; `cost` and `saved` are in dollars."""
    return _table(session, ranked_models(session, models), "model")


def _table(session: Session, rows: list[Remedy], first_column: str) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(rows).astype({"cost": "float64", "saved": "float64"})
    table = table.drop(columns="fits").rename(columns={"name": first_column})
    table.index = pd.RangeIndex(1, len(table) + 1)
    table.columns.name = " ".join([f"{ASSUMPTION}.", *with_gaps_filled(session)[1]]).rstrip(".")
    return table

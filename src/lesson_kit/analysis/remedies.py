"""Which change would save the most, and what the session would cost on other models."""

from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from lesson_kit import models
from lesson_kit.analysis.replay import overflow
from lesson_kit.analysis.what_if import what_if
from lesson_kit.session import Session

if TYPE_CHECKING:
    import pandas as pd

COMPARED_MODELS = (
    models.COURSE_MODEL,
    "claude-sonnet-5-5",
    "claude-haiku-5-5",
    "claude-sonnet-4-6",
    "claude-haiku-4-5",
)


class Remedy(NamedTuple):
    name: str
    tokens_sent: int
    cost: Decimal | None
    tokens_saved: int
    saved: Decimal | None  # negative where the change costs more than it saves
    fits: bool  # every request is within the window
    note: str


def _tried(name: str, session: Session, **settings: Any) -> Remedy:
    changed = what_if(session, **settings)
    before, after = session.cost, changed.cost
    saved = None if before is None or after is None else before - after
    return Remedy(
        name,
        changed.tokens_sent,
        after,
        session.tokens_sent - changed.tokens_sent,
        saved,
        not overflow(changed),
        "",
    )


def ranked_remedies(session: Session) -> list[Remedy]:
    tried = [
        _tried("cap results at 10,000 characters", session, cap=models.OUTPUT_CAP),
        _tried("cache for 5 minutes", session, cache="5m"),
        _tried("cache for 1 hour", session, cache="1h"),
        _tried("compact above 150,000 tokens", session, budget=models.CONTEXT_BUDGET),
    ]
    return sorted(tried, key=lambda remedy: (not remedy.fits, -(remedy.saved or 0)))


def remedies(session: Session) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(ranked_remedies(session))


def compare_models(session: Session, models: Iterable[str] = COMPARED_MODELS) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([_tried(model, session, model=model) for model in models])

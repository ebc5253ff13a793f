"""A recorded session under another cap, cache, budget or model."""

from msgspec.structs import replace

from lesson_kit.analysis.changes import UNCHANGED, CacheSetting, Limit, Unchanged, read_changes
from lesson_kit.analysis.replay import flagged, replay
from lesson_kit.session import Session

SAME_AGENT = "This assumes that the agent would act the same: the same calls, in the same order."


def what_if(
    session: Session,
    *,
    cap: Limit | Unchanged = UNCHANGED,
    cache: CacheSetting | Unchanged = UNCHANGED,
    budget: Limit | Unchanged = UNCHANGED,
    model: str | None = None,
    summary: int | None = None,
) -> Session:
    """Replay `session`. A setting left out stays as it was recorded; `None` turns it off."""
    changes = read_changes(cap, cache, budget, model, summary)
    replayed = replay(session, changes)
    return flagged(
        replace(replayed, name=f"{session.name}, {changes}", notes=(SAME_AGENT, *session.notes))
    )

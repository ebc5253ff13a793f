"""The first half of a replay: what each request of one thread would have held."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from lesson_kit import models
from lesson_kit.analysis.changes import UNCHANGED, Changes
from lesson_kit.errors import UnknownModel
from lesson_kit.growth import BYTES_PER_TOKEN, FRAMING
from lesson_kit.turn import Part, Restart, Turn

# Tokens from 4.7 on for each token up to 4.6, on the mix of code and prose that agents read.
NEWER_TOKENIZER = 1.25
TYPICAL_SUMMARY = 1000
# What mini writes to ask for a summary, and around the summary that it gets.
ASK_FOR_SUMMARY = Part("user", 80)
AROUND_SUMMARY = 20


class Request(msgspec.Struct, gc=False):
    """A request as it would have been, beside the recorded one that it comes from."""

    recorded: Turn
    added: tuple[Part, ...]
    size: int
    restart: Restart | None
    scale: float
    summary: int | None = None  # the reply's size, if the replay added this request to compact


@cache
def tokenizer_scale(recorded: str | None, wanted: str | None) -> float:
    """Tokens on the `wanted` model for each recorded one; 1 where a tokenizer is unknown."""
    try:
        was_older, is_older = (models.claude(m or "").family == "3.0" for m in (recorded, wanted))
    except UnknownModel:
        return 1
    return NEWER_TOKENIZER ** (was_older - is_older)


def characters_of(part: Part) -> int:
    return round(part.tokens * BYTES_PER_TOKEN) if part.characters is None else part.characters


def _resized(part: Part, cap: int | None, scale: float) -> Part:
    if cap and part.kind == "tool_result" and part.tokens > FRAMING:
        characters = characters_of(part)
        if characters > cap:
            kept = FRAMING + (part.tokens - FRAMING) * cap // characters
            part = replace(part, tokens=kept, characters=cap, text=None)
    return part if scale == 1 else replace(part, tokens=round(part.tokens * scale))


def _tokens(parts: Sequence[Part]) -> int:
    return sum([part.tokens for part in parts])


def recorded_budget(turns: Sequence[Turn]) -> int | None:
    """A budget that accounts for every summary the agent asked for, if there is one."""
    passed, kept = [], [0]
    for last, turn, following in zip(turns, turns[1:], [*turns[2:], None], strict=False):
        if following and following.restart == "summary":
            passed.append(last.size)
        elif following and not turn.restart:
            kept.append(last.size)
    if not passed or max(kept) >= min(passed) or any(t.restart == "compaction" for t in turns):
        return None
    return models.CONTEXT_BUDGET if max(kept) <= models.CONTEXT_BUDGET < min(passed) else max(kept)


def summary_size(turns: Sequence[Turn], changes: Changes) -> int:
    """The size given, else that of the thread's own first summary, else a typical one."""
    own = (
        round(last.usage.output_tokens * tokenizer_scale(last.model, changes.model))
        for last, turn in pairwise(turns)
        if turn.restart == "summary"
    )
    return changes.summary or next(own, TYPICAL_SUMMARY)


def histories(turns: Sequence[Turn], changes: Changes) -> Iterator[list[Request]]:
    """For each recorded turn, the requests that take its place: one, unless a summary moves."""
    cap = None if changes.cap is UNCHANGED else changes.cap
    budget = recorded_budget(turns) if changes.budget is UNCHANGED else changes.budget
    moves_compactions = budget is not None or changes.budget is None
    summary = summary_size(turns, changes)

    opening: tuple[Part, ...] = ()
    postponed: tuple[Part, ...] | None = None
    size = 0
    for index, turn in enumerate(turns):
        scale = tokenizer_scale(turn.model, changes.model)
        added, restart = turn.added, turn.restart
        if cap or scale != 1:
            added = tuple([_resized(part, cap, scale) for part in added])
        if index == 0:
            opening = added

        due = budget is not None and size > budget
        if moves_compactions:
            is_last = index + 1 == len(turns)
            if index and not is_last and turns[index + 1].restart == "summary":
                if not due or changes.summary:
                    postponed = (*(postponed or ()), *_without_the_asking(added))
                    yield []
                    continue
                due = False
            elif postponed is not None:
                added, restart, postponed = postponed, None, None
            elif index and restart == "compaction" and not due:
                reply = round(turns[index - 1].usage.output_tokens * scale)
                added, restart = (Part("model", reply),), None
            elif is_last and changes.budget is UNCHANGED and turns[index - 1].size > (budget or 0):
                due = False

        if due and not restart:
            asking = (*added, ASK_FOR_SUMMARY)
            asked = Request(turn, asking, max(1, size + _tokens(asking)), None, scale, summary)
            added = (*opening, Part("model", summary + AROUND_SUMMARY, target="summary"))
            size = _tokens(added)
            yield [asked, Request(turn, added, size, "summary", scale)]
            continue

        natural = _tokens(added) + (0 if restart else size)
        if index and restart in ("compaction", "drop"):
            # What was dropped may be just what the replay had cut, so only the rest stays saved.
            size = min(natural, size + max(0, round((turn.size - turns[index - 1].size) * scale)))
        elif natural < size and not restart:
            size = max(natural, min(_tokens(opening), round(turn.size * scale)))
        else:
            size = natural
        if size != natural:
            added = (*added, Part("unexplained", size - natural))
        yield [Request(turn, added, size, restart, scale)]


def _without_the_asking(added: tuple[Part, ...]) -> tuple[Part, ...]:
    return added[:-1] if added and added[-1].kind == "user" else added

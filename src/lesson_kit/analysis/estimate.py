"""A session built from a few plain numbers."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lesson_kit.analysis.billing import lifetime_of
from lesson_kit.analysis.breakdown import unbroken_runs
from lesson_kit.analysis.misses import as_a_hit
from lesson_kit.analysis.replay import (
    REAL_COMPACTION,
    SMALL_COMPACTION,
    compaction_of,
    replay,
)
from lesson_kit.analysis.window import flagged
from lesson_kit.core import models, settings
from lesson_kit.core.attribution import BYTES_PER_TOKEN
from lesson_kit.core.cache import Block, Lifetime, PromptCache
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.saved import shipped
from lesson_kit.core.session import AgentName, Limits, Session
from lesson_kit.core.settings import LONGEST_REPLY, MAX_TOKENS, MAX_TURNS, CacheSetting, Limit
from lesson_kit.core.turn import Part, Turn, prefix_in
from lesson_kit.core.usage import Usage

A_WEEK = 7 * 24 * 3600

type Like = Literal["mini", "claude-code"] | Session | None


class Typical(NamedTuple):
    """An agent's usual sizes, in tokens."""

    prefix: int
    reply: int
    result: int
    compaction: tuple[int, int]  # the summary, and the tokens read again after it
    about: str  # a sentence that says where they came from
    agent: AgentName | None = None
    task: int = 0  # how much of `prefix` is the user's own message, which no other session shares


SMALL_AGENT = Typical(
    prefix=1000,
    reply=150,
    result=1500,
    compaction=SMALL_COMPACTION,
    about="The default sizes describe a small agent. Claude Code sends about three times as much "
    'in 20 turns: to start from a real agent, use like="claude-code" (--like claude-code).',
)
# `benchmarks/run.py estimates` works these out again from the sessions.
CLAUDE_CODE = Typical(
    prefix=32_400,
    reply=430,
    result=2200,
    compaction=REAL_COMPACTION,
    about="The sizes are the median of 42 public Claude Code sessions, over their first 20 "
    "requests.",
    agent="claude-code",
)


def typical(like: Like, turns: int = 20) -> Typical:
    """The sizes that `estimate(like=...)` starts from."""
    if like is None:
        return SMALL_AGENT
    name = like if isinstance(like, str) else None
    if name == "claude-code":
        return CLAUDE_CODE
    if name == "mini":
        like = shipped("first-job")
    if not isinstance(like, Session) or len(like.thread()) < 2:
        raise KitError(
            f'like must be "mini", "claude-code" or a Session of two or more turns, not {like!r}.'
        )
    run = max((run for _, run in unbroken_runs(like.thread())), key=len)[: max(2, turns)]
    # The even step that gives the same total as the session's own uneven ones.
    step = sum(turn.size - run[0].size for turn in run) / max(1, math.comb(len(run), 2))
    reply = max(1, round(sum(turn.usage.output_tokens for turn in run) / len(run)))
    sizes = like.sizes[0], reply, max(1, round(step) - reply)
    about = f"The sizes come from {len(run):,} turns of {like.name} ({like.provenance})."
    task = like.sizes[0] - prefix_in(like.thread()[0].added)
    return Typical(*sizes, compaction_of(like, settings.Changes()), about, like.agent, task)


def estimate(
    turns: int = 20,
    prefix: int | None = None,
    reply: int | None = None,
    result: int | None = None,
    big_reads: Mapping[int, int] | None = None,
    cap: Limit = None,
    cache: CacheSetting = None,
    budget: Limit = None,
    model: str = models.MODEL,
    *,
    summary: int | None = None,
    gap: int = 60,
    like: Like = None,
    characters_per_token: float = BYTES_PER_TOKEN,
    shared_prefix: bool = False,
) -> Session:
    """A session that starts at `prefix` tokens and grows by a `reply` and a `result` each turn.

    like        "mini", "claude-code" or a Session gives the sizes that you leave out. Otherwise
                they are a small agent's: prefix 1,000, reply 150, result 1,500, summary 1,000
    big_reads   {4: 30_000} adds that many tokens to request 4, and so to all that follow
    cap         characters kept of each result. `characters_per_token` is about 3.4 for English
                and code, and 1.6 for Persian or digits
    cache       "5m" or "1h"; `gap` is the seconds between requests. With `shared_prefix`, other
                sessions keep the prefix in the cache, so even the first request reads it
    model       its prices and window. The sizes are taken as that model's own token counts
    budget      compact after a request passes this many tokens, into `summary` tokens

    >>> kit.estimate(turns=3).sizes
    [1000, 2650, 4300]
    >>> kit.estimate(turns=20, like="claude-code").tokens_sent
    1147700
    """
    most = models.known_window(settings.priced_model(model)) or MAX_TOKENS
    turns = whole_number("turns", turns, most=MAX_TURNS)
    usual = typical(like, turns)
    about = [usual.about] if None in (prefix, result) else []
    prefix = usual.prefix if prefix is None else whole_number("prefix", prefix, most=most)
    reply = usual.reply if reply is None else whole_number("reply", reply, most=LONGEST_REPLY)
    result = usual.result if result is None else whole_number("result", result, most=most)
    gap = whole_number("gap", gap, most=A_WEEK)
    reads = _big_reads({} if big_reads is None else big_reads, turns, most)
    density = characters_per_token
    if isinstance(density, bool) or not isinstance(density, Real) or not 0.1 <= density <= 100:
        raise KitError(f"characters_per_token must be from 0.1 to 100, not {density!r}.")
    compaction = usual.compaction if summary is None else (summary, 0)
    changes = settings.read_changes(cap, cache, budget, None, *compaction)
    if usual is CLAUDE_CODE and not changes.cache:
        about.append('Claude Code uses the cache, so its bill needs cache="5m" or "1h" (--cache).')
    limits = Limits(settings.read_limit("cap", cap), settings.read_limit("budget", budget))

    def tool_result(tokens: int, tool: str = "") -> Part:
        return Part("tool_result", tokens, tool, characters=round(tokens * characters_per_token))

    task = usual.task if usual.task < prefix else 0
    opening = (Part("prefix", prefix - task), *([Part("user", task)] if task else []))
    step = (Part("model", reply), tool_result(result))
    plain, size = [], 0
    for number in range(1, turns + 1):
        added = step if number > 1 else opening
        size += reply + result if number > 1 else prefix
        if number in reads:
            added += (tool_result(reads[number], "big read"),)
            size += reads[number]
        plain.append(Turn(Usage(size, 0, 0, reply), added, model, seconds=(number - 1.0) * gap))
    session = Session("estimate", "projected", plain, agent=usual.agent)
    if changes.cap or changes.cache or changes.budget:
        session = replay(session, changes)
    about.append(f"The sizes are taken as token counts on {model}.")
    notes = (_why_it_is_square(turns, reply + result), *about, _rule_check(session))
    session = flagged(replace(session, notes=notes, limits=limits))
    return with_shared_prefix(session) if shared_prefix else session


def with_shared_prefix(session: Session, lifetime: Lifetime | None = None) -> Session:
    """The session in a busy service, where another one has always just sent the same prefix.

    Give the cache's `lifetime` if the requests may all have been too small to show it.
    """
    lifetime = lifetime or lifetime_of(session.turns)
    if lifetime is None:
        raise KitError('A shared prefix needs a cache; add cache="5m" or "1h" (--cache).')

    def held(first: Turn) -> int:
        cache, tokens = PromptCache(), prefix_in(first.added)
        smallest, blocks = models.smallest_cacheable(first.model), [Block(0, tokens, lifetime)]
        cache.send(blocks, size=tokens, smallest=smallest, now=0)
        return cache.send(blocks, size=tokens, smallest=smallest, now=0).cache_read_input_tokens

    prefixes = {name: held(turns[0]) for name, turns in session.threads.items()}
    turns = list(session.turns)
    for index, turn in enumerate(turns):
        missed = prefixes[turn.thread] - turn.usage.cache_read_input_tokens
        if missed > 0 and turn.changed in (None, "history") and turn.size >= prefixes[turn.thread]:
            turns[index] = replace(turn, usage=as_a_hit(turn.usage, missed))
    return replace(session, source="projected", turns=turns)


def _big_reads(big_reads: Mapping[int, int], turns: int, most: int) -> dict[int, int]:
    if not hasattr(big_reads, "items"):
        raise KitError(f"big_reads must map turns to tokens, like {{4: 30_000}}: {big_reads!r}.")
    reads = {}
    for turn, tokens in big_reads.items():
        number = whole_number("A turn in big_reads", turn, most=turns)
        reads[number] = whole_number("A size in big_reads", tokens, most=most)
    return reads


def turn_ends(thread: Sequence[Turn]) -> list[int]:
    """How many requests have been sent when each turn ends. A turn that compacts takes two."""
    starts = [index for index, turn in enumerate(thread) if index and turn.restart != "summary"]
    return [*starts, len(thread)]


def pencil_rule(turns: int, first: int, last: int) -> int:
    """Turns × the average of the first and last bar: exact for a staircase of even steps."""
    return turns * (first + last) // 2


def _why_it_is_square(turns: int, step: int) -> str:
    return (
        f"Each step of {step:,} tokens is sent again on every later turn, so with no remedy "
        f"{turns:,} turns send {turns:,} × {turns - 1:,} ÷ 2 = {math.comb(turns, 2):,} steps. "
        "That grows with the square of the turns: twice the turns, four times the steps."
    )


def _rule_check(session: Session) -> str:
    sizes, total = session.sizes, session.tokens_sent
    rule = pencil_rule(len(sizes), sizes[0], sizes[-1])
    error = f"{rule / total - 1:+.1%} from the sum of {total:,}, because the steps are uneven"
    verdict = "exactly the sum" if rule == total else error
    return f"Turns × the average of the first and last bar gives {rule:,}: {verdict}."

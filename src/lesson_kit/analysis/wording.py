"""The words of advice: why the cache did less than it could, and how each agent's user acts."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, get_args

from lesson_kit.analysis.billing import cached_to_its_end, lifetime_of
from lesson_kit.analysis.floor import Placement
from lesson_kit.analysis.misses import SMALLEST_MISS, Cause, edit_in
from lesson_kit.analysis.openings import LAST_REPLY, THE_REST
from lesson_kit.core.prices import add_up
from lesson_kit.core.session import AgentName, Session
from lesson_kit.core.settings import Changes
from lesson_kit.core.text import several
from lesson_kit.core.turn import Section, Spot

AUTOCOMPACT = range(100_000, 1_000_001)  # the sizes that Claude Code's command takes
SENT_TOGETHER = (
    "The breakpoints are in the right places, and the cause is not known. Requests that are sent "
    "at the same moment cannot read what the others write, so try sending one of them first."
)
UNSEEN_START = (
    "The source has no text, so it cannot show whether conversations start the same way; "
    "kit.watch can. This figure holds if they all share as much as the smallest prefix."
)
# The SDK's wording stands in where an agent has none.
_HOW: dict[AgentName | None, dict[str, str]] = {
    None: {
        "cache": 'Pass cache_control={{"type": "ephemeral", "ttl": "{0}"}} to messages.create.',
        "no cache": "Remove every cache_control.",
        "edits": "Keep system=, tools=, other settings and earlier messages exactly the same in "
        "every request of a conversation, and drop no old messages. Put what changes, such as the "
        "time, in the newest message, and leave it there.",
        "one start": "Make system= one block with only the text that is the same in all "
        "conversations, and keep tools= the same. Move the rest, such as the time or a user's "
        "details, into the messages.",
        "a few starts": "Make system= one block with only the text that other conversations "
        "repeat, and keep tools= the same. Move what is new each time, such as the time, into the "
        "messages.",
        "two blocks": "Make system= two blocks: first the text that is the same in all "
        "conversations, and then the rest, such as a user's details. Keep tools= the same.",
        "prefix": "Shorten system=, and offer fewer tools=.",
        "cap": "Cut each result to {0:,} characters in the tool, and offer a range or a search "
        "for the rest.",
        "budget": "When a request passes {0:,} tokens, ask for a summary and start again from it.",
        "model": 'Pass model="{0}".',
    },
    "mini": {
        "cache": 'Pass cache="{0}" to mini.run.',
        "no cache": "Pass cache=None to mini.run.",
        "cap": "Pass cap={0:_} to mini.run, and ask it to search before it reads.",
        "budget": "Pass budget={0:_} to mini.run.",
    },
    "claude-code": {
        "cache": 'Set "promptCacheTtl": "{0}" in settings.json, and unset '
        "DISABLE_PROMPT_CACHING if you set it.",
        "edits": "Choose the model, the effort and fast mode before the first message, and start "
        "a new session after an upgrade.",
        "prefix": "Run /context to see what it holds, and move long instructions from CLAUDE.md "
        "into skills.",
        "cap": "Ask for a search or a line range instead of a whole file. For commands, set "
        "BASH_MAX_OUTPUT_LENGTH={0}, or bashOutputMaxChars if your settings have that.",
        "budget": "Run /compact when /context passes {0:,} tokens, and /clear between tasks.",
        "autocompact": "Run /autocompact {0}k, and /clear between tasks.",
        "model": "Run /model {0} before the first message; it becomes your default too.",
    },
    "pi": {
        "cache": "Use a provider that has a prompt cache. Set PI_CACHE_RETENTION to long for 1h, "
        "or unset it for 5m; you need {0}.",
        "edits": "Choose your tools and thinking level before the first message.",
        "prefix": "Shorten AGENTS.md, and load fewer extensions.",
        "cap": "Ask for a search or a line range instead of a whole file.",
        "budget": "Run /compact when the context passes {0:,} tokens.",
        "model": "Choose {0} with /model before the first message.",
    },
}


def how(agent: AgentName | None, change: str, value: int | str = "") -> str:
    if (agent, change) == ("claude-code", "budget") and int(value) in AUTOCOMPACT:
        change, value = "autocompact", int(value) // 1000
    return (_HOW[agent].get(change) or _HOW[None][change]).format(value)


class Finding(NamedTuple):
    title: str
    sentence: str
    is_a_miss: bool = False  # the breakpoints were there, but what they wrote was lost


def changing_text(
    source: Session, changes: Changes, *, gathers: int
) -> Iterator[tuple[Finding, str]]:
    """What kept requests from starting alike, and how to fix each."""
    if gathers:
        differ = "The conversations start with text that differs, so a cache alone cannot help."
        fix = how(None, "one start" if gathers == 1 else "a few starts")
        if THE_REST in dict(changes.breakpoints or ()):
            fix = how(None, "two blocks")
        yield Finding("Start conversations the same way", differ, is_a_miss=True), fix
    edits = Counter(edit for edit in map(edit_in, source.turns) if edit not in (None, Cause.MODEL))
    if said := " ".join(f"On {several(n, 'request')}, the {edit}." for edit, n in edits.items()):
        yield Finding("Avoid cache misses", said, is_a_miss=True), how(source.agent, "edits")


def misplaced(source: Session, better: Placement) -> Iterator[Finding]:
    """Each way in which the recording's use of the cache differs from a better one."""
    was = add_up([turn.usage for turn in source.turns], None)
    end, marks = better.changes.cache, dict(better.changes.breakpoints or ())
    if was.input_tokens == was.size:
        lead = "Nothing"
        if any("cache_split" in turn.gaps for turn in source.turns):
            lead = "The source has no cache figures. This assumes that nothing"
        title = "Cache the history" if len(source.turns) > len(source.threads) else "Use the cache"
        yield Finding(title, f"{lead} was cached, so every request paid in full.")
    elif not end and not marks:
        read = "seldom" if was.cache_read_input_tokens else "never"
        unread = f"The cache was written but {read} read, and a write costs more than plain input."
        yield Finding("Turn the cache off", unread)
        return

    had, an_hour = lifetime_of(source.turns), bool(was.cache_creation_1h_tokens)
    if (end == "1h" != had) or ("1h" in marks.values() and not an_hour):
        pauses = "Some pauses were too long for the 5-minute cache."
        yield Finding("Keep the cache for 1 hour", pauses, is_a_miss=True)
    if was.input_tokens < was.size and not source.agent:
        yield from _wrong_breakpoints(source, better)
    if an_hour and (end == "5m" != had or "1h" not in (end, *marks.values())):
        needless = "Writing to the 1-hour cache costs more, and too few pauses needed it."
        yield Finding("Use the 5-minute cache", needless)


def _wrong_breakpoints(source: Session, better: Placement) -> Iterator[Finding]:
    def read_at_first(session: Session) -> int:
        return sum(turns[0].usage.cache_read_input_tokens for turns in session.threads.values())

    wanted = {spot for spot, _ in better.changes.breakpoints or ()}
    passages = [passage for turn in source.turns for passage in turn.opening]
    had = {passage.spot for passage in passages if passage.marked}
    finds_more = read_at_first(better.session) >= read_at_first(source) + SMALLEST_MISS
    if wanted - had - {LAST_REPLY} and (passages or finds_more):
        was_read = any(turn.usage.cache_read_input_tokens for turn in source.turns)
        yield Finding(
            "Cache the shared prefix",
            "Many requests start with the same text, but no breakpoint follows it. "
            + ("Each new start pays for it again." if was_read else "So the cache is never read."),
        )
    later = (turn for turns in source.threads.values() for turn in turns[1:])
    if LAST_REPLY in wanted:
        yield Finding(
            "Cache up to the last reply",
            "The history does not keep the newest message as it was sent, so the last breakpoint "
            "belongs just before that message.",
        )
    elif better.changes.cache and (stuck := sum(not cached_to_its_end(turn) for turn in later)):
        yield Finding(
            "Move the breakpoints",
            f"In {several(stuck, 'request')}, the history had grown past the last breakpoint, and "
            "the rest was sent at the full price.",
        )
    elif not better.changes.cache and not finds_more:
        unread = "The end of each request was written to the cache, but seldom read."
        yield Finding("Cache only the shared prefix", unread)


def breakpoints(source: Session, changes: Changes) -> Iterator[str]:
    """How to get exactly the cache that `changes` ask for."""
    marks = () if source.agent else changes.breakpoints or ()
    if not changes.cache and not marks:
        yield how(source.agent, "no cache")
        return
    had_some = any(passage.marked for turn in source.turns for passage in turn.opening)
    if not source.agent and (had_some or lifetime_of(source.turns)):
        yield "Take out the breakpoints that you have, because the API refuses a fifth."
    if marks:
        marker = f'"cache_control": {{"type": "ephemeral", "ttl": "{marks[0][1]}"}}'
        places = " and ".join(_written(spot) for spot in sorted(dict(marks), key=_position))
        yield f"Put {marker} in {places} (a string must first become a list of one text block)."
        firsts = [{one.spot for one in turns[0].opening} for turns in source.threads.values()]
        if not changes.steady and any(one and not one >= dict(marks).keys() for one in firsts):
            yield "Where a request has no such block, leave that breakpoint out."
    if isinstance(changes.cache, str):
        yield how(source.agent, "cache", changes.cache)


def _position(spot: Spot) -> tuple[int, int, int]:
    section, index, block = spot
    return get_args(Section).index(section) + (spot == LAST_REPLY), index, block or 0


def _written(spot: Spot) -> str:
    section, index, block = spot
    return f"{section}[{index}]" + ("" if block is None else f'["content"][{block}]')


def assumed_of_times(source: Session) -> Iterator[str]:
    if len(source.turns) > 1 and any(turn.seconds is None for turn in source.turns):
        yield "The source has no times, so this assumes that no pause is over 5 minutes."
    elif source.source == "simulated":
        yield "This assumes that real pauses are like the simulated ones."


def assumed_of_text(source: Session) -> Iterator[str]:
    firsts = [turns[0] for turns in source.threads.values()]
    if source.agent or source.source == "projected":
        return
    if len(firsts) == 1 and not firsts[0].opening:
        yield (
            "The source has no text, so this assumes that each request extends the one before. "
            "To tell conversations apart, record them with kit.watch."
        )
    elif not all(turn.opening for turn in firsts):
        yield (
            "The source does not show whether conversations start with the same text. This "
            "assumes that they do if their prefixes are the same size; a time or a name in the "
            "system prompt must first move into the messages."
        )
    elif len({turn.run for turn in firsts}) > 1:
        yield (
            "Different runs can be compared only by the digests of long texts. This assumes that "
            "short texts differ, and that long ones of the same size differ only a little."
        )

"""What is wasteful in a session, and what fixing it would save. Each figure is a replay."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from statistics import median
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lesson_kit.analysis.breakdown import CAUSES, EXPIRED, find_misses
from lesson_kit.analysis.replay import (
    characters_of,
    lifetime_of,
    prefix_of,
    resends_history,
    shared_prefixes,
)
from lesson_kit.analysis.what_if import (
    CHEAPER_MODEL,
    Baseline,
    tool_results,
    usual_compaction,
    with_gaps_filled,
)
from lesson_kit.core import settings
from lesson_kit.core.cache import Lifetime
from lesson_kit.core.session import Agent, Session, checked
from lesson_kit.core.settings import Changes
from lesson_kit.core.text import dollars, printable, several, shorten
from lesson_kit.core.turn import Turn

SMALLEST_SHARE, SMALLEST_SAVING = Decimal("0.05"), Decimal("0.01")
HEAVY_PREFIX, PREFIX_SLICE = 20_000, 10_000
MOST_TOOLS_NAMED = 3
# How each agent's user makes a change. The SDK's wording stands in where an agent has none.
_HOW: dict[Agent | None, dict[str, str]] = {
    None: {
        "cache": 'Pass cache_control={{"type": "ephemeral", "ttl": "{0}"}} to messages.create.',
        "lifetime": 'Set "ttl": "{0}" in cache_control.',
        "edits": "Keep system=, tools= and earlier messages exactly the same in every request. "
        "Put what changes, such as the time, in the newest message.",
        "prefix": "Shorten system=, and offer fewer tools=.",
        "cap": "Cut each result to {0:,} characters in the tool, and offer a range or a search "
        "for the rest.",
        "budget": "When a request passes {0:,} tokens, ask for a summary and start again from it.",
        "model": 'Pass model="{0}".',
    },
    "mini": {
        "cache": 'Pass cache="{0}" to mini.run.',
        "lifetime": 'Pass cache="{0}" to mini.run.',
        "cap": "Pass cap={0:_} to mini.run, and ask it to search before it reads.",
        "budget": "Pass budget={0:_} to mini.run.",
    },
    "claude-code": {
        "cache": 'Unset DISABLE_PROMPT_CACHING, and set "promptCacheTtl": "{0}" in settings.json.',
        "lifetime": 'Set "promptCacheTtl": "{0}" in settings.json.',
        "edits": "Connect MCP servers and choose your settings before the first message, and "
        "start a new session after an upgrade.",
        "prefix": "Run /context to see what it holds. Turn off unused servers in /mcp, and move "
        "long instructions from CLAUDE.md into skills.",
        "cap": "Ask for a search or a line range instead of a whole file, and set "
        "BASH_MAX_OUTPUT_LENGTH={0} for commands.",
        "budget": "Run /compact when /context passes {0:,} tokens, and /clear between tasks.",
        "model": "Run /model {0} before the first message.",
    },
    "pi": {
        "cache": "Use a provider that has a prompt cache.",
        "lifetime": "Set PI_CACHE_RETENTION to long for 1 hour, or unset it for 5 minutes.",
        "edits": "Choose your tools and thinking level before the first message.",
        "prefix": "Shorten AGENTS.md, and load fewer extensions.",
        "cap": "Ask for a search or a line range instead of a whole file.",
        "budget": "Run /compact when the context passes {0:,} tokens.",
        "model": "Choose {0} with /model before the first message.",
    },
}

type AdviceKind = Literal["cache", "cache_miss", "prefix", "result", "budget", "model"]


class Advice(NamedTuple):
    kind: AdviceKind
    saved: Decimal  # dollars, if this were the only change
    text: str  # the saving, the cause and the change to make


def advise(session: Session) -> list[Advice]:
    """The session's wastes, best first. Changes that may hurt the work come last.

    >>> [advice.kind for advice in advise(kit.estimate(big_reads={4: 30_000}))]
    ['cache', 'result', 'budget', 'model']
    >>> advise(kit.estimate(cache="5m"))
    []
    """
    if checked(session).stand_in or not session.turns:
        return []
    find = _Diagnosis(session)
    if not find.cost:
        return []
    least = max(SMALLEST_SAVING, SMALLEST_SHARE * find.cost)
    safe = [*find.no_cache(), *find.lifetime(), *find.edits(), *find.prefix(), *find.results()]
    ranked = [*sorted(safe, key=lambda advice: -advice.saved), *find.long_history()]
    wastes = [advice for advice in ranked if advice.saved >= least]
    # A cheaper model nearly always saves money, but using a good one is no waste by itself.
    if wastes and (cheaper := find.cheaper_model()).saved >= least:
        wastes.append(cheaper)
    return wastes


def no_advice(session: Session) -> str:
    """Why `advise` has nothing to say."""
    if session.stand_in:
        return "There is no advice, because no model chose these calls."
    if session.stopped or (any(turn.progress for turn in session.turns) and not session.finished):
        return "There is no verdict, because the agent did not finish."
    if not session.turns or with_gaps_filled(session).cost is None:
        return "There is no advice, because the cost is unknown. kit.set_price can give a price."
    return "There is nothing to fix: no change to the context would save both 5% and a cent."


class _Diagnosis:
    """Each public method looks for one waste."""

    def __init__(self, source: Session) -> None:
        self._baseline = Baseline(source)
        self._session = session = self._baseline.session
        self.cost, self._misses = self._baseline.cost, find_misses(session)
        self._cache_is_assumed = any("cache_split" in turn.gaps for turn in source.turns)
        # The turns that a user's own commands and settings reach.
        self._own = [turn for turn in session.turns if not turn.subagent] or session.turns
        self._lifetime = lifetime_of(self._own)
        resending = {name for name, turns in session.threads.items() if resends_history(turns)}
        self._cached = [t for t in self._own if self._lifetime and t.thread not in resending]
        self._uncached = [t for t in self._own if not self._lifetime or t.thread in resending]

        self._best_lifetime: Lifetime = "5m"
        self._by_caching = Decimal(0)
        for lifetime in ("5m", "1h") if self._uncached else ():
            saved = self._saved(Changes(cache=lifetime), self._uncached)
            if saved > self._by_caching:
                self._best_lifetime, self._by_caching = lifetime, saved

    def no_cache(self) -> Iterator[Advice]:
        if not self._uncached:
            return
        cause = "Only part of each request was cached" if self._lifetime else "Nothing was cached"
        if self._cache_is_assumed:
            cause = "The source has no cache figures. This assumes that nothing was cached"
        cause += ", so the history was sent again at the full price on every turn."
        how = self._how("cache", self._best_lifetime)
        if shared_prefixes(self._session) and not self._lifetime and not self._session.agent:
            how += " Put it on the last block of system= too, which several threads share."
        yield self._advice("cache", "Cache the history", self._by_caching, cause, how)

    def lifetime(self) -> Iterator[Advice]:
        if not self._cached:
            return
        expired = sum(miss.cause == EXPIRED for miss in self._misses)
        if self._lifetime == "5m" and expired:
            cause = f"The 5-minute cache expired during {several(expired, 'pause')}."
            saved, how = self._saved(Changes(cache="1h"), self._cached), self._how("lifetime", "1h")
            yield self._advice("cache_miss", "Keep the cache for 1 hour", saved, cause, how)
        elif self._lifetime == "1h" and self._session.source != "simulated":  # no real pauses there
            cause = "Writing to the 1-hour cache costs more, and too few pauses needed it."
            saved, how = self._saved(Changes(cache="5m"), self._cached), self._how("lifetime", "5m")
            yield self._advice("cache", "Use the 5-minute cache", saved, cause, how)

    def edits(self) -> Iterator[Advice]:
        """Requests that did not extend the one before. A pause or a new model is not an edit."""
        edits = Counter(t.changed for t in self._session.turns if t.changed not in (None, "model"))
        said = [f"On {several(n, 'request')}, the {CAUSES[what]}." for what, n in edits.items()]
        if others := [m for m in self._misses if m.cause not in (EXPIRED, *CAUSES.values())]:
            said.append(
                f"{several(len(others), 'request')} missed the cache (see turn {others[0].turn:,})"
                ", and the log does not show why: earlier content changed, or the API dropped the "
                "cache early."
            )
        if not said:
            return
        said.append(self._how("edits"))
        if self._cached:
            saved = self._saved(Changes(append_only=True))
        else:  # with no cache an edit costs nothing, so this is priced with the cache on
            saved = self._saved(Changes(cache=self._best_lifetime, append_only=True))
            if saved > 2 * self._by_caching:
                said.append(self._how("cache", self._best_lifetime))
            else:
                saved -= self._by_caching
                said.append("This saving comes after you cache the history.")
        yield self._advice("cache_miss", "Avoid cache misses", saved, *said)

    def prefix(self) -> Iterator[Advice]:
        unused, first = self._session.unused_tools, self._session.thread()[0]
        if unused:
            saved = Decimal(0)
            for turns in self._session.threads.values():
                if spare := sum(part.tokens for part in turns[0].prefix if part.name in unused):
                    saved += self._saved(Changes(prefix=max(0, prefix_of(turns[0]) - spare)), turns)
            names = [shorten(name, 40) for name, _ in Counter(unused).most_common(MOST_TOOLS_NAMED)]
            cause = (
                f"Every request carried {sum(unused.values()):,} tokens for "
                f"{several(len(unused), 'tool')} that the model never called: {', '.join(names)}"
                f"{' and others' if len(unused) > len(names) else ''}."
            )
            how = "Leave them out of tools=; session.unused_tools lists them."
            yield self._advice("prefix", "Remove unused tools", saved, cause, how)
        elif not first.prefix and (prefix := prefix_of(first)) >= HEAVY_PREFIX:
            saved = self._saved(Changes(prefix=prefix - PREFIX_SLICE))
            cause = (
                f"Every request starts with the same {prefix:,} tokens, mostly instructions and "
                f"tools. Each {PREFIX_SLICE:,} of them cost {dollars(saved)}."
            )
            title = f"Cut {PREFIX_SLICE:,} tokens from the prefix"
            yield self._advice("prefix", title, saved, cause, self._how("prefix"))

    def results(self) -> Iterator[Advice]:
        cap, results = settings.OUTPUT_CAP, tool_results(self._session)
        long = [part for part in results if characters_of(part) > cap]
        if not long:
            return
        longest = max(long, key=characters_of)
        # Results that are all a little over the cap make a long history, not a large result.
        if characters_of(longest) > 2 * min(cap, median(map(characters_of, results))):
            cause = (
                f"{several(len(long), 'result')} had more than {cap:,} characters. The longest, "
                f"from {shorten(longest.label, 60)}, was {longest.tokens:,} tokens, and later "
                "requests sent it again."
            )
            saved, how = self._saved(Changes(cap=cap)), self._how("cap", cap)
            yield self._advice("result", "Shorten large results", saved, cause, how)

    def long_history(self) -> Iterator[Advice]:
        if compaction := usual_compaction(self._session):
            budget, summary, reread = compaction
            saved = self._saved(Changes(budget=budget, summary=summary, reread=reread), self._own)
            cause = f"The requests grew to {max(self._session.sizes):,} tokens."
            assumed = (
                f"This assumes that each restart has a summary of {summary:,} tokens, and "
                f"{reread:,} more to read files again. A summary loses details, so check the work."
            )
            how = self._how("budget", budget)
            yield self._advice("budget", "Compact the history", saved, cause, how, assumed)

    def cheaper_model(self) -> Advice:
        # The whole less the subagents, so that output known only from a log's total counts too.
        change, subagents = Changes(model=CHEAPER_MODEL), self._session.subagents
        saved = self._saved(change)
        if saved and 0 < len(subagents.turns) < len(self._session.turns):
            saved -= Baseline(subagents).after(change).saved or 0
        how, risk = self._how("model", CHEAPER_MODEL), "Check that it does the job as well."
        return self._advice("model", "Try a cheaper model", saved, how, risk)

    def _saved(self, changes: Changes, turns: list[Turn] | None = None) -> Decimal:
        """The dollars that a change saves, if it is made only to `turns`. Unknown counts as 0."""
        some = turns and Baseline(replace(self._session, turns=turns, unattributed=()))
        remedy = (some or self._baseline).after(changes)
        return remedy.saved if remedy.saved and remedy.fits else Decimal(0)

    def _how(self, change: str, value: object = None) -> str:
        return _HOW[self._session.agent].get(change, _HOW[None][change]).format(value)

    def _advice(self, kind: AdviceKind, title: str, saved: Decimal, *sentences: str) -> Advice:
        headline = f"{title}: saves about {dollars(saved)} ({saved / (self.cost or 1):.0%})."
        return Advice(kind, saved, printable(" ".join([headline, *sentences])))

"""What is wasteful in a session, and what fixing it would save. Each figure is a replay."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

from lesson_kit.analysis import wording
from lesson_kit.analysis.floor import Floor, Placement
from lesson_kit.analysis.misses import cost_of_misses
from lesson_kit.analysis.remedies import CHEAPER_MODEL, Baseline, usual_compaction
from lesson_kit.analysis.resizing import characters_of
from lesson_kit.analysis.what_if import tool_results, with_gaps_filled
from lesson_kit.core import settings
from lesson_kit.core.session import Session, checked
from lesson_kit.core.settings import Changes
from lesson_kit.core.text import dollars, first_few, printable, several, shorten
from lesson_kit.core.turn import MAIN, prefix_in

SMALL = Decimal("0.05")  # a share of the bill that is not worth a change
HEAVY_PREFIX, PREFIX_SLICE = 20_000, 10_000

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
    diagnosis = diagnose(session)
    return diagnosis.advice() if diagnosis else []


def diagnose(session: Session) -> "Diagnosis | None":
    """None if no model chose the calls, or there is no bill to lower."""
    if checked(session).stand_in or not session.turns:
        return None
    baseline = Baseline(session)
    return Diagnosis(session, baseline, baseline.cost) if baseline.cost else None


def gave_up(session: Session) -> bool:
    """Whether a run or a rehearsal ended early. A real log may only be one that is still open."""
    is_rehearsal = session.source == "simulated" and any(t.stop_reason for t in session.turns)
    return bool(session.stopped or session.stopped_runs or (is_rehearsal and not session.finished))


def no_advice(session: Session) -> str:
    """Why `advise` has nothing to say."""
    if session.stand_in:
        return "There is no advice, because no model chose these calls."
    if gave_up(session):
        return "There is no verdict, because the agent did not finish."
    if not session.turns or with_gaps_filled(session).cost is None:
        return "There is no advice, because the cost is unknown. kit.set_price can give a price."
    verdict = "There is nothing to fix: no change to the cache or the context would save 5%."
    assumed = wording.assumed_of_text(session) if len(session.threads) > 1 else ()
    return " ".join([verdict, *assumed])


class Diagnosis:
    """The cache's floor, and a method that looks for each waste."""

    def __init__(self, source: Session, baseline: Baseline, cost: Decimal) -> None:
        self._source, self._baseline, self._session = source, baseline, baseline.session
        self.cost, self._least, self.floor = cost, SMALL * cost, Floor(baseline.session, cost)

    def advice(self) -> list[Advice]:
        def worthwhile(*found: Advice) -> list[Advice]:
            return [advice for advice in found if advice.saved >= self._least]

        others = worthwhile(*self._prefix(), *self._results(), *self._frequent_compactions())
        wastes = sorted(
            [*self._gap(), *self._unseen_start(), *others], key=lambda advice: -advice.saved
        )
        wastes += worthwhile(*self._long_history())
        # A cheaper model nearly always saves money, but using a good one is no waste by itself.
        return wastes and wastes + worthwhile(self._cheaper_model())

    def _gap(self) -> list[Advice]:
        """What stands between the bill and the floor. If that is not small, there is advice."""
        floor, least = self.floor, self._least
        if self.cost - floor.cost < least:
            return []
        # Ask for a change to the prompt only where moving the breakpoints is not enough.
        is_enough = self.cost - floor.best.cost >= least > floor.best.cost - floor.steady.cost
        found = [self._placed(floor.best if is_enough else floor.steady), self._unexplained()]
        largest = max(found, key=lambda advice: advice.saved)
        return [advice for advice in found if advice.saved >= least] or [largest]

    def _placed(self, better: Placement) -> Advice:
        source, saved = self._source, self.cost - better.cost
        gathers = self.floor.gathered if better.changes.steady else 0
        fixes = dict(
            wording.changing_text(source, better.changes, gathers=gathers)
            if better.changes.steady
            else ()
        )
        misplaced = list(wording.misplaced(source, better))
        if not fixes and not misplaced:
            return self._unknown(saved, wording.SENT_TOGETHER)

        findings = [*fixes, *misplaced]
        said = [*(finding.sentence for finding in findings), *fixes.values()]
        if gathers or misplaced:
            said += wording.breakpoints(source, better.changes)
        if fixes and (otherwise := self.cost - self.floor.best.cost) >= self._least:
            said.append(f"If that text cannot stay the same, this saves {dollars(otherwise)}:")
            said += wording.breakpoints(source, self.floor.best.changes)
        said += [*wording.assumed_of_times(source), *wording.assumed_of_text(source)]
        kind: AdviceKind = "cache_miss" if findings[0].is_a_miss else "cache"
        return self._advice(kind, findings[0].title, saved, *said)

    def _unseen_start(self) -> Iterator[Advice]:
        hoped = self.floor.if_starts_are_shared()
        if self.floor.steady.cost - hoped.cost >= self._least:
            said = [wording.UNSEEN_START, *wording.breakpoints(self._source, hoped.changes)]
            said += wording.assumed_of_times(self._source)
            title, saved = "Look for a shared prefix", self.cost - hoped.cost
            yield self._advice("cache", title, saved, *said, sure=False)

    def _unexplained(self) -> Advice:
        misses = self.floor.unexplained
        seen = f"{several(len(misses), 'request')} missed the cache"
        for worst in misses[:1]:
            thread = "" if worst.thread == MAIN else f" of {shorten(worst.thread, 40)}"
            seen += f" (see turn {worst.turn:,}{thread})"
        timed = all(miss.pause is not None for miss in misses)
        why = "earlier content changed, or the API dropped the cache early."
        why = why if timed else f"the source has no times, so perhaps the cache expired, or {why}"
        said = f"{seen}. The cause is not known: {why}", self._how("edits")
        return self._unknown(cost_of_misses(misses), *said, *wording.assumed_of_text(self._source))

    def _unknown(self, gap: Decimal, *sentences: str) -> Advice:
        return self._advice("cache_miss", "Find why the cache misses", gap, *sentences, sure=False)

    def _prefix(self) -> Iterator[Advice]:
        unused, first = self._session.unused_tools, self._session.thread()[0]
        if unused:
            saved = self._saved(Changes(without_tools=frozenset(unused)))
            names = first_few([shorten(name, 40) for name, _ in Counter(unused).most_common()], 3)
            cause = (
                f"Every request carried {sum(unused.values()):,} tokens for "
                f"{several(len(unused), 'tool')} that the model never called: {names}."
            )
            how = "Leave them out of tools=; session.unused_tools lists them."
            yield self._advice("prefix", "Remove unused tools", saved, cause, how)
        elif not first.prefix and (prefix := prefix_in(first.added)) >= HEAVY_PREFIX:
            saved = self._saved(Changes(prefix=prefix - PREFIX_SLICE))
            cause = (
                f"Every request starts with the same {prefix:,} tokens, mostly instructions and "
                "tools."
            )
            title = f"Cut {PREFIX_SLICE:,} tokens from the prefix"
            yield self._advice("prefix", title, saved, cause, self._how("prefix"))

    def _results(self) -> Iterator[Advice]:
        cap = settings.OUTPUT_CAP
        if long := [part for part in tool_results(self._session) if characters_of(part) > cap]:
            longest = max(long, key=characters_of)
            cause = (
                f"{several(len(long), 'result')} had more than {cap:,} characters. The longest, "
                f"from {shorten(longest.label, 60)}, was {longest.tokens:,} tokens, and later "
                "requests sent it again."
            )
            saved, how = self._saved(Changes(cap=cap)), self._how("cap", cap)
            yield self._advice("result", "Shorten large results", saved, cause, how)

    def _frequent_compactions(self) -> Iterator[Advice]:
        own = [turn for turn in self._session.turns if not turn.subagent]
        times = sum(turn.compacted for turn in own)
        if times > 1:
            peak = max(1000, round(max(turn.size for turn in own), -3))
            saves = {size: self._saved(Changes(budget=size)) for size in (2 * peak, 4 * peak)}
            budget = max(saves, key=saves.__getitem__)
            cause = f"It compacted {times:,} times, and paid for a summary and a restart each time."
            said = [cause, self._how("budget", budget)]
            said += [] if self._session.agent else ["Until then, send the whole history."]
            yield self._advice("budget", "Compact less often", saves[budget], *said)

    def _long_history(self) -> Iterator[Advice]:
        if compaction := usual_compaction(self._session):
            budget, summary, reread = compaction
            saved = self._saved(Changes(budget=budget, summary=summary, reread=reread))
            cause = f"The requests grew to {max(self._session.sizes):,} tokens."
            assumed = (
                f"This assumes that each restart has a summary of {summary:,} tokens, and "
                f"{reread:,} more to read files again. A summary loses details, so check the work."
            )
            how = self._how("budget", budget)
            yield self._advice("budget", "Compact the history", saved, cause, how, assumed)

    def _cheaper_model(self) -> Advice:
        said = [self._how("model", CHEAPER_MODEL), "Check that it does the job as well."]
        if self._session.subagents.turns:
            said.append("This assumes that the subagents use it too.")
        saved = self._saved(Changes(model=CHEAPER_MODEL))
        return self._advice("model", "Try a cheaper model", saved, *said)

    def _saved(self, changes: Changes) -> Decimal:
        """The dollars that a change saves. Unknown counts as 0."""
        remedy = self._baseline.after(changes)
        return remedy.saved if remedy.saved and remedy.fits else Decimal(0)

    def _how(self, change: str, value: int | str = "") -> str:
        return wording.how(self._session.agent, change, value)

    def _advice(
        self, kind: AdviceKind, title: str, saved: Decimal, *sentences: str, sure: bool = True
    ) -> Advice:
        amount = f"{'about' if sure else 'up to'} {dollars(saved)} ({saved / self.cost:.0%})"
        return Advice(kind, saved, printable(" ".join([f"{title}: saves {amount}.", *sentences])))

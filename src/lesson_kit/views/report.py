"""A session in words: its report, and the table that it shows in Jupyter."""

import heapq
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from lesson_kit.analysis.advice import diagnose, gave_up, no_advice
from lesson_kit.analysis.breakdown import ranked_calls, tokens_sent_by_kind
from lesson_kit.analysis.misses import cost_of_misses, find_misses
from lesson_kit.analysis.remedies import ranked_remedies
from lesson_kit.analysis.what_if import ASSUMPTION, all_notes
from lesson_kit.core.files import PathLike, save_file
from lesson_kit.core.session import Session
from lesson_kit.core.terminal import text_table
from lesson_kit.core.text import dollars, first_few, printable, several
from lesson_kit.core.turn import Gap, Turn
from lesson_kit.views import style
from lesson_kit.views.bars import content_bars, cost_bars, growth, size_bars, turns_to_show
from lesson_kit.views.pages import bars_html, render, without_math
from lesson_kit.views.style import LOOKS, RESTARTS, label

MAX_NAMES, MAX_ROWS, ROWS_AT_EACH_END = 4, 12, 3
_GAPS: dict[Gap, str] = {
    "output": "may have had more output than is recorded",
    "size": "may have been smaller than is recorded",
    "cache_split": "with no record of what was cached",
}

type Row = tuple[str, str]


class Report:
    """Shows its summary in Jupyter. `.text` is the same for a terminal; `.save` writes the page."""

    def __init__(self, session: Session) -> None:
        self.session, self._main = session, turns_to_show(session)
        diagnosis = diagnose(session)
        self.advice = diagnosis.advice() if diagnosis else []
        self.floor = diagnosis.floor.cost if diagnosis else None
        self.calls, self.misses = ranked_calls(session), find_misses(session)
        self.restarts = [
            (thread, number, before.size, after.size, RESTARTS[after.restart])
            for thread, turns in session.threads.items()
            for number, (before, after) in enumerate(pairwise(turns), 2)
            if after.restart
        ]
        self.prefix = next((turn.prefix for turn in self._main if turn.prefix), ())
        self.totals = f"{style.totals(session)} ({style.provenance(session)})"
        self.verdict = "What to change, best first" if self.advice else no_advice(session)
        if self.advice:
            overlap = "; the savings overlap, so do not add them" * (len(self.advice) > 1)
            self.verdict += f" ({ASSUMPTION}{overlap}):"
            if gave_up(session):
                self.verdict = f"The agent did not finish, so this is part of a run. {self.verdict}"
        self.facts = [*self._sizes(), *self._prefix(), *self._other_threads(), *self._events()]
        self.notes = list(dict.fromkeys(self._notes()))

    @cached_property
    def threads(self) -> dict[str, Session]:
        session, subagents = self.session, self.session.subagents
        threads = {name: _only(session, turns) for name, turns in session.threads.items()}
        if len(subagents.threads) == 1:  # so what the log's total adds for subagents is its own
            threads[subagents.turns[0].thread] = subagents
        return threads

    @property
    def text(self) -> str:
        advice = (f"{rank}. {one.text}" for rank, one in enumerate(self.advice, 1))
        lines = [f"{label(self.session.name, 80)}: {self.totals}", "", self.verdict, *advice]
        lines += [*text_table(("", ""), self.facts, "<<").split("\n"), "", *self.notes]
        return "\n".join(map(printable, lines)).rstrip()

    @property
    def html(self) -> str:
        """One page that needs no other file and no network."""
        session = self.session
        charts = size_bars(session), content_bars(session, "tool"), cost_bars(session)
        return render(
            "views/templates/report.html",
            report=self,
            charts=[(chart, bars_html(chart)) for chart in charts if chart],
            remedies=[] if session.stand_in else ranked_remedies(session),
        )

    def save(self, path: PathLike) -> Path:
        """Write the page, and return where. It replaces only a report that nobody changed."""
        return save_file(path, self.html, kind="report page")

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return without_math(render("views/templates/summary.html", report=self, in_a_cell=True))

    def _sizes(self) -> Iterator[Row]:
        session = self.session
        named = Counter(turn.model or "not named" for turn in session.turns)
        yield "Model", first_few([label(name) for name, _ in named.most_common()], MAX_NAMES)
        size = growth(self._main)
        if len(self._main) < len(session.turns):
            size = f"In “{label(self._main[0].thread)}”, {size.lower()}"
        largest = max(session.turns, key=lambda turn: turn.size)
        if largest.size > max(turn.size for turn in self._main):
            where = label(largest.thread)
            size = f"The largest request was {largest.size:,} tokens, in “{where}”. {size}"
        yield "Size", size
        sent = tokens_sent_by_kind(session)
        sent.setdefault("unexplained", 0)
        yield "Made of", style.shares_of({LOOKS[kind].name: sent[kind] for kind in sent})
        for call in self.calls[:1]:
            times = f"{call.part.tokens:,} tokens sent {several(call.times_sent, 'time')}"
            yield "Top result", f"{style.call_name(call)}: {times}, cost {dollars(call.cost)}"

    def _prefix(self) -> Iterator[Row]:
        tools = sum(part.kind == "tool" for part in self.prefix)
        names = {"system": "system prompt", "tool": several(tools, "tool"), "framing": "framing"}
        tokens: Counter[str] = Counter()
        for part in self.prefix:
            tokens[names[part.kind]] += part.tokens
        if tokens:
            parts = ", ".join(f"{count:,} for {name}" for name, count in tokens.items())
            yield "Prefix", f"{tokens.total():,} tokens: {parts}"
        if (unused := Counter(self.session.unused_tools)) and not self.session.stand_in:
            largest = first_few([label(name) for name, _ in unused.most_common()], MAX_NAMES)
            yield "Unused tools", f"{unused.total():,} tokens in each request: {largest}"

    def _other_threads(self) -> Iterator[Row]:
        main = self._main[0]
        others = [t for t in self.session.turns if t.thread != main.thread and not t.subagent]
        groups = {
            "Subagents": self.session.subagents,
            "Other runs": _only(self.session, [turn for turn in others if turn.run != main.run]),
            "Other threads": _only(self.session, [turn for turn in others if turn.run == main.run]),
        }
        for name, group in groups.items():
            if group.turns:
                count = len({t.run if name == "Other runs" else t.thread for t in group.turns})
                requests = several(len(group.turns), "request")
                yield name, f"{count:,}, with {requests}, cost {group.cost_text}"

    def _events(self) -> Iterator[Row]:
        if causes := Counter(cause for *_, cause in self.restarts):
            yield "Restarts", ", ".join(f"{number:,} ({why})" for why, number in causes.items())
        if self.floor is not None:
            yield "Cache floor", f"{dollars(self.floor)} with the best use of the cache (projected)"
        if self.misses:
            is_known = all(miss.cost is not None for miss in self.misses)
            extra = dollars(cost_of_misses(self.misses) if is_known else None)
            again = f"{sum(miss.tokens for miss in self.misses):,} tokens paid for again"
            yield "Cache misses", f"{len(self.misses):,}, with {again}, extra cost {extra}"
        if self.session.stopped:
            yield "Stopped early", label(self.session.stopped, 200)
        if gaps := Counter(gap for turn in self.session.turns for gap in turn.gaps):
            said = [f"{several(gaps[gap], 'request')} {_GAPS[gap]}" for gap in gaps]
            exact = ["the total cost is exact"] if self.session.total_is_stated else []
            yield "Not exact", "; ".join(said + exact)

    def _notes(self) -> Iterator[str]:
        session = self.session
        if session.unattributed:
            extra = replace(session, turns=[]).cost
            amount = "tokens" if extra is None else dollars(extra)
            yield f"The total includes {amount} that the log counts but does not give to a request."
        if any(p.kind == "unexplained" and p.tokens > 0 for t in session.turns for p in t.added):
            yield "“Unexplained” tokens were in a request, but the source does not show their text."
        if session.agent == "claude-code":
            yield "“User” includes the reminders and attachments that Claude Code adds."
        yield from all_notes(session)


def report(session: Session) -> Report:
    """Say what to change in a session, how large its requests were and what they cost.

    `.advice` lists the changes, best first; each has `.kind`, `.saved` (dollars) and `.text`.
    `.text` is the summary for a terminal, and `.save("report.html")` writes a page with charts.

    >>> kit.report(kit.load("first-job")).advice[0].kind
    'cache'
    """
    return Report(session)


def _only(session: Session, turns: list[Turn]) -> Session:
    return replace(session, turns=turns, unattributed=(), total_is_stated=False)


def session_html(session: Session) -> str:
    """A row for each request. A long session shows only its ends and its largest steps."""
    turns = session.thread()
    shown = list(range(len(turns)))
    if len(turns) > MAX_ROWS:
        steps = heapq.nlargest(4, shown[1:], lambda i: abs(turns[i].size - turns[i - 1].size))
        shown = sorted({*shown[:ROWS_AT_EACH_END], *steps, *shown[-ROWS_AT_EACH_END:]})
    table = render("views/templates/session.html", session=session, turns=turns, shown=shown)
    return without_math(table)

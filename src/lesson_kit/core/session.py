"""The record that every source produces and every table, chart and what-if reads."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec.structs import replace

from lesson_kit.core import prices
from lesson_kit.core.errors import KitError, UnknownModel
from lesson_kit.core.files import PathLike
from lesson_kit.core.text import dollars, printable
from lesson_kit.core.turn import MAIN, Turn, grouped, main_thread
from lesson_kit.core.usage import INPUT_PARTS, Usage

if TYPE_CHECKING:
    import pandas as pd

Source = Literal["reported", "simulated", "projected", "unknown"]
PROVENANCE: dict[Source, str] = {
    "reported": "reported by the API",
    "simulated": "simulated",
    "projected": "projected",
    "unknown": "of unknown source",
}
# The simulated API marks each response with the first, and with the second if it had no script.
SIMULATED_HEADER = "x-lesson-kit-simulated"
STAND_IN_HEADER = "x-lesson-kit-stand-in"
CLOCK_HEADER = "x-lesson-kit-clock"  # the seconds on its clock, which a script can move on
PROGRESS_HEADER = "x-lesson-kit-progress"  # a list script's, for `Turn.progress`

AgentName = Literal["mini", "claude-code", "pi"]


class Limits(msgspec.Struct, frozen=True):
    """What an agent ran with. None means that the limit was off."""

    cap: int | None  # characters kept of each tool result
    budget: int | None  # it compacts when a request passes this many tokens


class Session(msgspec.Struct, omit_defaults=True):
    """Requests in the order they were made. Each thread has a context of its own.

    mini, `kit.watch`, `kit.load` and `kit.estimate` each give one.

    >>> session = kit.estimate(turns=3, prefix=1_000, reply=100, result=400)
    >>> session.sizes, session.peak, session.tokens_sent, session.provenance
    ([1000, 1500, 2000], 2000, 4500, 'projected')
    """

    name: str
    source: Source
    turns: list[Turn] = []
    started: datetime | None = None  # None is priced at today's rates
    # Tokens that a log's own total has beyond its requests, one sum for each `Usage.model`.
    unattributed: tuple[Usage, ...] = ()
    total_is_stated: bool = False  # that total covers every request, so none is missing output
    notes: tuple[str, ...] = ()  # lines skipped, assumptions made
    credit: str = ""
    answer: str | None = None  # the agent's last words; saved only on request
    subagent_surplus: tuple[Usage, ...] = ()  # the subagents' share of `unattributed`
    project: str = ""  # the name of the folder that the agent worked in, without its path
    agent: AgentName | None = None  # None for someone's own code, or where the source does not say
    limits: Limits | None = None  # None where the source does not say
    stopped: str | None = None  # why the agent stopped before it had an answer
    stopped_runs: tuple[int, ...] = ()  # the later runs of a file that did so
    stand_in: bool = False  # the simulated API had no script, so no model chose anything
    plain_name: str = ""  # the name without its warning, if it has one about the window
    what_if: bool = False  # a replay, which assumes that the agent would make the same calls

    @property
    def provenance(self) -> str:
        return PROVENANCE[self.source]

    @property
    def threads(self) -> dict[str, list[Turn]]:
        """The turns of each thread, the main one first."""
        threads = grouped(self.turns, attrgetter("thread"))
        return {MAIN: threads[MAIN]} | threads if MAIN in threads else threads

    def thread(self, name: str | None = None) -> list[Turn]:
        """The turns of one thread; by default the main one, or else the first."""
        threads = self.threads
        if name is None:
            return threads.get(main_thread({name: len(one) for name, one in threads.items()}), [])
        if name not in threads:
            raise KitError(f"This session has no thread {name!r}, only {list(threads)}.")
        return threads[name]

    @property
    def sizes(self) -> list[int]:
        """The size of each request in the main thread."""
        return [turn.size for turn in self.thread()]

    @property
    def finished(self) -> bool:
        """Whether each run's last reply ended normally, and a list script has no steps left."""
        if self.stopped or self.stopped_runs or self.stand_in or self._has_steps_left():
            return False
        own = [turn for turn in self.turns if not turn.subagent]
        loops = {turn.thread for turn in own for part in turn.prefix if part.kind == "tool"}
        # After a loop, a request with no tools, such as one for a title, is not its last reply.
        last = {t.run: t for t in own} | {t.run: t for t in own if t.thread in loops}
        stops = {turn.stop_reason for turn in last.values()}
        return bool(stops) and stops <= {"end_turn", "stop_sequence"}

    def _has_steps_left(self) -> bool:
        """Each start of a list script needs an end, which a compaction may put in a new thread."""
        starts = {turn.thread for turn in self.turns if turn.progress == "begun"}
        runs = {turn.run for turn in self.turns if turn.progress}
        ends = sum(turns[-1].progress == "finished" for turns in self.threads.values())
        return ends < max(len(starts), len(runs))

    @property
    def tokens_sent(self) -> int:
        """The sum of every request's size, subagents included."""
        return sum([turn.usage.size for turn in self.turns])

    @property
    def peak(self) -> int:
        """The size of the largest request, in any thread or run."""
        return max((turn.size for turn in self.turns), default=0)

    @property
    def output_tokens(self) -> int:
        rest = sum(usage.output_tokens for usage in self.unattributed)
        return sum([turn.usage.output_tokens for turn in self.turns]) + rest

    @property
    def subagents(self) -> "Session":
        """The subagents' requests alone, to total and price them."""
        turns, surplus = [turn for turn in self.turns if turn.subagent], self.subagent_surplus
        return Session(self.name, self.source, turns, self.started, surplus, bool(surplus))

    @property
    def unused_tools(self) -> dict[str, int]:
        """The tools that were offered but never called, with the tokens each adds to a request."""
        called = {name for turn in self.turns for name in turn.called}
        offered = (part for turn in self.turns for part in turn.prefix if part.kind == "tool")
        return {part.name: part.tokens for part in offered if part.name not in called}

    def time_of(self, turn: Turn) -> datetime | None:
        return self.started and self.started + timedelta(seconds=turn.seconds or 0)

    def cost_of(self, turn: Turn) -> prices.Cost | None:
        """None when the model, its price or the cache split is unknown."""
        if turn.model is None or "cache_split" in turn.gaps:
            return None
        try:
            return prices.cost_parts(turn.usage, turn.model, at=self.time_of(turn))
        except UnknownModel:
            return None

    def charges(self) -> Iterator[tuple[Usage, prices.Cost]]:
        """The bill, as sums that share a model and its rates. Raises if any of it is unknown."""
        start = self.started.timestamp() if self.started else None
        requests = [
            (turn.usage, turn.model, start and start + (turn.seconds or 0))
            for turn in self.turns
            if turn.model is not None and "cache_split" not in turn.gaps
        ]
        if len(requests) < len(self.turns):
            raise UnknownModel("A request has no model, or no cache counts.")
        for usage, rates in prices.sums_by_rate(requests):
            yield usage, prices.charge(usage, rates)
        for usage in self.unattributed:  # at the base rate: tiers apply to single requests
            rates = prices.rates(usage.model or "", at=self.started, fast=usage.fast)
            yield usage, prices.charge(usage, rates)

    def cost_parts(self) -> prices.Cost | None:
        """The whole bill by component, or None if any of it is unknown."""
        try:
            return sum((cost for _, cost in self.charges()), prices.Cost())
        except UnknownModel:
            return None

    @property
    def cost(self) -> Decimal | None:
        """The whole bill in dollars, or None if any of it is unknown."""
        parts = self.cost_parts()
        return None if parts is None else prices.tidy_amount(parts.total)

    @property
    def cost_is_lower_bound(self) -> bool:
        gaps = set(map(attrgetter("gaps"), self.turns))
        return not self.total_is_stated and "output" in chain(*gaps)

    @property
    def cost_text(self) -> str:
        """`$2.40`, `at least $2.40` or `unknown`."""
        return dollars(self.cost, at_least=self.cost_is_lower_bound)

    def summary(self) -> dict[str, Any]:
        """The session's totals, as every command's `--json` gives them."""
        return {
            "name": self.name,
            "source": self.provenance,
            "requests": len(self.turns),
            "tokens_sent": self.tokens_sent,
            "peak": self.peak,
            "output_tokens": self.output_tokens,
            "cost": self.cost,
            "cost_is_lower_bound": self.cost_is_lower_bound,
            "notes": self.notes,
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        """One plain row for each request. What the source lacks is None."""
        for thread, turns in self.threads.items():
            for number, turn in enumerate(turns, 1):
                cost, largest = self.cost_of(turn), turn.largest_part
                usage, split = turn.usage, "cache_split" not in turn.gaps
                yield {
                    "thread": thread,
                    "turn": number,
                    "model": turn.model,
                    **{part: getattr(usage, part) if split else None for part in INPUT_PARTS},
                    "size": turn.size,
                    "output_tokens": usage.output_tokens,
                    "cost": None if cost is None else prices.tidy_amount(cost.total),
                    "largest_addition": largest and largest.label,
                    "cache_creation_1h_tokens": usage.cache_creation_1h_tokens if split else None,
                    "web_searches": usage.web_searches,
                    "seconds": turn.seconds,
                    "restart": turn.restart,
                    "output_is_lower_bound": "output" in turn.gaps,
                    "size_is_upper_bound": "size" in turn.gaps,
                    "source": self.provenance,
                }

    def frame(self) -> "pd.DataFrame":
        """`rows()` as a pandas table."""
        import pandas as pd

        from lesson_kit.core.frames import table

        rows = pd.DataFrame(self.rows(), columns=list(_COLUMNS)).astype(_COLUMNS)
        return table(rows, self.provenance, numbered=False)

    def replay(self, thread: str | None = None) -> None:
        """Print the lesson's line for each turn, as the loop did."""
        print(f"{printable(self.name)} ({self.provenance})")
        for number, turn in enumerate(self.thread(thread), 1):
            print(turn.line(number))

    def save(self, path: PathLike, *, text: bool = False) -> Path:
        """Write the session as JSON Lines, and return where it went.

        Message text is left out unless `text` is true. If `path` holds something that cannot be
        made again, such as a log or another paid run, the session is written beside it.
        """
        from lesson_kit.core import saved

        return saved.save(self, path, text=text)

    def __repr__(self) -> str:
        return (
            f"<Session {self.name!r}: {len(self.turns):,} requests, {self.tokens_sent:,} tokens "
            f"sent, cost {self.cost_text} ({self.provenance})>"
        )

    def _repr_html_(self) -> str:
        from lesson_kit.views.report import session_html

        return session_html(self)


def checked(session: object) -> Session:
    if not isinstance(session, Session):
        raise KitError(
            "session must be a Session, from kit.load, kit.estimate, kit.watch or mini.run, "
            f"not a {type(session).__name__}."
        )
    return session


def with_model(session: Session, model: str | None) -> Session:
    """`session`, with `model` for the requests that name none."""
    if model is None:
        return session
    if not isinstance(model, str) or not model.strip():
        raise KitError(f"model must be a model id such as 'claude-opus-5-5', not {model!r}.")
    if all(turn.model for turn in session.turns):
        session.notes += (f"Every request names its model, so {model} was not used.",)
    session.turns = [replace(turn, model=turn.model or model) for turn in session.turns]
    session.unattributed = tuple(replace(u, model=u.model or model) for u in session.unattributed)
    return session


_COLUMNS = {
    "thread": "str",
    "turn": "int64",
    "model": "str",
    **dict.fromkeys(INPUT_PARTS, "Int64"),
    "size": "int64",
    "output_tokens": "int64",
    "cost": "float64",
    "largest_addition": "str",
    "cache_creation_1h_tokens": "Int64",
    "web_searches": "int64",
    "seconds": "float64",
    "restart": "str",
    "output_is_lower_bound": "bool",
    "size_is_upper_bound": "bool",
    "source": "str",
}

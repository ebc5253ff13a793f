"""What a service will cost on each model, with and without the cache: a table, and a page."""

import math
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from lesson_kit.analysis.billing import lifetime_of
from lesson_kit.analysis.estimate import turn_ends, with_shared_prefix
from lesson_kit.analysis.forecast import forecast
from lesson_kit.analysis.remedies import COMPARED_MODELS
from lesson_kit.analysis.replay import replay
from lesson_kit.analysis.what_if import with_gaps_filled
from lesson_kit.analysis.window import overflow
from lesson_kit.core.cache import SECONDS, Lifetime
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.files import PathLike, save_file
from lesson_kit.core.models import tokenizer_scale
from lesson_kit.core.prices import tidy_amount
from lesson_kit.core.session import Session
from lesson_kit.core.settings import UNCHANGED, Changes
from lesson_kit.core.sheets import as_csv
from lesson_kit.core.terminal import paragraphs, text_table
from lesson_kit.core.text import dollars, several
from lesson_kit.core.turn import grouped, pauses, prefix_in

DAYS_A_MONTH, MOST_PER_DAY = 30, 10**9
STOPS = 100  # a page offers every number of turns up to this, and at most as many above it
MOST_ON_A_PAGE = 2000  # requests; each is replayed for every model and cache
COLUMNS = ("no_cache", "cache", "shared_prefix")

type Dollars = Decimal | None
type Case = tuple[str, Session, str]  # a name such as "5m shared", its session and its condition


class Offer(NamedTuple):
    """One model's figures. Each list has an entry for each of the plan's `stops`."""

    tokens_sent: list[int]
    largest: list[int]  # the largest request since the stop before
    fits: list[bool]
    costs: dict[str, list[Dollars]]  # of a session, by cache: "none", "5m", "5m shared" and so on
    conditions: dict[str, str]


class Plan:
    """A table, as `.text`, `.rows` or `.csv`, and a page, as `.html` or from `.save`."""

    def __init__(self, session: Session, per_day: int, longer: Callable[[int], Session]) -> None:
        self.session, self.per_day, self._longer = with_gaps_filled(session), per_day, longer
        main = self.session.thread()
        self.model, self.cache = str(main[0].model), lifetime_of(self.session.turns)
        self.turns = len(turn_ends(main))
        self._models = dict.fromkeys([self.model, *COMPARED_MODELS])
        self.first_shown: str = self.cache or "none"  # the cache that the page opens with
        most = max(STOPS, self.turns, min(2 * self.turns, 10 * STOPS))
        above = range(most, STOPS, -math.ceil(most / STOPS))
        self.stops = sorted({*range(1, STOPS + 1), *above, self.turns})

    def day_and_month(self, cost: Dollars) -> tuple[Dollars, Dollars]:
        day = cost and tidy_amount(cost * self.per_day)
        return day, day and tidy_amount(day * DAYS_A_MONTH)

    def bills(self) -> Iterator[str]:
        """A sentence for the service on its own model. With a cache there are two."""
        for _, session, condition in _cases(self.session, self.cache):
            amounts, is_bound = self.day_and_month(session.cost), session.cost_is_lower_bound
            day, month = (dollars(amount, at_least=is_bound) for amount in amounts)
            yield (
                f"At {several(self.per_day, 'session')} a day: {day} a day, and {month} in "
                f"a month of {DAYS_A_MONTH} days. {condition}"
            )

    @cached_property
    def offers(self) -> dict[str, Offer]:
        """What the page can show."""
        whole = self.session
        if len(whole.turns) > MOST_ON_A_PAGE:
            raise KitError(
                f"A page can hold {MOST_ON_A_PAGE:,} requests, and this session has "
                f"{len(whole.turns):,}. Give fewer --turns, or write the table with --csv."
            )
        if self.stops[-1] > self.turns:
            later = self._longer(self.stops[-1]).thread()[len(whole.thread()) :]
            whole = replace(whole, turns=[*whole.turns, *later])
        return {model: self._offer(whole, model) for model in self._models}

    def _replays(self, session: Session, model: str, *caches: Lifetime | None) -> Iterator[Case]:
        for lifetime in caches:
            cache = UNCHANGED if lifetime == self.cache else lifetime
            yield from _cases(replay(session, Changes(model=model, cache=cache)), lifetime)

    def _offer(self, whole: Session, model: str) -> Offer:
        costs, conditions = {}, {}
        for name, replayed, condition in self._replays(whole, model, None, *SECONDS):
            stretches, conditions[name] = self._stretches(replayed), condition
            costs[name] = list(accumulate((one.cost for one in stretches), _add))
        # A cache changes no sizes, so the last replay stands for all.
        sent = list(accumulate(one.tokens_sent for one in stretches))
        largest, too_long = [one.peak for one in stretches], overflow(replayed, self.session)
        fits = [not too_long or peak <= too_long.window for peak in accumulate(largest, max)]
        return Offer(sent, largest, fits, costs, conditions)

    def _stretches(self, session: Session) -> list[Session]:
        """The session cut after each stop. A subagent's requests go with the turn before them."""
        main, stretches = session.thread(), []
        places = [n for n, turn in enumerate(session.turns) if turn.thread == main[0].thread]
        places, ends = [*places, len(session.turns)], turn_ends(main)
        cuts = pairwise([0, *(places[ends[stop - 1]] for stop in self.stops)])
        for stop, (start, end) in zip(self.stops, cuts, strict=True):
            rest = session.unattributed if stop == self.turns else ()
            stretches.append(replace(session, turns=session.turns[start:end], unattributed=rest))
        return stretches

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each model, the cheapest first. Those that cannot run come last."""
        cache, rows = self.cache or "5m", []
        for model in self._models:
            cases = [session for _, session, _ in self._replays(self.session, model, None, cache)]
            named = [(name, one.cost) for name, one in zip(COLUMNS, cases, strict=True)]
            fits = not overflow(cases[0], self.session)
            rows.append(
                {"model": model, "turns": self.turns, "tokens_sent": cases[0].tokens_sent}
                | {f"session_{name}": cost for name, cost in named}
                | {f"month_{name}": self.day_and_month(cost)[1] for name, cost in named}
                | {"sessions_per_day": self.per_day, "cache": cache, "fits": fits}
                | {"cost_is_lower_bound": self.session.cost_is_lower_bound}
                | {"counts_belong_to": self.model, "source": "projected"}
            )
        return sorted(rows, key=lambda row: (not row["fits"], row["session_no_cache"] or math.inf))

    @property
    def whose_counts(self) -> str:
        others = grouped(self._models, lambda model: tokenizer_scale(self.model, model))
        return f"The given token counts belong to {self.model}." + "".join(
            f" The same text is {scale:.2f} times as many tokens on {_listed(names)}."
            for scale, names in others.items()
            if scale != 1
        )

    @property
    def text(self) -> str:
        cache, keys = self.cache or "5m", [(t, c) for t in ("session", "month") for c in COLUMNS]
        headings = [f"a {time}\n{column.replace('_', ' ')}" for time, column in keys]
        cells = [
            [row["model"], f"{row['tokens_sent']:,}"]
            + [dollars(row[f"{time}_{column}"]) for time, column in keys]
            + ["" if row["fits"] else "over the window"]
            for row in self.rows
        ]
        alone, shared = (said for *_, said in self._replays(self.session, self.model, cache))
        notes = paragraphs(
            f"Cache ({cache}): {alone}",
            f"Shared prefix: {shared} Some models need a longer prefix.",
            f"{self.whose_counts} Each model gets every request, and is assumed to act the same.",
        )
        return (
            f"{'At least what' if self.session.cost_is_lower_bound else 'What'} each model costs "
            f"(projected). A month is {DAYS_A_MONTH} days of {several(self.per_day, 'session')}.\n"
            f"{text_table(['model', 'tokens\nsent', *headings, ''], cells, '<>>>>>>><')}\n\n{notes}"
        )

    @property
    def csv(self) -> str:
        return as_csv([self.rows[0], *(row.values() for row in self.rows)])

    @property
    def html(self) -> str:
        from lesson_kit.views.pages import render

        main = self.session.thread()
        steps = [after.size - before.size for before, after in pairwise(main) if not after.restart]
        prices_of = (self.session.started or date.today()).strftime("%Y-%m-%d")
        values = {"days": DAYS_A_MONTH, "most_per_day": MOST_PER_DAY, "prices_of": prices_of}
        values |= {"steps": steps, "pauses": pauses(main)}
        return render("views/templates/plan.html", plan=self, **values)

    def save(self, path: PathLike = "plan.html") -> Path:
        """Write the page, and return where it went."""
        return save_file(path, self.html, kind="estimate page")

    def __repr__(self) -> str:
        return self.text


def _listed(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _add(total: Dollars, more: Dollars) -> Dollars:
    return None if total is None or more is None else tidy_amount(total + more)


def _cases(session: Session, lifetime: Lifetime | None) -> Iterator[Case]:
    """The session alone and, with a cache, among others."""
    if lifetime is None:
        yield "none", session, "Every request is paid for in full, with no cache."
        return
    first, shared = session.thread()[0], with_shared_prefix(session, lifetime)
    found = first.usage.cache_read_input_tokens
    start = f"{found:,} tokens already in the cache" if found else "an empty cache"
    yield lifetime, session, f"This holds if each session starts with {start}."
    minutes = SECONDS[lifetime] // 60
    condition = (
        f"This holds if all sessions start with the same {prefix_in(first.added):,} tokens, with a "
        f"cache breakpoint after them, and a session starts at least every {minutes} minutes."
    )
    if not shared.thread()[0].usage.cache_read_input_tokens:
        condition += f" It saves nothing on {first.model}, which cannot cache so few tokens."
    yield f"{lifetime} shared", shared, condition


def plan(session: Session, per_day: int = 1) -> Plan:
    """Price `per_day` sessions like this one on each model, with no cache and with one.

    The result shows as a table. `.save("plan.html")` writes a page whose reader can change the
    turns, the sessions a day, the model and the cache. Turns past the session's end are forecast.

    >>> rows = kit.plan(kit.estimate(), per_day=100).rows
    >>> [row["month_no_cache"] for row in rows if row["model"] == "claude-opus-5-5"]
    [Decimal('4182.00')]
    """
    per_day = whole_number("per_day", per_day, most=MOST_PER_DAY)
    return Plan(session, per_day, lambda turns: forecast(session, turns).session)

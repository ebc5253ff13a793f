"""The least that a session's requests could cost, with the cache used as well as it can be."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from lesson_kit.analysis.misses import cost_of_misses, edit_in, unexplained_misses
from lesson_kit.analysis.openings import (
    LAST_REPLY,
    Opening,
    first_openings,
    largest_shared_start,
    opening_of,
    prefix_places,
    repeated_spots,
)
from lesson_kit.analysis.replay import breakpoints_of, replay
from lesson_kit.analysis.window import overflow
from lesson_kit.core.cache import SECONDS, Lifetime
from lesson_kit.core.session import Session
from lesson_kit.core.settings import Changes

WORTH_A_BREAKPOINT = Decimal("0.99")  # a longer instruction must bring the cost below this share


class Placement(NamedTuple):
    """One way to use the cache, and the session replayed with it."""

    changes: Changes
    session: Session
    cost: Decimal


class Floor:
    """Tries each placement of breakpoints and each lifetime, no cache included.

    `best` leaves every request as it is. `steady` is the best if the text that changes also
    moves behind the text that does not; it is `best` if that gains nothing. `gathered` is the
    number of different starts that are left once `steady` moves common text to the front, or 0.
    """

    def __init__(self, session: Session, cost: Decimal) -> None:
        self._session, self._paused, threads = session, _has_pauses(session), session.threads
        firsts, steady = (first_openings(threads.values(), steady=one) for one in (False, True))
        starts = {one[0].key for one in steady if one and one[0].gathered}
        self.gathered = 0 if session.agent else len(starts)

        # A thread repeats its own prefix too, which may be worth keeping longer than its history.
        again = [
            prefix_places(opening)
            for opening, turns in zip(firsts, threads.values(), strict=True)
            if len(turns) > 1 and (self._paused or len(threads) > 1)
        ]
        later = [opening_of(t) for turns in threads.values() for t in turns[1:] if t.opening]
        recorded = Placement(Changes(), session, cost)
        self.best = self.steady = _cheapest(recorded, self._tried(firsts, again + later))
        if self.gathered or any(map(edit_in, session.turns)):
            tried = self._tried(steady, [] if self.gathered else again, steady=True)
            self.steady = _cheapest(self.best, tried)

        # No replay removes a miss whose cause is unknown, but the floor has none.
        self.unexplained = unexplained_misses(session)
        ends = (recorded, self.steady) if self.unexplained else ()
        without = (p.cost - cost_of_misses(unexplained_misses(p.session)) for p in ends)
        self.cost = min([self.steady.cost, *without])

    def if_starts_are_shared(self) -> Placement:
        """The best that could be, where neither text nor a hit shows how conversations start."""
        session, threads = self._session, self._session.threads.values()
        shown = any(t[0].opening or t[0].usage.cache_read_input_tokens for t in threads)
        if shown or len(threads) < 2 or session.agent or session.source == "projected":
            return self.steady
        return _cheapest(self.steady, self._tried(largest_shared_start(threads), []))

    def _tried(
        self, firsts: list[Opening], later: list[Opening], *, steady: bool = False
    ) -> Iterator[Placement]:
        choices = (
            one._replace(breakpoints=breakpoints_of(self._session, one, firsts), steady=steady)
            for one in self._choices([*firsts, *later], steady=steady)
        )
        for changes in dict.fromkeys(choices):
            changed = replay(self._session, changes, firsts)
            cost = changed.cost
            if cost is not None and not (steady and overflow(changed, self._session)):
                yield Placement(changes, changed, cost)

    def _choices(self, openings: list[Opening], *, steady: bool) -> Iterator[Changes]:
        """What this session's user can set, the simplest first."""
        session, agent = self._session, self._session.agent
        lifetimes: list[Lifetime] = ["5m", "1h"] if self._paused else ["5m"]
        if agent in (None, "mini") and not steady:
            yield Changes(cache=None)
        # A breakpoint at the end serves only a later request of the same thread.
        at_the_end = lifetimes if agent or len(session.turns) > len(session.threads) else []
        yield from (Changes(cache=lifetime) for lifetime in at_the_end)
        spots = [] if agent else repeated_spots(openings)
        for count in range(1, len(spots) + 1):
            for index, lifetime in enumerate(lifetimes):
                marks = tuple((spot, lifetime) for spot in spots[:count])
                # The API wants the longer lifetime first.
                for last in (None, *at_the_end[: index + 1]):
                    yield Changes(cache=last, breakpoints=marks)
        if not steady and any(turn.reworded for turn in session.turns):
            for one in lifetimes:
                yield Changes(cache=None, breakpoints=tuple((s, one) for s in (*spots, LAST_REPLY)))


def _has_pauses(session: Session) -> bool:
    """Whether a 5-minute cache could expire. With several threads, any two requests may share."""
    times = [turn.seconds for turn in session.turns if turn.seconds is not None]
    spans = pairwise(times) if len(session.threads) == 1 else [times or [0]]
    return any(max(span) - min(span) > SECONDS["5m"] for span in spans)


def _cheapest(best: Placement, others: Iterator[Placement]) -> Placement:
    for placement in others:
        if placement.cost < WORTH_A_BREAKPOINT * best.cost:
            best = placement
    return best

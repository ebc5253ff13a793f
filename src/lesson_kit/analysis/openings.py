"""What requests have in common at their start, and so where a breakpoint could serve many."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from lesson_kit.analysis.misses import SMALLEST_MISS
from lesson_kit.core.cache import Lifetime
from lesson_kit.core.turn import Passage, Spot, TextId, Turn, prefix_in

MOST_SPOTS = 2  # one after what all conversations share, and one after what a user's own share
# Where advice puts the text that never changes, and the rest of the prefix.
GATHERED: Spot = ("system", 0, None)
THE_REST: Spot = ("system", 1, None)
END_OF_SYSTEM: Spot = ("system", -1, None)
# It moves with the history, and serves a chat that does not keep its newest message as it was sent.
LAST_REPLY: Spot = ("messages", -2, -1)


class Place(NamedTuple):
    """The end of a passage."""

    spot: Spot
    key: Hashable  # equal for two requests only if all is equal up to here
    tokens: int  # from the start of the request
    marked: Lifetime | None = None
    gathered: bool = False  # it ends the common text, which has been moved to the front


type Opening = list[Place]


def opening_of(turn: Turn) -> Opening:
    places, key, tokens = [], 0, 0
    for passage in turn.opening:
        key, tokens = hash((key, _scoped(passage.text_id, turn))), tokens + passage.tokens
        places.append(Place(passage.spot, key, tokens, passage.marked))
    return places


def prefix_places(opening: Opening) -> Opening:
    return [place for place in opening if place.spot[0] != "messages"]


def first_openings(threads: Collection[list[Turn]], *, steady: bool) -> list[Opening]:
    """How each thread starts. If `steady`, common text moves to the front where that helps.

    "It is 10:01. <policy>" and "It is 10:02. <policy>" share nothing as they are. With the
    policy first, they share all but the time.
    """
    as_they_are = [opening_of(turns[0]) or _assumed(turns, steady=steady) for turns in threads]
    gathered = _gathered([turns[0] for turns in threads]) if steady else []
    return gathered if steady and _worth(gathered) > 1.02 * _worth(as_they_are) else as_they_are


def _assumed(turns: list[Turn], *, steady: bool) -> Opening:
    """With no passages, prefixes of equal size count as the same text, unless they change."""
    prefix = prefix_in(turns[0].added)
    changes = any(turn.changed in ("tools", "system") or not turn.builds_on for turn in turns)
    return [Place(END_OF_SYSTEM, prefix, prefix)] if steady or not changes else []


def largest_shared_start(threads: Collection[list[Turn]]) -> list[Opening]:
    """The most that threads with no passages could have in common: their smallest prefix."""
    tokens = min(prefix_in(turns[0].added) for turns in threads)
    return [[Place(END_OF_SYSTEM, None, tokens)]] * len(threads)


def repeated_spots(openings: Sequence[Opening]) -> list[Spot]:
    """The spots where requests that started alike go separate ways, the most valuable first."""
    uses = Counter(place.key for opening in openings for place in opening)
    worth: Counter[Spot] = Counter()
    for opening in openings:
        for place, following in zip(opening, [*opening[1:], None], strict=False):
            others = uses[place.key] - (uses[following.key] if following else 1)
            if others and place.tokens >= SMALLEST_MISS:
                worth[place.spot] += others * place.tokens
    return [spot for spot, _ in worth.most_common(MOST_SPOTS)]


def _gathered(firsts: Sequence[Turn]) -> list[Opening]:
    # Only the recorder sees text, so nothing says how much the long passages of two runs differ.
    # Those with the same spot and size are taken to differ by something small.
    starts_of_runs = {turn.run: turn for turn in reversed(firsts)}.values()
    alike: dict[TextId, Hashable] = {
        passage.text_id: (passage.spot, passage.tokens)
        for turn in starts_of_runs
        for passage in turn.opening
        if isinstance(passage.text_id, str)
    }

    def family_of(passage: Passage, turn: Turn) -> Hashable:
        original = passage.text_id if passage.like is None else passage.like
        return alike.get(original) or _scoped(original, turn)

    families = [{family_of(passage, turn): passage for passage in turn.opening} for turn in firsts]
    uses = Counter(family for held in families for family in held)
    common: dict[Hashable, int] = {}
    for family, passage in (pair for held in families for pair in held.items()):
        tokens = passage.tokens if passage.like is None else passage.common
        common[family] = min(tokens, common.get(family, tokens))

    def front(held: Iterable[Hashable], turn: Turn) -> Opening:
        ranked = sorted(held, key=lambda family: -uses[family])
        ends = list(accumulate(common[family] for family in ranked))
        last = max(range(len(ends)), key=lambda n: (uses[ranked[n]] - 1) * ends[n])
        places = [Place(GATHERED, frozenset(ranked[: last + 1]), ends[last], gathered=True)]
        for whole in prefix_places(opening_of(turn))[-1:]:
            if whole.tokens >= ends[last] + SMALLEST_MISS:
                places.append(Place(THE_REST, whole.key, whole.tokens))
        return places

    return [front(held, turn) if held else [] for held, turn in zip(families, firsts, strict=True)]


def _worth(openings: Sequence[Opening]) -> int:
    """Larger if more requests share more tokens."""
    uses = Counter(place.key for opening in openings for place in opening)
    return sum(max(((uses[p.key] - 1) * p.tokens for p in one), default=0) for one in openings)


def _scoped(text_id: TextId, turn: Turn) -> Hashable:
    return text_id if isinstance(text_id, str) else (turn.run, text_id)

"""What sending a file would add to a session, and whether to send it."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from lesson_kit.core import models, settings
from lesson_kit.core.cache import Block, Lifetime, PromptCache
from lesson_kit.core.errors import KitError, UnknownModel, whole_number
from lesson_kit.core.files import PathLike, existing_file, read_pieces
from lesson_kit.core.prices import cost, tidy_amount
from lesson_kit.core.terminal import progress_bar, text_table
from lesson_kit.core.text import dollars, printable, several
from lesson_kit.counting.saved_request import ranked_parts, saved_request, unread_tools
from lesson_kit.counting.text import count_pieces, sample_pieces

# A file goes in whole if it takes no more than this share of what is left of the budget.
AFFORDABLE_SHARE = 0.1
EXACT_UP_TO_BYTES = 500_000
_SAMPLES, _LONGEST_PIECE_BYTES = 1000, 500_000
_MEDIA = (".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp")


@dataclass(frozen=True, repr=False)
class FileCount:
    name: str
    tokens: int
    characters: int
    sampled: bool
    model: str
    turns_left: int
    used: int
    budget: int
    window: int
    parts: tuple[tuple[str, int], ...] = ()  # of a request or a tool list, the largest first
    note: str = ""

    @property
    def budget_share(self) -> float:
        return self.tokens / self.budget

    @property
    def window_share(self) -> float:
        return self.tokens / self.window

    @property
    def affordable_tokens(self) -> int:
        return max(0, int((min(self.budget, self.window) - self.used) * AFFORDABLE_SHARE))

    @property
    def verdict(self) -> Literal["whole", "in part", "not at all"] | None:
        """Whether to send it. None for a request or a tool list, which cannot be sent in part."""
        if self.parts:
            return None
        if self.tokens <= self.affordable_tokens:
            return "whole"
        fits = self.affordable_tokens and self.used + self.tokens <= self.window
        return "in part" if fits else "not at all"

    @cached_property
    def cost(self) -> Decimal | None:
        """Dollars added over the turns left, with no cache. None if the price is unknown."""
        return self._added(None)

    @property
    def cached_cost(self) -> Decimal | None:
        """The same with the cache on. A request that is too small for it pays the full price."""
        return self._added("5m")

    def _added(self, lifetime: Lifetime | None) -> Decimal | None:
        try:
            return tidy_amount(self._bill(self.tokens, lifetime) - self._bill(0, lifetime))
        except UnknownModel:
            return None

    def _bill(self, added: int, lifetime: Lifetime | None) -> Decimal:
        """What the turns left cost, if each sends the latest request and `added` more tokens."""
        cache, size = PromptCache(), self.used + added
        send = partial(cache.send, smallest=models.smallest_cacheable(self.model), now=0)
        blocks = [Block(self.used, self.used, lifetime), Block(size, size, lifetime)]
        send(blocks[:1], size=self.used)
        first, later = send(blocks, size=size), send(blocks, size=size)
        return cost(first, self.model) + (self.turns_left - 1) * cost(later, self.model)

    @property
    def advice(self) -> str:
        if self.parts and self.used + self.tokens > self.window:
            return "It cannot fit the window."
        if self.parts:
            return "All of it is sent again on every turn, even tools that are never called."
        if self.verdict == "whole":
            return "Send it whole."
        if self.verdict == "in part":
            characters = self.characters * self.affordable_tokens // self.tokens
            characters = round(characters, 2 - len(str(characters)))
            return (
                f"Send it in part: a range or search results of up to {self.affordable_tokens:,} "
                f"tokens (about {characters:,} characters)."
            )
        if self.affordable_tokens:
            return "Do not send it: it cannot fit the window. Let a tool search or summarise it."
        return "Do not send it: the budget is already used up."

    @property
    def source(self) -> str:
        return "estimated offline, sampled" if self.sampled else "counted offline"

    def as_dict(self) -> dict[str, Any]:
        derived = ("budget_share", "window_share", "cost", "cached_cost", "verdict", "source")
        parts = [
            {"part": name, "tokens": tokens, **self._costs_of(tokens)}
            for name, tokens in self.parts
        ]
        return asdict(self) | {name: getattr(self, name) for name in derived} | {"parts": parts}

    def _costs_of(self, tokens: int) -> dict[str, Decimal | None]:
        """A part's share of `cost`."""
        if self.cost is None:
            return {"cost_per_turn": None, "cost": None}
        share = self.cost * tokens / self.tokens
        return {"cost_per_turn": tidy_amount(share / self.turns_left), "cost": tidy_amount(share)}

    def _table_of_parts(self) -> str:
        rows = [
            (name, f"{tokens:,}", *map(dollars, self._costs_of(tokens).values()))
            for name, tokens in [*self.parts, ("total", self.tokens)]
        ]
        headings = ("part", "tokens", "per turn", f"over {several(self.turns_left, 'turn')}")
        return textwrap.indent(text_table(headings, rows, "<>>>"), "  ") + "\n"

    def __repr__(self) -> str:
        # A notebook's output gets shared, and an absolute path names its owner's folders.
        name = Path(self.name).name if Path(self.name).is_absolute() else self.name
        about = "about " if self.sampled else ""
        turns, cached = (
            several(self.turns_left, "turn"),
            f"or {dollars(self.cached_cost)} with caching",
        )
        if self.used + self.tokens < models.smallest_cacheable(self.model):
            cached = "and too small to be cached by itself"
        return (
            f"{printable(name)}: {about}{self.tokens:,} tokens "
            f"({self.source}, for {printable(self.model)})\n"
            f"{self._table_of_parts() if self.parts else ''}"
            f"  {_share(self.budget_share)} of the {self.budget:,} budget, "
            f"{_share(self.window_share)} of the {self.window:,} window\n"
            f"  {dollars(self.cost)} over {turns}, {cached}\n"
            f"  {self.advice}" + (self.note and f"\n  {self.note}")
        )


def _share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:,.1%}"


def count_file(
    path: PathLike,
    *,
    model: str | None = None,
    turns_left: int = 20,
    used: int = 0,
    budget: int | None = None,
    exact: bool = False,
    as_text: bool = False,
) -> FileCount:
    """What a file would add to each request, what that costs, and whether to send it.

    `used` is the size of the latest request, and `budget` is `mini.CONTEXT_BUDGET` unless given.
    The verdict is "whole" up to a tenth of what is left of the budget, then "in part" while the
    file fits the window, then "not at all". A file over 500 KB is sampled unless `exact`.

    A saved request body or a list of tools (the API's or MCP's) is taken apart instead, unless
    `as_text`. The model is the one given, else the request's own, else `kit.MODEL`.

    >>> count = kit.count_file(kit.DATA / "big_report.csv", turns_left=10)
    >>> count.tokens, count.verdict, round(count.cost, 2)
    (230998, 'in part', Decimal('9.24'))
    """
    file = existing_file(path)
    if file.suffix.lower() in _MEDIA:
        raise KitError(
            f"{file} is an image or a PDF, not text. kit.count_request counts an image in a "
            "message; a PDF needs a live client's messages.count_tokens."
        )
    body, characters = ({}, 0) if as_text else saved_request(file)
    model = model or str(body.get("model") or models.MODEL)
    parts = ranked_parts({**body, "model": model}, file) if body else ()
    window = models.window(model)
    turns_left = whole_number("turns_left", turns_left, most=1_000_000)
    used = whole_number("used", used, least=0, most=window)
    budget = settings.budget_or_usual(budget)
    if parts:
        counted = sum(tokens for _, tokens in parts), characters, False
    else:
        counted = _count_as_text(file, models.claude(model).family, exact=exact)
    note = "" if parts or as_text else unread_tools(file)
    return FileCount(str(path), *counted, model, turns_left, used, budget, window, parts, note)


def _count_as_text(file: Path, family: models.Family, *, exact: bool) -> tuple[int, int, bool]:
    """The tokens, the characters, and whether the tokens are from a sample."""
    size = file.stat().st_size
    large = size > EXACT_UP_TO_BYTES
    sampled = large and not exact
    piece_bytes = min(size // _SAMPLES, _LONGEST_PIECE_BYTES) if sampled else 100_000
    characters = 0

    def pieces(advance: Callable[[int], None]) -> Iterator[str]:
        nonlocal characters
        for piece in read_pieces(file, piece_bytes):
            characters += len(piece)
            yield piece
            advance(piece_bytes)

    with progress_bar(f"Counting {file.name}", size, shown=large) as advance:
        tokens = (sample_pieces if sampled else count_pieces)(pieces(advance), family)
    return tokens, characters, sampled

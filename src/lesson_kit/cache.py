"""The prompt cache's rules, shared by the simulated API, estimates and what-ifs."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

from lesson_kit.usage import Usage

type Lifetime = Literal["5m", "1h"]

SECONDS: dict[Lifetime, int] = {"5m": 300, "1h": 3600}
MOST_BREAKPOINTS = 4
LOOK_BACK_BLOCKS = 20


class Block(NamedTuple):
    """A place in a request where a cached prefix could end."""

    prefix: Hashable  # equal for two requests only if all is equal up to here, the model included
    tokens: int  # from the start of the request to the end of this block
    breakpoint: Lifetime | None = None


class _Entry(NamedTuple):
    lifetime: Lifetime
    expires: float


class PromptCache:
    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}

    def send(self, blocks: Sequence[Block], *, size: int, smallest: int, now: float) -> Usage:
        """Split a request of `size` tokens into uncached, read and written, and remember it."""
        marked = [
            (index, block, block.breakpoint)
            for index, block in enumerate(blocks)
            if block.breakpoint and block.tokens >= smallest
        ]
        hits = [
            block
            for index, _, _ in marked
            for block in blocks[max(0, index - LOOK_BACK_BLOCKS) : index + 1]
            if self._holds(block, now)
        ]
        read = 0
        if hits:
            longest = max(hits, key=lambda block: block.tokens)
            self._keep(longest, self._entries[longest.prefix].lifetime, now)
            read = longest.tokens

        cached = cached_for_an_hour = read
        for _, block, lifetime in marked:
            held = self._holds(block, now)
            self._keep(block, self._entries[block.prefix].lifetime if held else lifetime, now)
            cached = max(cached, block.tokens)
            if lifetime == "1h":
                cached_for_an_hour = cached
        return Usage(
            input_tokens=size - cached,
            cache_read_input_tokens=read,
            cache_creation_input_tokens=cached - read,
            cache_creation_1h_tokens=cached_for_an_hour - read,
        )

    def _holds(self, block: Block, now: float) -> bool:
        entry = self._entries.get(block.prefix)
        return entry is not None and now <= entry.expires

    def _keep(self, block: Block, lifetime: Lifetime, now: float) -> None:
        self._entries[block.prefix] = _Entry(lifetime, now + SECONDS[lifetime])

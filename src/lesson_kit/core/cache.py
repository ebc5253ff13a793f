"""The prompt cache's rules, shared by the simulated API, estimates and what-ifs."""

from collections.abc import Hashable, Sequence
from typing import Literal

import msgspec

from lesson_kit.core.content import Json
from lesson_kit.core.usage import Usage

type Lifetime = Literal["5m", "1h"]

SECONDS: dict[Lifetime, int] = {"5m": 300, "1h": 3600}
MAX_BREAKPOINTS = 4
LOOK_BACK_BLOCKS = 20  # the breakpoint's own included


def lifetime_asked(marker: Json | None) -> Lifetime | None:
    """What a `cache_control` asks for, if there is one."""
    return ("1h" if marker.get("ttl") == "1h" else "5m") if marker else None


class Block(msgspec.Struct, frozen=True, gc=False):
    """A place in a request where a cached prefix could end. A run of calls or of results is one."""

    prefix: Hashable  # equal for two requests only if all is equal up to here, the model included
    tokens: int  # from the start of the request to the end of this block
    breakpoint: Lifetime | None = None


class PromptCache:
    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Lifetime, float]] = {}  # its lifetime, and its end

    def send(self, blocks: Sequence[Block], *, size: int, smallest: int, now: float) -> Usage:
        """Split a request of `size` tokens into uncached, read and written, and remember it."""
        marked, hit = [], None
        for index, block in enumerate(blocks):
            if block.breakpoint and block.tokens >= smallest:
                marked.append((block, block.breakpoint))
                for earlier in blocks[max(0, index + 1 - LOOK_BACK_BLOCKS) : index + 1]:
                    if lifetime := self._held_for(earlier, now):
                        hit = earlier, lifetime
        read = 0
        if hit:
            self._keep(*hit, now)
            read = hit[0].tokens

        cached = cached_for_an_hour = read
        for block, asked in marked:
            self._keep(block, self._held_for(block, now) or asked, now)
            cached = max(cached, block.tokens)
            if asked == "1h":
                cached_for_an_hour = cached
        return Usage(
            size - cached, read, cached - read, cache_creation_1h_tokens=cached_for_an_hour - read
        )

    def _held_for(self, block: Block, now: float) -> Lifetime | None:
        entry = self._entries.get(block.prefix)
        return entry[0] if entry and now <= entry[1] else None

    def _keep(self, block: Block, lifetime: Lifetime, now: float) -> None:
        self._entries[block.prefix] = lifetime, now + SECONDS[lifetime]

"""The choices that shape a run's requests."""

from dataclasses import dataclass
from typing import Any

from lesson_kit.cache import SECONDS, Lifetime
from lesson_kit.errors import KitError, whole_number
from lesson_kit.mini.checkpoints import State
from lesson_kit.mini.hooks import checked_cap
from lesson_kit.models import window

# Live, each request reserves this much output against the spending limit: $0.16 on Opus 5.5.
MAX_TOKENS = 8_000
MAX_TURNS = 50
# Left free in the window for the framing of results and the request for a summary.
SPARE_TOKENS = 2_000
LEAST_ROOM = 8_000


@dataclass
class Settings:
    model: str
    cap: int | None
    cache: Lifetime | bool | None
    budget: int | None
    max_turns: int
    max_tokens: int

    def __post_init__(self) -> None:
        self.window = window(self.model)
        self.max_turns = whole_number("max_turns", self.max_turns, most=10_000)
        self.max_tokens = whole_number("max_tokens", self.max_tokens, most=self.window)
        if self.cap is not None:
            self.cap = checked_cap(self.cap)
        if self.budget is not None:
            self.budget = whole_number("budget", self.budget, most=10**9)
        if self.cache not in (*SECONDS, True, False, None):
            raise KitError(f"cache must be '5m', '1h' or None, not {self.cache!r}.")

    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {"model": self.model, "max_tokens": self.max_tokens}
        if self.cache:
            lifetime = "1h" if self.cache == "1h" else "5m"
            arguments["cache_control"] = {"type": "ephemeral", "ttl": lifetime}
        return arguments

    def room(self, state: State) -> int:
        """The tokens that new results can take and still leave the window room for a reply."""
        return self.window - state.size - state.reply_tokens - self.max_tokens - SPARE_TOKENS

    def must_compact(self, state: State) -> bool:
        """Whether the last request passed the budget, or nearly filled the window."""
        if self.budget is None or not state.can_compact:
            return False
        return state.size > self.budget or self.room(state) < LEAST_ROOM

"""What a scripted model says. The simulated API adds the ids, signatures and usage."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class ToolCall(NamedTuple):
    name: str
    input: dict[str, Any]


class Reply(NamedTuple):
    """Thinking, then text, then tool calls."""

    text: str = ""
    thinking: str = ""
    calls: Sequence[ToolCall] = ()
    stop_reason: str | None = None  # by default `tool_use` if there are calls, else `end_turn`
    chunk_characters: int = 40  # in each event of a stream


# A script sees what a model sees: the request's body, and nothing else.
type Script = Callable[[dict[str, Any]], Reply]

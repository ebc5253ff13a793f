"""A script's reply as content blocks, cut where the model would have had to stop."""

import json
from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

from lesson_kit.counting.body import Body, Content, Text, Thinking, ToolUse
from lesson_kit.counting.request import Counter
from lesson_kit.models import claude
from lesson_kit.offline.history import sign
from lesson_kit.offline.reply import Reply
from lesson_kit.offline.rules import always_thinks

# What a model that always thinks is billed for when its script has no thought of its own.
_PASSING_THOUGHT = "The next step is clear."


class Written(NamedTuple):
    blocks: list[Content]
    stop_reason: str
    stop_sequence: str | None
    output_tokens: int
    thinking_tokens: int
    unfinished_input: str | None  # the JSON so far, if the last tool call was cut off


def write(
    reply: Reply, body: Body, *, history: bytes, room: int, new_id: Callable[[str], str]
) -> Written:
    """`room` is what the request leaves of the window."""
    counter = Counter(body.model)
    limit = min(room, body.max_tokens or 0)
    reply, stop_sequence = _as_the_request_allows(reply, body)
    blocks: list[Content] = []

    def add(text: str, block_of: Callable[[str], Content]) -> str:
        """Add the block with as much of `text` as fits, and return that much."""

        def tokens(length: int) -> int:
            return counter.reply([*blocks, block_of(text[:length])])

        if tokens(len(text)) > limit:
            text = text[: bisect_right(range(1, len(text)), limit, key=tokens)]
        if text:
            blocks.append(block_of(text))
        return text

    def thinking(text: str) -> Thinking:
        return sign(text if _shows_thinking(body) else "", counter.text(text), history)

    drafts: list[tuple[str, Callable[[str], Content]]] = [
        (reply.thinking, thinking),
        (reply.text, Text),
        *((input_json(call.input), _call(new_id("toolu"), call.name)) for call in reply.calls),
    ]
    stop_reason = reply.stop_reason or ("tool_use" if reply.calls else "end_turn")
    output_tokens = unfinished_input = None
    for text, block_of in drafts:
        if text and (kept := add(text, block_of)) != text:
            stop_reason = (
                "max_tokens" if limit == body.max_tokens else "model_context_window_exceeded"
            )
            stop_sequence, output_tokens = None, limit
            if kept and isinstance(last := blocks[-1], ToolUse):
                unfinished_input, last.input = kept, _finished_arguments(kept)
            break
    if output_tokens is None:
        output_tokens = min(limit, counter.reply(blocks))
    thought = sum(counter.block(block) for block in blocks if isinstance(block, Thinking))
    return Written(blocks, stop_reason, stop_sequence, output_tokens, thought, unfinished_input)


def input_json(arguments: dict[str, Any]) -> str:
    return json.dumps(arguments, ensure_ascii=False)


def _call(id: str, name: str) -> Callable[[str], ToolUse]:
    return lambda text: ToolUse(id, name, _arguments(text, "trailing-strings"), {"type": "direct"})


def _finished_arguments(text: str) -> dict[str, Any]:
    return _arguments(text, "on")


def _arguments(text: str, partial_mode: Any) -> dict[str, Any]:
    from jiter import from_json

    return dict(from_json(text.encode(), partial_mode=partial_mode))


def _as_the_request_allows(reply: Reply, body: Body) -> tuple[Reply, str | None]:
    """The reply under the request's settings, and the stop sequence that ended it, if one did."""
    choice = body.tool_choice
    if not body.tools or (choice and choice.type == "none"):
        reply = reply._replace(calls=())
    elif choice and choice.disable_parallel_tool_use:
        reply = reply._replace(calls=reply.calls[:1])

    if always_thinks(body.model):
        reply = reply._replace(thinking=reply.thinking or _PASSING_THOUGHT)
    elif not _thinks(body):
        reply = reply._replace(thinking="")

    found = [stop for stop in body.stop_sequences or () if stop in reply.text]
    if not found:
        return reply, None
    stop = min(found, key=lambda stop: reply.text.index(stop) + len(stop))
    text = reply.text.partition(stop)[0]
    return reply._replace(text=text, calls=(), stop_reason="stop_sequence"), stop


def _thinks(body: Body) -> bool:
    if body.thinking is None:
        return claude(body.model).version >= (5, 0)
    return body.thinking.type in ("enabled", "adaptive")


def _shows_thinking(body: Body) -> bool:
    if body.thinking and body.thinking.display:
        return body.thinking.display == "summarized"
    return claude(body.model).version < (4, 7)

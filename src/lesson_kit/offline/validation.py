"""The few refusals that a learner meets, in the real API's words where those are known.

This is not a validator: the real API refuses much that passes here.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lesson_kit.core import models
from lesson_kit.core.cache import MAX_BREAKPOINTS, lifetime_asked
from lesson_kit.core.content import Json, blocks
from lesson_kit.counting.layout import Layout, Position
from lesson_kit.counting.request import THINKING, MergedMessage, Request

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Refusal(Exception):
    """An error response. Raise one in a script to see how a loop copes.

    >>> Refusal("Overloaded", 529).error
    {'type': 'overloaded_error', 'message': 'Overloaded'}
    """

    def __init__(self, message: str, status: int = 400, **details: str) -> None:
        super().__init__(message)
        self.status = status
        self.error: Json = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
        if details:
            self.error["details"] = details


class Seal(NamedTuple):
    """Digests of a request as far as one block. A thinking block's signature holds both."""

    history: str  # of all but the thinking, because the oldest thinking may be dropped
    thought: str  # of the last thinking block, because one that stood between others may not


def accept(request: Request) -> tuple[Layout, list[Seal]]:
    """Count the request and seal each of its blocks, or raise the `Refusal` for its first fault."""
    # The price list also knows other providers' spellings, which the API does not take.
    is_plain_id = re.fullmatch(r"claude-[a-z0-9-]+", request.model)
    if not is_plain_id or not models.known_window(request.model):
        raise Refusal(f"model: {request.model}", 404)
    layout = Layout(request)
    for fault in (*_faults_in_messages(request), *_faults_in_settings(layout)):
        raise Refusal(fault)
    seals, stale = check_history(layout)
    if not stale:
        return layout, seals
    binding = request.thinking.get("block_binding") or {}
    if binding.get("prefix_mismatch_behavior") != "drop_block":
        raise Refusal(
            f"{stale[0].path}: Invalid `signature` in `thinking` block. The system prompt, the "
            "tools or an earlier message has changed since the block was written, or thinking "
            "before it was left out. Only append to the history, or drop every thinking block."
        )
    dropped = [position.block for position in stale]
    messages = [
        replace(message, content=[each for each in blocks(message.content) if each not in dropped])
        for message in request.messages
    ]
    layout = Layout(replace(request, messages=messages))
    return layout, check_history(layout)[0]


def _faults_in_messages(request: Request) -> Iterator[str]:
    if not request.messages:
        yield "messages: at least one message is required"
    for index, message in enumerate(request.messages):
        is_prefill = message.role == "assistant" and message is request.messages[-1]
        if message.role == "system" and index == 0 and message.content:
            yield "messages.0: use the top-level 'system' parameter for the initial system prompt"
        elif not message.content and message.role != "system" and not is_prefill:
            yield (
                f"messages.{index}: all messages must have non-empty content except for the "
                "optional final assistant message"
            )
        elif message.content and any(block.get("text") == "" for block in blocks(message.content)):
            yield f"messages.{index}: text content blocks must be non-empty"
    nobody = MergedMessage("user", {})
    for earlier, later in pairwise([nobody, *request.merged, nobody]):
        yield from _faults_in_results(earlier, later)


def _faults_in_results(earlier: MergedMessage, later: MergedMessage) -> Iterator[str]:
    calls = {
        block["id"]: path for path, block in earlier.blocks.items() if block["type"] == "tool_use"
    }
    for path, block in later.blocks.items():
        if block["type"] == "tool_result" and block["tool_use_id"] not in calls:
            yield (
                f"{path}: unexpected `tool_use_id` found in `tool_result` blocks: "
                f"{block['tool_use_id']}. Each `tool_result` block must have a corresponding "
                "`tool_use` block in the previous message."
            )
    first = takewhile(lambda block: block["type"] == "tool_result", later.blocks.values())
    answered = {block["tool_use_id"] for block in first}
    if unanswered := [call for call in calls if call not in answered]:
        yield (
            f"{calls[unanswered[0]].partition('.content')[0]}: `tool_use` ids were found without "
            f"`tool_result` blocks immediately after: {', '.join(unanswered)}. Each `tool_use` "
            "block must have a corresponding `tool_result` block in the next message."
        )


def _faults_in_settings(layout: Layout) -> Iterator[str]:
    for index, tool in enumerate(layout.request.tools):
        if "inputSchema" in tool:
            yield f"tools.{index}.input_schema: Field required, in place of MCP's inputSchema"
    for path, marker in layout.breakpoints.items():
        if (marker.get("ttl") or "5m") not in ("5m", "1h"):
            yield f"{path}.cache_control.ttl: Input should be '5m' or '1h'"
    marked = (one.path for one in layout.positions if one.path in layout.breakpoints)
    for earlier, later in pairwise(marked):
        if [lifetime_asked(layout.breakpoints[path]) for path in (earlier, later)] == ["5m", "1h"]:
            yield f"{later}.cache_control.ttl: a '1h' breakpoint must not come after a '5m' one"
    if (found := len(layout.breakpoints)) > MAX_BREAKPOINTS:
        yield (
            f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. "
            f"Found {found}."
        )
    if layout.model.always_thinks and layout.request.tool_choice.forced:
        yield 'tool_choice: type "tool" and "any" are not supported for this model.'
    if layout.model.always_thinks and layout.request.thinking_type == "disabled":
        yield '"thinking.type.disabled" is not supported for this model.'


# A signature of ours is this mark, the seal of what came before it, and a check of its own text.
# Only the real API can check any other signature, so those pass.
_SIGNATURE = re.compile(r"Simulated(\w{24})(\w{24})")
_NO_THOUGHT = "0" * 24


def sign(shown: str, length: int, seal: Seal) -> str:
    """A signature for a thinking block. As with a real one, its length tells the hidden length."""
    check = hashlib.shake_256(f"{seal}{length}{shown}".encode()).hexdigest(length // 2)
    return f"Simulated{seal.history}{seal.thought}{check}"[:length]


def check_history(layout: Layout) -> tuple[list[Seal], list[Position]]:
    """The seal before each block and at the end, and the thinking whose history has changed."""
    history, thought = hashlib.sha256(), _NO_THOUGHT
    seals, stale = [Seal(history.hexdigest()[:24], thought)], []
    for position in layout.positions:
        seen = msgspec.json.encode((position.section, _essence(position.block)), order="sorted")
        if position.block.get("type") not in THINKING:
            history.update(seen)
        elif _is_stale(position, seals[-1], layout.model):
            stale.append(position)
        else:
            thought = hashlib.sha256(seen).hexdigest()[:24]
        seals.append(Seal(history.hexdigest()[:24], thought))
    return seals, stale


def _is_stale(position: Position, now: Seal, model: models.Claude) -> bool:
    signature = position.block.get("signature", "")
    if not (ours := _SIGNATURE.match(signature)):
        return False
    then = Seal(*ours.groups())
    if signature != sign(position.block["thinking"], len(signature), then):
        raise Refusal(
            f"{position.path}: Invalid `signature` in `thinking` block. "
            "Send thinking blocks back exactly as they came."
        )
    has_gap = now.thought != then.thought and _NO_THOUGHT not in (now.thought, then.thought)
    return model.version > (5, 0) and (has_gap or now.history != then.history)


_UNSEEN_FIELDS = {"cache_control", "caller", "parsed_output"}


def _essence(block: Json) -> Json:
    """A block without what the model does not see: cache markers and empty fields."""
    seen = {name: value for name, value in block.items() if value and name not in _UNSEEN_FIELDS}
    if "content" in seen:
        seen["content"] = [_essence(each) for each in blocks(seen["content"])]
    return seen

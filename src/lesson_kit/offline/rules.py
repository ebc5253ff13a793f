"""What the real API refuses in a request that is well formed. Its words are kept where known."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct

from lesson_kit.cache import MOST_BREAKPOINTS
from lesson_kit.counting.body import (
    Body,
    CacheControl,
    Content,
    RedactedThinking,
    Text,
    Thinking,
    Tool,
    ToolResult,
    ToolUse,
)
from lesson_kit.models import claude

_TOOL_NAME = re.compile("^[a-zA-Z0-9_-]{1,128}$")
_TOOL_ID = re.compile("^[a-zA-Z0-9_-]+$")
_PROPERTY = re.compile("^[a-zA-Z0-9_.-]{1,64}$")
_JSON_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_SMALLEST_THINKING_BUDGET = 1024
_ONLY_FROM = {
    ToolUse: "assistant",
    Thinking: "assistant",
    RedactedThinking: "assistant",
    ToolResult: "user",
}


def always_thinks(model: str) -> bool:
    line, version = claude(model)
    return line in ("fable", "mythos") or (line == "opus" and version >= (5, 5))


def longest_reply(model: str) -> int:
    """The highest `max_tokens` that the model takes."""
    line, version = claude(model)
    if version >= (4, 6):
        return 128_000
    if version >= (3, 7):
        return 32_000 if line == "opus" and version < (4, 5) else 64_000
    return 8_192 if version == (3, 5) else 4_096


def faults(raw: dict[str, Any], body: Body) -> Iterator[str]:
    yield from _unknown_fields(raw, body, "")
    yield from _in_tools(body)
    yield from _in_settings(body)
    yield from _in_messages(body)
    yield from _in_tool_pairs(body)
    yield from _in_breakpoints(body)


def _unknown_fields(raw: Any, read: object, path: str) -> Iterator[str]:
    if isinstance(read, list):
        for index, (raw_item, item) in enumerate(zip(raw, read, strict=True)):
            yield from _unknown_fields(raw_item, item, f"{path}{index}.")
    elif isinstance(read, Struct):
        for name, value in raw.items():
            if name in read.__struct_fields__:
                yield from _unknown_fields(value, getattr(read, name), f"{path}{name}.")
            elif name != read.__struct_config__.tag_field:
                yield f"{path}{name}: Extra inputs are not permitted"


def _in_tools(body: Body) -> Iterator[str]:
    tools = body.tools or []
    for index, tool in enumerate(tools):
        for fault in _in_tool(tool):
            yield f"tools.{index}.custom.{fault}"
    names = {tool.name for tool in tools}
    if len(names) < len(tools):
        yield "tools: Tool names must be unique."
    choice = body.tool_choice
    if choice is None or not choice.forced:
        return
    if not tools:
        yield "tool_choice: `tools` must be given to force the use of a tool"
    if choice.type == "tool" and choice.name not in names:
        yield f"tool_choice.name: Tool {choice.name!r} not found in provided tools"
    if claude(body.model).version > (5, 0):
        yield 'tool_choice: type "tool" and "any" are not supported for this model.'
    if body.thinking and body.thinking.type == "enabled":
        yield "Thinking may not be enabled when tool_choice forces tool use."


def _in_tool(tool: Tool) -> Iterator[str]:
    schema = tool.input_schema
    if not _TOOL_NAME.fullmatch(tool.name):
        yield f"name: String should match pattern '{_TOOL_NAME.pattern}'"
    if schema.get("type") != "object":
        yield "input_schema.type: Input should be 'object'"
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        yield "input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
    if not _is_schema(schema):
        yield "input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12."
    if not all(map(_PROPERTY.fullmatch, schema.get("properties") or ())):
        yield f"input_schema.properties: Property keys should match pattern '{_PROPERTY.pattern}'"


def _is_schema(schema: object) -> bool:
    return True


def _in_settings(body: Body) -> Iterator[str]:
    version, thinking = claude(body.model).version, body.thinking
    for name in ("temperature", "top_p", "top_k"):
        if version >= (4, 7) and getattr(body, name) is not None:
            yield f"`{name}` is deprecated for this model."
    if not all(stop.strip() for stop in body.stop_sequences or ()):
        yield "stop_sequences: each stop sequence must contain non-whitespace"
    if thinking is None:
        return
    supported = {
        "enabled": (3, 7) <= version < (4, 7),
        "adaptive": version >= (4, 6),
        "between_tools": version >= (5, 5) and not always_thinks(body.model),
        "disabled": not always_thinks(body.model),
    }
    if not supported[thinking.type]:
        yield f'"thinking.type.{thinking.type}" is not supported for this model.'
    if thinking.type != "enabled":
        if thinking.budget_tokens is not None:
            yield f"thinking.{thinking.type}.budget_tokens: Extra inputs are not permitted"
    elif (thinking.budget_tokens or 0) < _SMALLEST_THINKING_BUDGET:
        yield f"thinking.enabled.budget_tokens: Input should be at least {_SMALLEST_THINKING_BUDGET}"
    elif body.max_tokens is not None and body.max_tokens <= (thinking.budget_tokens or 0):
        yield "`max_tokens` must be greater than `thinking.budget_tokens`."


def _in_messages(body: Body) -> Iterator[str]:
    model, messages = claude(body.model), body.messages
    if not messages:
        yield "messages: at least one message is required"
        return
    if isinstance(body.system, list) and not all(text.text.strip() for text in body.system):
        yield "system: text content blocks must be non-empty"
    for index, message in enumerate(messages):
        prefill = message.role == "assistant" and index == len(messages) - 1
        if not message.blocks and not prefill:
            yield (
                f"messages.{index}: all messages must have non-empty content except for the "
                "optional final assistant message"
            )
        if message.role == "system" and (index == 0 or model.version < (4, 8)):
            yield f'messages.{index}: Unexpected role "system". Use the top-level `system` parameter.'
        for number, block in enumerate(message.blocks):
            for fault in _in_block(block, message.role):
                yield f"messages.{index}.content.{number}: {fault}"
    if messages[-1].role != "assistant" or body.max_tokens is None:
        return
    if model.version >= (4, 6):
        yield (
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )
    if any(
        isinstance(last, Text) and last.text[-1:].isspace() for last in messages[-1].blocks[-1:]
    ):
        yield "messages: final assistant content cannot end with trailing whitespace"


def _in_block(block: Content, role: str) -> Iterator[str]:
    if (only_from := _ONLY_FROM.get(type(block), role)) != role:
        yield f"`{block.__struct_config__.tag}` blocks can only be in `{only_from}` messages"
    match block:
        case Text(text=""):
            yield "text content blocks must be non-empty"
        case Text() if block.text.isspace() and role != "assistant":
            yield "text content blocks must contain non-whitespace text"
        case ToolUse() if not _TOOL_ID.fullmatch(block.id):
            yield f"id: String should match pattern '{_TOOL_ID.pattern}'"
        case ToolResult(is_error=True) if not block.blocks:
            yield "content cannot be empty if `is_error` is true"
        case ToolResult() if not all(text.text for text in block.blocks):
            yield "text content blocks must be non-empty"


def _in_tool_pairs(body: Body) -> Iterator[str]:
    seen: set[str] = set()
    waiting: list[str] = []
    for turn in body.turns():
        for path, block in turn.blocks:
            if waiting and not isinstance(block, ToolResult):
                break
            if isinstance(block, ToolResult):
                if block.tool_use_id not in waiting:
                    yield (
                        f"{path}: unexpected `tool_use_id` found in `tool_result` blocks: "
                        f"{block.tool_use_id}. Each `tool_result` block must have a corresponding "
                        "`tool_use` block in the previous message."
                    )
                waiting = [id for id in waiting if id != block.tool_use_id]
        if waiting:
            yield (
                f"messages.{turn.start - 1}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(waiting)}. Each `tool_use` block must have a "
                "corresponding `tool_result` block in the next message."
            )
        for path, block in turn.blocks:
            if isinstance(block, ToolUse):
                if block.id in seen:
                    yield f"{path}: `tool_use` ids must be unique"
                seen.add(block.id)
                waiting.append(block.id)


def _in_breakpoints(body: Body) -> Iterator[str]:
    blocks: list[Tool | Content] = [*(body.tools or ()), *body.system_blocks]
    blocks += [block for message in body.messages for block in message.blocks]
    markers: list[CacheControl] = [block.marker for block in blocks if block.marker]
    if body.cache_control and not (blocks and blocks[-1].marker == body.cache_control):
        markers.append(body.cache_control)
    if len(markers) > MOST_BREAKPOINTS:
        yield (
            f"A maximum of {MOST_BREAKPOINTS} blocks with cache_control may be provided. "
            f"Found {len(markers)}."
        )
    if any((earlier.ttl, later.ttl) == ("5m", "1h") for earlier, later in pairwise(markers)):
        yield "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."

"""A request's body, read into one shape for the counter and the simulated API."""

import base64
import io
import json
import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import msgspec
from msgspec import Struct

from lesson_kit.core.content import Json, blocks
from lesson_kit.core.errors import KitError
from lesson_kit.core.models import MODEL, claude

MAX_BODY_BYTES = 32_000_000


class Unreadable(KitError):
    """The body is not a request that the counter can read."""


class Uncountable(Unreadable):
    """The request holds something that only the real API can count."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is not simulated, and cannot be counted offline; use a live client's "
            "messages.count_tokens, or read the usage of a live response."
        )


class Message(Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Json]
    clear_at: str | None = None  # a system message may ask to be shown for one turn only


class Thinking(TypedDict, total=False):
    type: str
    budget_tokens: int | None
    display: str | None
    block_binding: Json | None


class OutputConfig(TypedDict, total=False):
    effort: str | None
    format: Json | None
    task_budget: Json | None


class Threshold(Struct):
    type: str
    value: float = math.inf


class Edit(Struct):
    """An entry of `context_management`."""

    type: str
    trigger: Threshold | None = None
    keep: Threshold | str | None = None

    def would_change(self, request: "Request", size: int) -> bool:
        """Whether the server would edit this request. The defaults here are the API's."""
        if self.type.startswith("clear_thinking"):
            keep = self.keep or Threshold("thinking_turns", 1)
            thoughtful = sum(bool(message.of_type("thinking")) for message in request.merged)
            return isinstance(keep, Threshold) and thoughtful > keep.value
        if self.type.startswith("compact"):
            return size > (self.trigger or Threshold("input_tokens", 150_000)).value
        trigger = self.trigger or Threshold("input_tokens", 100_000)
        calls = sum(len(message.of_type("tool_use")) for message in request.merged)
        kept = self.keep.value if isinstance(self.keep, Threshold) else 3
        return calls > kept and (calls if trigger.type == "tool_uses" else size) > trigger.value


class ToolChoice(Struct, frozen=True):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool | None = False

    @property
    def forced(self) -> bool:
        return self.type in ("any", "tool")


class MergedMessage(NamedTuple):
    """Consecutive messages of one role, which the API merges."""

    role: str
    blocks: dict[str, Json]  # by path, as error messages give it: "messages.2.content.0"

    def of_type(self, kind: str) -> list[Json]:
        return [block for block in self.blocks.values() if block["type"] == kind]


class Request(Struct, dict=True):
    """The fields that change a count, the cache or the reply. Any others are passed over."""

    model: str
    messages: list[Message]
    system: str | list[Json] = []
    tools: list[Json] = []
    tool_choice: ToolChoice = ToolChoice()
    thinking: Thinking = {}
    output_config: OutputConfig = {}
    output_format: Json = {}  # the older spelling of output_config["format"]
    context_management: dict[str, list[Edit] | None] = {}
    cache_control: Json = {}
    betas: list[str] = []
    max_tokens: Annotated[int, msgspec.Meta(ge=0)] | None = None
    stop_sequences: list[str] = []
    stream: bool = False
    speed: str | None = None
    inference_geo: str = "global"

    @property
    def output_schema(self) -> Json | None:
        return (self.output_config.get("format") or self.output_format).get("schema")

    @property
    def thinking_type(self) -> str:
        default = "adaptive" if claude(self.model).version >= (5, 0) else "disabled"
        return self.thinking.get("type", default)

    @property
    def edits(self) -> list[Edit]:
        return self.context_management.get("edits") or []

    @cached_property
    def merged(self) -> list[MergedMessage]:
        """The messages as the model is shown them. Each block is checked on the way."""
        merged: list[MergedMessage] = []
        for index, message in enumerate(self.messages):
            later = (each.role for each in islice(self.messages, index, None))
            if message.clear_at == "next_user_message" and "user" in later:
                continue
            for number, given in enumerate(blocks(message.content)):
                if given.get("type") == "fallback":  # the model is not shown this
                    continue
                path = f"messages.{index}.content.{number}"
                block = _read_block(given, path)
                role = "user" if given["type"] == "tool_search_tool_result" else message.role
                if not merged or merged[-1].role != role:
                    merged.append(MergedMessage(role, {}))
                merged[-1].blocks[path] = block
        return merged


# The kinds of block that can be counted, and the fields that each must have.
_BLOCK_FIELDS: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "image": {"source": dict},
    "document": {},
    "search_result": {"content": list},
    "thinking": {"thinking": str, "signature": str},
    "redacted_thinking": {"data": str},
    "tool_use": {"id": str, "name": str, "input": dict},
    "tool_result": {"tool_use_id": str},
    "tool_reference": {"tool_name": str},
    "tool_addition": {"tool": dict},
    "tool_removal": {"tool": dict},
}
THINKING = ("thinking", "redacted_thinking")


def read_request(body: Json) -> Request:
    for name in ("mcp_servers", "compaction"):
        if body.get(name):
            raise Uncountable(f"A request with `{name}`")
    try:
        given = {name: value for name, value in body.items() if value is not None}
        request = msgspec.convert(given, Request)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        path = ".".join(re.findall(r"\w+", place)) or "request"
        raise Unreadable(f"{path}: {problem}") from None
    request.tools = [read_tool(tool, f"tools.{index}") for index, tool in enumerate(request.tools)]
    for index, block in enumerate(blocks(request.system)):
        _check_fields(block, {"type": str, "text": str}, f"system.{index}")
    return request


def read_tool(tool: Json, path: str) -> Json:
    if "inputSchema" in tool:  # MCP's spelling
        tool = {"input_schema": tool["inputSchema"], **tool}
    is_custom = tool.get("type") in (None, "custom")
    _check_fields(tool, {"name": str, "input_schema": dict} if is_custom else {"type": str}, path)
    return tool


def _read_block(block: Json, path: str) -> Json:
    """The block in the form that is counted, once it is known to have the fields for that."""
    _check_fields(block, {"type": str}, path)
    match block:
        # A search for deferred tools is counted as an ordinary call and its result.
        case {"type": "server_tool_use", "name": str(name)} if name.startswith("tool_search"):
            block = {**block, "type": "tool_use"}
        case {"type": "tool_search_tool_result", "content": dict(found)}:
            block = {**block, "type": "tool_result", "content": found.get("tool_references")}
        case {"source": {"type": "text", "data": str(text)}}:
            block = {**block, "content": text}
        case {"source": {"type": "content", "content": given}}:
            block = {**block, "content": blocks(given)}
        case {"type": "document"}:
            raise Uncountable("A PDF or an uploaded document")
    if block["type"] not in _BLOCK_FIELDS:
        raise Uncountable(f"A block of type {block['type']!r}")
    _check_fields(block, _BLOCK_FIELDS[block["type"]], path)
    content = block.get("content")
    if isinstance(content, str | None):
        return block
    if not isinstance(content, list):
        raise Unreadable(f"{path}.content: Input should be a string or a list of blocks")
    inner = [_read_block(each, f"{path}.content.{index}") for index, each in enumerate(content)]
    return {**block, "content": inner}


def _check_fields(value: Any, fields: Mapping[str, type], path: str) -> None:
    for name, kind in fields.items():
        if not isinstance(value, dict) or name not in value:
            raise Unreadable(f"{path}.{name}: Field required")
        if not isinstance(value[name], kind):
            raise Unreadable(f"{path}.{name}: Input should be a {kind.__name__}")
    if not isinstance(value.get("cache_control"), dict | None):
        raise Unreadable(f'{path}.cache_control: Input should be {{"type": "ephemeral"}}')


def betas_in(headers: Mapping[str, Any]) -> list[str]:
    return re.findall(r"[\w-]+", str(headers.get("anthropic-beta", "")))


# The other arguments of messages.create. A name that is in neither list is a typing mistake.
_OTHER_ARGUMENTS = {
    *("anthropic_version", "billing_policy", "compaction", "container", "diagnostics"),
    *("extra_query", "fallback_credit_token", "fallbacks", "mcp_servers", "metadata"),
    *("resumption", "server_timeout_minutes", "service_tier", "temperature", "thread"),
    *("timeout", "top_k", "top_p", "user_profile_id", "workspace_id"),
}


def read_arguments(arguments: Json) -> Request:
    """The request that `client.messages.create(**arguments)` would send."""
    given = {
        name: value
        for name, value in arguments.items()
        if name != "timeout" and type(value).__name__ not in ("Omit", "NotGiven")
    }
    extra_body = given.pop("extra_body", None) or {}
    betas = betas_in(given.pop("extra_headers", None) or {})
    betas += given.pop("anthropic_beta", [])  # as Bedrock takes them
    if unknown := given.keys() - {*Request.__struct_fields__, *_OTHER_ARGUMENTS}:
        raise KitError(f"messages.create takes no argument named {min(unknown)!r}.")
    try:
        body = json.dumps({"model": MODEL, "betas": betas, **given, **extra_body}, default=_plain)
    except (TypeError, RecursionError) as error:
        raise KitError(f"That is not a valid request: {error}.") from None
    return read_request(json.loads(body))


def _plain(value: object) -> object:
    """The SDK also takes its own blocks and tools, an image's file, and any iterable for a list."""
    if isinstance(value, Path | io.BytesIO):
        data = value.read_bytes() if isinstance(value, Path) else value.getvalue()
        return base64.b64encode(data).decode()
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "model_dump") and not isinstance(value, type):  # a tool from an MCP client
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")

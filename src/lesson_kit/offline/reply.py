"""What a script says, and how that becomes a message's blocks and a stream's events."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import jiter

from lesson_kit.core.content import Json, text_of
from lesson_kit.core.turn import Progress
from lesson_kit.counting.framing import THINKING_BLOCK, signature_length
from lesson_kit.counting.layout import Layout
from lesson_kit.counting.request import Request
from lesson_kit.counting.text import count_text
from lesson_kit.offline.validation import Seal, sign


class ToolCall(NamedTuple):
    name: str
    input: Json


class Reply(NamedTuple):
    """What a script says in one turn: thinking, then text, then tool calls.

    >>> Reply("I'll look.", calls=[ToolCall("search", {"query": "refund"})]).calls[0].name
    'search'
    """

    text: str = ""
    thinking: str = ""
    calls: Sequence[ToolCall] = ()
    stop_reason: str | None = None  # by default `tool_use` if there are calls, else `end_turn`
    chunk_characters: int = 40  # in each event of a stream
    stand_in: bool = False  # the script has nothing for this request, so no work was done
    progress: Progress | None = None  # only a list script sets this


# A script sees what a model sees: the request's body, and nothing else.
type Script = Callable[[Json], Reply]

# What a model that cannot stop thinking is billed for, when its script has no thought of its own.
_PASSING_THOUGHT = "The next step is clear."


class Written(NamedTuple):
    content: list[Json]
    stop_reason: str
    stop_sequence: str | None
    output_tokens: int
    unfinished_input: str | None = None  # the JSON so far, if the last tool call was cut off


class _Draft(NamedTuple):
    text: str
    block: Callable[[str], Json]  # from that text, or from the start of it


def write(
    reply: Reply, layout: Layout, *, seal: Seal, room: int, new_id: Callable[[str], str]
) -> Written:
    """The reply, cut where a model would have to stop. `room` is what is left of the window."""
    request = layout.request
    limit = min(room, request.max_tokens or 0)
    reply, stop_sequence = _up_to_a_stop_sequence(_as_the_settings_demand(reply, layout), request)
    display = request.thinking.get("display")
    is_shown = display in ("summarized", "updates") if display else layout.model.version < (4, 7)

    def thinking(text: str) -> Json:
        length = signature_length(THINKING_BLOCK + count_text(text, request.model), request.model)
        shown = text if is_shown else ""
        return {"type": "thinking", "thinking": shown, "signature": sign(shown, length, seal)}

    drafts = [
        _Draft(reply.thinking, thinking),
        _Draft(reply.text, lambda text: {"type": "text", "text": text}),
        *(_draft_call(call, new_id("toolu")) for call in reply.calls),
    ]
    content: list[Json] = []
    for draft in [draft for draft in drafts if draft.text]:
        whole = draft.block(draft.text)
        if layout.reply([*content, whole]) > limit:
            stop = "max_tokens" if limit == request.max_tokens else "model_context_window_exceeded"
            return _cut_off(Written(content, stop, None, limit), draft, layout)
        content.append(whole)
    stop = reply.stop_reason or ("tool_use" if reply.calls else "end_turn")
    return Written(content, stop, stop_sequence, min(limit, layout.reply(content)))


def _draft_call(call: ToolCall, id: str) -> _Draft:
    def block(text: str) -> Json:
        arguments = jiter.from_json(text.encode(), partial_mode="trailing-strings")
        named = {"type": "tool_use", "id": id, "name": call.name}
        return {**named, "input": arguments, "caller": {"type": "direct"}}

    return _Draft(json.dumps(call.input, ensure_ascii=False), block)


def _cut_off(written: Written, draft: _Draft, layout: Layout) -> Written:
    """`written`, with as much of the draft as its output_tokens leave room for."""

    def tokens(length: int) -> int:
        return layout.reply([*written.content, draft.block(draft.text[:length])])

    kept = draft.text[: bisect_right(range(1, len(draft.text)), written.output_tokens, key=tokens)]
    if not kept:
        return written
    last = draft.block(kept)
    if last["type"] == "tool_use":
        # As on the real API, the arguments that were finished make the call look whole.
        last["input"] = jiter.from_json(kept.encode(), partial_mode="on")
        written = written._replace(unfinished_input=kept)
    return written._replace(content=[*written.content, last])


def _as_the_settings_demand(reply: Reply, layout: Layout) -> Reply:
    """The real API enforces these whatever the model would have liked to say."""
    request = layout.request
    text, thinking, choice = reply.text, reply.thinking, request.tool_choice
    calls = [ToolCall(*call) for call in reply.calls]
    allowed = [tool for tool in request.tools if choice.name in (None, tool.get("name"))]
    if not allowed or choice.type == "none":
        calls = []
    elif choice.forced:
        # Libraries put the tool that ends a run last.
        ending = ToolCall(allowed[-1]["name"], _placeholder(allowed[-1].get("input_schema", {})))
        text, calls = "", [call for call in calls if choice.name in (None, call.name)] or [ending]
    if choice.disable_parallel_tool_use:
        calls = calls[:1]
    if request.output_schema and not (calls or reply.stop_reason or _is_json(text)):
        text = json.dumps(_placeholder(request.output_schema))
    if request.thinking_type == "disabled":
        thinking = ""
    elif layout.model.always_thinks and _has_a_passing_thought(request):
        thinking = thinking or _PASSING_THOUGHT
    return reply._replace(text=text, thinking=thinking, calls=calls)


def _has_a_passing_thought(request: Request) -> bool:
    """About half of the replies do, so code cannot rely on where in a reply a block stands."""
    replies = sum(message.role == "assistant" for message in request.messages)
    return (len(text_of(request.messages[0].content)) + replies) % 2 == 1


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


_PLAINEST = {"string": "simulated", "integer": 0, "number": 0, "boolean": False, "array": []}
_FORMATTED = {"date": "2000-01-01", "date-time": "2000-01-01T00:00:00Z"}


def _placeholder(schema: Any, root: Json | None = None) -> Any:
    """A value with the schema's types and required fields, for a script that wrote none."""
    if not isinstance(schema, dict):  # `true` is a schema too, which allows anything
        return None
    root = root or schema
    match schema:
        case {"$ref": str(reference)}:
            definitions = root.get("$defs") or root.get("definitions", {})
            return _placeholder(definitions.get(reference.rpartition("/")[2], {}), root)
        case {"const": value} | {"enum": [value, *_]}:
            return value
        # `null` comes last, and ends a schema that holds itself.
        case {"anyOf": [*_, last]} | {"oneOf": [*_, last]} | {"allOf": [*_, last]}:
            return _placeholder(last, root)
        case {"type": str(kind)} | {"type": [*_, kind]} if kind != "object":
            return _FORMATTED.get(schema.get("format", ""), _PLAINEST.get(kind))
    fields = schema.get("properties", {})
    return {name: _placeholder(fields.get(name, {}), root) for name in schema.get("required", ())}


def _up_to_a_stop_sequence(reply: Reply, request: Request) -> tuple[Reply, str | None]:
    found = [stop for stop in request.stop_sequences if stop and stop in reply.text]
    if not found:
        return reply, None
    stop = min(found, key=lambda stop: reply.text.index(stop) + len(stop))
    text = reply.text.partition(stop)[0]
    return reply._replace(text=text, calls=(), stop_reason="stop_sequence"), stop


def events(message: Json, chunk: int, unfinished_input: str | None) -> Iterator[Json]:
    """The events that would have carried `message`, with `chunk` characters in each delta."""
    usage, content = message["usage"], message["content"]
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    so_far = {**usage, "output_tokens": min(1, usage["output_tokens"])}
    del so_far["output_tokens_details"]
    opening = {**message, **dict.fromkeys(ending), "content": [], "usage": so_far}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(content):
        empty, deltas = _deltas(block, chunk, unfinished_input if block is content[-1] else None)
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        if index == 0:
            yield {"type": "ping"}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    final_usage = {name: count for name, count in usage.items() if "_tokens" in name}
    yield {"type": "message_delta", "delta": ending, "usage": final_usage}
    yield {"type": "message_stop"}


def _deltas(block: Json, chunk: int, unfinished_input: str | None) -> tuple[Json, Iterator[Json]]:
    """The fields that a block starts empty, and the deltas that fill them."""

    def pieces(kind: str, field: str, text: str) -> Iterator[Json]:
        return ({"type": kind, field: text[at : at + chunk]} for at in range(0, len(text), chunk))

    match block["type"]:
        case "thinking":
            signature = {"type": "signature_delta", "signature": block["signature"]}
            thinking = pieces("thinking_delta", "thinking", block["thinking"])
            return {"thinking": "", "signature": ""}, chain(thinking, [signature])
        case "tool_use":
            whole = json.dumps(block["input"], ensure_ascii=False) if block["input"] else ""
            opening = {"type": "input_json_delta", "partial_json": ""}
            rest = pieces("input_json_delta", "partial_json", unfinished_input or whole)
            return {"input": {}}, chain([opening], rest)
    return {"text": ""}, pieces("text_delta", "text", block["text"])

"""A finished message as the events that would have carried it, made only as they are read."""

from collections.abc import AsyncIterator, Iterator
from itertools import chain

import httpx2
import msgspec

from lesson_kit.offline.writing import input_json
from lesson_kit.stream import Json

_IN_FINAL_USAGE = (
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "output_tokens",
    "output_tokens_details",
)


class EventStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, events: Iterator[Json]) -> None:
        self._events = events

    def __iter__(self) -> Iterator[bytes]:
        for event in self._events:
            yield b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


def events(message: Json, chunk: int, unfinished_input: str | None) -> Iterator[Json]:
    """`chunk` is the characters in each delta."""
    usage, content = message["usage"], message["content"]
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    so_far = {**usage, "output_tokens": min(1, usage["output_tokens"])}
    del so_far["output_tokens_details"]
    opening = {**message, **dict.fromkeys(ending), "content": [], "usage": so_far}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(content):
        empty, deltas = _pieces(block, chunk, unfinished_input if block is content[-1] else None)
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        if index == 0:
            yield {"type": "ping"}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    final_usage = {key: usage[key] for key in _IN_FINAL_USAGE}
    yield {"type": "message_delta", "delta": ending, "usage": final_usage}
    yield {"type": "message_stop"}


def _pieces(block: Json, chunk: int, unfinished_input: str | None) -> tuple[Json, Iterator[Json]]:
    """The fields that a block starts empty, and the deltas that fill them."""

    def deltas(kind: str, field: str, text: str) -> Iterator[Json]:
        return ({"type": kind, field: text[at : at + chunk]} for at in range(0, len(text), chunk))

    match block["type"]:
        case "thinking":
            signature = {"type": "signature_delta", "signature": block["signature"]}
            thinking = deltas("thinking_delta", "thinking", block["thinking"])
            return {"thinking": "", "signature": ""}, chain(thinking, [signature])
        case "tool_use":
            text = unfinished_input or (input_json(block["input"]) if block["input"] else "")
            opening = {"type": "input_json_delta", "partial_json": ""}
            return {"input": {}}, chain([opening], deltas("input_json_delta", "partial_json", text))
    return {"text": ""}, deltas("text_delta", "text", block["text"])

"""From a stream's events to its message, in time that grows only as fast as the stream.

The SDK's own helper parses a tool's whole input again on every chunk. This one appends each
chunk to a buffer and parses it once.
"""

import json
import re
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from lesson_kit.core.content import Json, ran_server_tools
from lesson_kit.core.errors import KitError
from lesson_kit.core.usage import Usage, read_usage

if TYPE_CHECKING:
    import anthropic

# For each kind of delta that arrives in pieces: its own field, and the block's field it builds.
_PIECES = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "input_json_delta": ("partial_json", "input"),
}
_DATA = re.compile(rb"^data: *(\S.*)", re.MULTILINE)


def events(client: "anthropic.Anthropic", **arguments: Any) -> Generator[Json]:
    """Stream one request as plain dicts, with the SDK's retries and errors but not its parsing.

    >>> hello = [{"role": "user", "content": "Hello"}]
    >>> accumulator = Accumulator()
    >>> for event in events(kit.connect(), model=kit.MODEL, max_tokens=100, messages=hello):
    ...     accumulator.add(event)
    >>> accumulator.finished, accumulator.message["stop_reason"]
    (True, 'end_turn')
    """
    import anthropic

    lines = DataLines()
    with client.messages.with_streaming_response.create(**arguments, stream=True) as response:
        for chunk in response.iter_bytes():
            for data in lines.feed(chunk):
                event = decode(data)
                if event.get("type", "error") == "error":
                    text = (event.get("error") or {}).get("message") or str(event)
                    raise anthropic.APIStatusError(
                        text, response=response.http_response, body=event
                    )
                if event["type"] != "ping":
                    yield event


class DataLines:
    """Finds each event's JSON in a stream's bytes, wherever the network has cut them."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._unfinished += rest
            return []
        lines, self._unfinished = bytes(self._unfinished) + whole, bytearray(rest)
        return _DATA.findall(lines)


def decode(data: bytes) -> Json:
    try:
        event: Json = msgspec.json.decode(data)
    except msgspec.DecodeError:
        event = json.loads(data)  # slower, but it accepts half of a surrogate pair
    return event


class Accumulator:
    """Give it each event with `add`; ask for the message when you need it."""

    def __init__(self) -> None:
        self.finished = False  # no SDK method raises when a stream simply ends early
        self._message: Json = {}
        self._first_usage: Json = {}
        self._blocks: list[Json] = []
        self._pieces: dict[tuple[int, str], bytearray] = {}

    def add(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_start":
                self._blocks.append(dict(event["content_block"]))
                if self._blocks[-1]["type"] == "fallback":
                    self._message["model"] = self._blocks[-1]["to"]["model"]
            case "content_block_stop":
                self._close(event["index"], drop=bool(event.get("incomplete")))
            case "message_start":
                self._message = dict(event["message"])
                self._blocks = [dict(block) for block in self._message.get("content") or ()]
                self._first_usage = self._message.get("usage") or {}
            case "message_delta":
                # Its counts are running totals, so they replace the earlier ones.
                usage = {**self._message.get("usage", {}), **_given(event.get("usage") or {})}
                self._message |= _given({**event, **event["delta"], "usage": usage})
                self._message["type"] = "message"
                del self._message["delta"]
            case "message_stop":
                unparsed = any(field == "input" for _, field in self._pieces)
                if unparsed and self._message.get("stop_reason") == "tool_use":
                    raise KitError("The model wrote a tool call whose input is not valid JSON.")
                self.finished = True

    @property
    def message(self) -> Json:
        """The message so far. A tool's input stays empty until all of it has arrived."""
        content = [dict(block) for block in self._blocks]
        for (index, field), pieces in self._pieces.items():
            if field != "input":
                so_far = content[index].get(field) or ""
                content[index][field] = so_far + pieces.decode(errors="surrogatepass")
        return {**self._message, "content": content}

    @property
    def tool_calls(self) -> list[Json]:
        """The calls that are safe to run: none, unless the stream finished by asking for them."""
        if not self.finished or self._message.get("stop_reason") != "tool_use":
            return []
        return [block for block in self._blocks if block["type"] == "tool_use"]

    @property
    def usage(self) -> Usage | None:
        """What the stream has reported so far; None before its first event."""
        if not self._message.get("usage"):
            return None
        last = read_usage(self._message["usage"])
        if last.passes or not self._first_usage or not ran_server_tools(self._blocks):
            return last
        # The last figures sum the server's passes: right for the bill, too large for the context.
        return replace(last.with_input_of(read_usage(self._first_usage)), passes=(last,))

    def _extend(self, index: int, delta: Json) -> None:
        if names := _PIECES.get(delta["type"]):
            if piece := delta[names[0]].encode(errors="surrogatepass"):
                self._pieces.setdefault((index, names[1]), bytearray()).extend(piece)
        elif delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        elif delta["type"] in ("signature_delta", "compaction_delta"):
            self._blocks[index] |= {name: delta[name] for name in delta if name != "type"}

    def _close(self, index: int, *, drop: bool) -> None:
        if drop:
            del self._blocks[index]
            for _, field in _PIECES.values():
                self._pieces.pop((index, field), None)
        elif (index, "input") in self._pieces:
            try:
                self._blocks[index]["input"] = json.loads(self._pieces[index, "input"])
            except ValueError:
                return  # cut off by max_tokens: half of the arguments would look plausible
            del self._pieces[index, "input"]


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}

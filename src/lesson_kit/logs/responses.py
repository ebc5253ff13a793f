"""Response bodies of the Messages API, as a loop would log them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from lesson_kit.logs.content import Block, Contents, blocks
from lesson_kit.logs.lines import UNREADABLE, entries, skipped
from lesson_kit.logs.record import Log, Request
from lesson_kit.meter.responses import response_turn
from lesson_kit.turn import Part

# The simulated API's ids start this way.
_SIMULATED = "msg_sim"
_DECODER = msgspec.json.Decoder(dict[str, Any])


def response_in(entry: dict[str, Any]) -> dict[str, Any] | None:
    """The entry itself if it is a response, or the one that it holds under `response`."""
    for candidate in (entry, entry.get("response")):
        if isinstance(candidate, dict) and isinstance(usage := candidate.get("usage"), dict):
            # Stream events and other providers' responses have a usage too.
            is_message = candidate.get("type", candidate.get("object", "message")) == "message"
            if "input_tokens" in usage and (is_message or "content" in candidate):
                return candidate
    return None


def read(lines: Iterable[bytes], file: Path, *, parts: bool) -> Log:
    log = Log([])
    seen: set[str] = set()
    damaged: list[int] = []
    unread = 0
    awaited: tuple[Part, ...] = ()
    for response in filter(None, map(response_in, entries(lines, _DECODER, ("message",), damaged))):
        reply = blocks(msgspec.Raw(msgspec.json.encode(response.get("content"))))
        try:
            turn = response_turn(response | {"content": [{"type": block.type} for block in reply]})
            model = msgspec.convert(turn.model, str | None)
        except UNREADABLE:
            unread += 1
            continue
        # The same response logged twice is one request. A mock that reuses an id makes several.
        name = (
            f"{response['id']} {turn.size} {turn.usage.output_tokens}" if "id" in response else ""
        )
        if name and name in seen:
            continue
        seen.add(name)
        if name.startswith(_SIMULATED):
            log.source = "simulated"
        request = Request(name, turn.usage, model, None, turn.gaps, arrivals=awaited)
        request.stop_reason = str(turn.stop_reason) if turn.stop_reason else None
        request.reply = Contents().reply(reply) if parts else ()
        log.requests.append(request)
        awaited = _results_of(reply)
    log.notes = skipped(damaged, file)
    if unread:
        log.notes.append(f"Skipped {unread:,} of the responses in {file.name} as malformed.")
    return log


def _results_of(reply: list[Block]) -> tuple[Part, ...]:
    """The results are not in the file, so a round of calls is one part of unknown length."""
    tools = dict.fromkeys(block.name or "" for block in reply if block.type == "tool_use")
    return (Part("tool_result", 0, " + ".join(tools)),) if tools else ()

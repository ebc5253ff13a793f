"""The pi coding agent: its session files, and the events that `pi --mode json` prints."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec

from lesson_kit.core.turn import MAIN, thread_name
from lesson_kit.core.usage import Tokens, Usage
from lesson_kit.extras.logs.reading import (
    NOTHING,
    Inbox,
    Log,
    Piece,
    Record,
    decode_blocks,
    entries,
    known_counts,
    posix_time,
)

# The other events only repeat the message of a `message_end`.
MESSAGES = ("message", "message_end")
_TYPES = (*MESSAGES, "compaction", "branch_summary", "usage")
_STOP_REASONS = {"stop": "end_turn", "toolUse": "tool_use", "length": "max_tokens"}


class _Usage(msgspec.Struct, gc=False):
    input: Tokens | None = None
    cacheRead: Tokens | None = None
    cacheWrite: Tokens | None = None
    output: Tokens | None = None
    cacheWrite1h: Tokens | None = None
    totalTokens: object = None


class _Message(msgspec.Struct, rename="camel", gc=False):
    role: str
    content: msgspec.Raw = NOTHING
    model: str | None = None
    response_id: str | None = None
    usage: object = None
    stop_reason: str | None = None
    timestamp: Annotated[float, msgspec.Meta(ge=0, le=10**14)] | None = None  # milliseconds
    tool_call_id: str | None = None
    tool_name: str | None = None
    # A shell command that the user ran.
    output: str | None = None
    exclude_from_context: bool | None = None


class _Line(msgspec.Struct, gc=False):
    type: str
    id: str | None = None
    timestamp: datetime | None = None
    message: _Message | None = None
    cwd: str | None = None
    summary: str | None = None
    usage: object = None
    model: str | None = None
    modelId: str | None = None
    content: msgspec.Raw = NOTHING


def read(lines: Iterable[bytes], log: Log, *, parts: bool) -> None:
    log.agent, inbox = "pi", Inbox(log)
    model, run, runs = None, 1, dict[str | None, int]()
    decode_line = msgspec.json.Decoder(_Line).decode

    def decode(raw: bytes) -> tuple[_Line, _Usage]:
        line = decode_line(raw)
        return line, known_counts((line.message or line).usage, _Usage, log)

    for line, usage in entries(lines, decode, log, _TYPES):
        if line.type == "session":
            log.folder, run = line.cwd or "", runs.setdefault(line.id, len(runs) + 1)
        if line.message and line.type not in MESSAGES:
            continue
        message, thread = line.message or _Message(""), thread_name(run, MAIN)
        request = _request(message, line, usage) if line.type in _TYPES else None
        if message.role != "assistant":
            model = line.modelId or model
            if request:  # a summary, a tool's own request, or one that keeps the cache warm
                request.model = line.model or request.model or model
                log.extras.append(request)
            elif line.type == "compaction":
                log.notes.append("The request that wrote a summary is not in the log.")
            if parts:
                _add_arrival(line, thread, inbox)
        elif request:
            model, request.run, request.thread = request.model, run, thread
            log.requests.append(request)
            inbox.deliver(request)
            if parts and not request.gaps:  # pi does not send back a reply that was cut short
                inbox.add_reply(request, decode_blocks(message.content))
    if log.extras:
        log.notes.append("Summaries and tools that name no model are priced at the session's.")


def _request(message: _Message, line: _Line, usage: _Usage) -> Record | None:
    counts = usage.input, usage.cacheRead, usage.cacheWrite, usage.output, usage.cacheWrite1h
    fresh, read, written, output, for_an_hour = (count or 0 for count in counts)
    if not any(counts):
        return None
    return Record(
        message.response_id or "",
        Usage(fresh, read, written, output, min(written, for_an_hour)),
        message.model,
        message.timestamp / 1000 if message.timestamp else posix_time(line.timestamp),
        ("output",) if message.stop_reason in ("aborted", "error") else (),
        stop_reason=_STOP_REASONS.get(message.stop_reason or "", message.stop_reason),
    )


def _add_arrival(line: _Line, thread: str, inbox: Inbox) -> None:
    message = line.message
    if line.type == "compaction":
        inbox.compact(thread)
    if line.summary:
        inbox.add(thread, "model", [Piece("text", line.summary)], target="summary")
    elif message is None:
        if content := decode_blocks(line.content):
            inbox.add(thread, "user", content)
    elif message.role == "toolResult":
        result = decode_blocks(message.content)
        inbox.add_result(thread, message.tool_call_id, result, message.tool_name or "")
    elif not message.exclude_from_context:
        inbox.add(thread, "user", decode_blocks(message.content) or [Piece("text", message.output)])

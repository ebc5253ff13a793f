"""The pi coding agent's sessions: one line for each message."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import msgspec

from lesson_kit.logs.content import NOTHING, Block, Contents, blocks, fewest_tokens
from lesson_kit.logs.lines import entries, skipped
from lesson_kit.logs.record import EPOCH, Log, Request, real_time
from lesson_kit.turn import MAIN, Restart
from lesson_kit.usage import Tokens, Usage

_STOP_REASONS = {"stop": "end_turn", "toolUse": "tool_use", "length": "max_tokens"}
_CUT_SHORT = ("aborted", "error")


class _Usage(msgspec.Struct, gc=False):
    input: Tokens | None = None
    cacheRead: Tokens | None = None
    cacheWrite: Tokens | None = None
    output: Tokens | None = None
    cacheWrite1h: Tokens | None = None


class _Message(msgspec.Struct, rename="camel", gc=False):
    role: str
    content: msgspec.Raw = NOTHING
    model: str | None = None
    usage: _Usage | None = None
    stop_reason: str | None = None
    timestamp: Annotated[float, msgspec.Meta(ge=0, le=10**14)] | None = None  # milliseconds
    tool_call_id: str | None = None
    tool_name: str | None = None
    # A shell command that the user ran.
    output: str | None = None
    exclude_from_context: bool | None = None


class _Line(msgspec.Struct, gc=False):
    type: str
    timestamp: datetime | None = None
    message: _Message | None = None
    cwd: str | None = None
    summary: str | None = None
    content: msgspec.Raw = NOTHING


_DECODER = msgspec.json.Decoder(_Line)


def read(lines: Iterable[bytes], file: Path, *, parts: bool) -> Log:
    requests: list[Request] = []
    contents = Contents()
    damaged: list[int] = []
    restart: Restart | None = None

    passing_over = () if parts else (b'{"role":"toolResult"', b'{"role":"user"')
    types = ("message", "compaction")
    for line in entries(lines, _DECODER, types, damaged, passing_over=passing_over):
        message = line.message if line.type == "message" else None
        if message and message.role == "assistant":
            if request := _request(message, line):
                requests.append(request)
                if parts:
                    request.arrivals, request.restart, restart = contents.take(MAIN), restart, None
                    # pi does not send back a reply that was cut short.
                    if message.stop_reason not in _CUT_SHORT:
                        request.reply = contents.reply(blocks(message.content))
        elif parts:
            if line.type == "compaction":
                contents.take(MAIN)
                restart = "compaction"
            _note_arrival(line, message, contents)
    return Log(requests, skipped(damaged, file))


def _request(message: _Message, line: _Line) -> Request | None:
    fresh, read, written, output, for_an_hour = (
        count or 0 for count in msgspec.structs.astuple(message.usage or _Usage())
    )
    usage = Usage(fresh, read, written, output, min(written, for_an_hour))
    if not usage.size and not output:
        return None
    time = real_time(line.timestamp)
    if message.timestamp:
        time = EPOCH + timedelta(milliseconds=message.timestamp)
    is_short = output < fewest_tokens(blocks(message.content))
    return Request(
        # A fork's copy may get a new entry id, but it keeps its time and its counts.
        f"{time} {usage.size} {output}" if time else "",
        usage,
        message.model,
        time,
        ("output",) if is_short or message.stop_reason in _CUT_SHORT else (),
        stop_reason=_STOP_REASONS.get(message.stop_reason or "", message.stop_reason),
    )


def _note_arrival(line: _Line, message: _Message | None, contents: Contents) -> None:
    if line.type == "session":
        contents.folder = line.cwd
    elif line.summary:
        contents.add_summary(MAIN, [Block("text", line.summary)])
    elif message is None:
        contents.add_message(MAIN, blocks(line.content))
    elif message.role == "toolResult":
        result = blocks(message.content)
        contents.add_result(MAIN, message.tool_call_id, result, message.tool_name or "")
    elif not message.exclude_from_context:
        contents.add_message(MAIN, blocks(message.content) or [Block("text", message.output)])
